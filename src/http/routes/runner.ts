import { RUNNER_PREFIX } from '../../protocol/console.js';
import { route } from '../route.js';

const replies = { 200: { description: 'See src/protocol/console.ts' } };

/** What `PlaybookRunner` asks for besides the API. A host app has these too, but the OpenAPI document does not. */
export const runnerRoutes = [
  route({
    id: 'playbookAccess',
    method: 'GET',
    path: `${RUNNER_PREFIX}/playbooks/:ref/access`,
    summary: 'What this actor may not do with a playbook',
    replies,
    handle: ({ core, actor, params }) => core.forConsole(actor).playbookAccess(params.ref),
  }),
  route({
    id: 'runAccess',
    method: 'GET',
    path: `${RUNNER_PREFIX}/runs/:id/access`,
    summary: 'What this actor may not do with a run, and its latest rerun',
    replies,
    handle: ({ core, actor, params }) => core.forConsole(actor).runAccess(params.id),
  }),
  route({
    id: 'runGuide',
    method: 'GET',
    path: `${RUNNER_PREFIX}/runs/:id/guide`,
    summary: 'The guide of the playbook as the run pinned it',
    replies,
    handle: ({ core, actor, params }) => core.forConsole(actor).runGuide(params.id),
  }),
  route({
    id: 'runDeadlines',
    method: 'GET',
    path: `${RUNNER_PREFIX}/runs/:id/deadlines`,
    summary: 'The deadlines of a run and its live sub-runs',
    replies,
    handle: ({ core, actor, params }) => core.forConsole(actor).runDeadlines(params.id),
  }),
];
