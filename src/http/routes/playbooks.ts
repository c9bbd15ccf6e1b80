import { API_PREFIX } from '../../protocol/api.js';
import { statsQuery } from '../request-schemas.js';
import { playbookDetail, playbookListing, playbookStats } from '../response-schemas.js';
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
  route({
    id: 'getPlaybookStats',
    method: 'GET',
    path: `${API_PREFIX}/playbooks/:ref/stats`,
    summary: "Show a playbook's success rate and durations, by day",
    query: statsQuery,
    replies: { 200: { description: 'The figures', schema: playbookStats } },
    handle: ({ api, params, query }) => api.getPlaybookStats(params.ref, query),
  }),
];
