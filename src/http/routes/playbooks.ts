import { API_PREFIX } from '../../protocol/api.js';
import { playbookDetail, playbookListing } from '../response-schemas.js';
import { route } from '../route.js';

export const playbookRoutes = [
  route({
    id: 'listPlaybooks',
    method: 'GET',
    path: `${API_PREFIX}/playbooks`,
    summary: 'List the catalogue, and the invalid files with their errors',
    replies: { 200: { description: 'The catalogue', schema: playbookListing } },
    handle: ({ api }) => api.listPlaybooks(),
  }),
  route({
    id: 'getPlaybook',
    method: 'GET',
    path: `${API_PREFIX}/playbooks/:ref`,
    summary: 'Show a playbook',
    replies: { 200: { description: 'The playbook', schema: playbookDetail } },
    handle: ({ api, params }) => api.getPlaybook(params.ref),
  }),
];
