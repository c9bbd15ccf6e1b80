import { describeCharts } from '../../machines/describe-charts.js';
import { INTERNAL_PREFIX, type TokenAccess } from '../../protocol/console.js';
import { startRunBody } from '../request-schemas.js';
import { route } from '../route.js';

const replies = { 200: { description: 'See src/protocol/console.ts' } };

export const consoleRoutes = [
  route({
    id: 'inbox',
    method: 'GET',
    path: `${INTERNAL_PREFIX}/inbox`,
    summary: 'The open questions that this actor may answer',
    replies,
    handle: ({ core, actor }) => core.forConsole(actor).inbox(),
  }),
  route({
    id: 'overview',
    method: 'GET',
    path: `${INTERNAL_PREFIX}/overview`,
    summary: 'What waits, runs, has failed and comes next',
    replies,
    handle: ({ core, actor }) => core.forConsole(actor).overview(),
  }),
  route({
    id: 'flow',
    method: 'GET',
    path: `${INTERNAL_PREFIX}/playbooks/:ref/flow`,
    summary: "A playbook's steps as they are written",
    replies,
    handle: ({ core, actor, params }) => core.forConsole(actor).flow(params.ref),
  }),
  route({
    id: 'tokenAccess',
    method: 'GET',
    path: `${INTERNAL_PREFIX}/tokens/access`,
    summary: 'How this actor came in',
    replies,
    // The link that the server prints stands for the admin's token, so only a proxy's user has no token behind them.
    handle: ({ actor: { person, tokenHash } }): TokenAccess => ({
      via: person?.via ?? (tokenHash ? 'token' : 'proxy'),
      is_person: person !== undefined,
    }),
  }),
  route({
    id: 'plan',
    method: 'POST',
    path: `${INTERNAL_PREFIX}/plan`,
    summary: 'What a start would run',
    body: startRunBody,
    replies,
    handle: ({ core, actor, body }) =>
      core.forConsole(actor).plan(body.playbook, body.inputs ?? {}, body.limit),
  }),
  route({
    id: 'charts',
    method: 'GET',
    path: `${INTERNAL_PREFIX}/charts`,
    summary: 'The statecharts',
    replies,
    handle: describeCharts,
  }),
  route({
    id: 'replay',
    method: 'GET',
    path: `${INTERNAL_PREFIX}/runs/:id/replay`,
    summary: "A run's transitions",
    replies,
    handle: ({ core, actor, params }) => core.forConsole(actor).replay(params.id),
  }),
  route({
    id: 'actors',
    method: 'GET',
    path: `${INTERNAL_PREFIX}/runs/:id/actors`,
    summary: "Where a run's machines stand now",
    replies,
    handle: ({ core, actor, params }) => core.forConsole(actor).actors(params.id),
  }),
  route({
    id: 'findRunId',
    method: 'GET',
    path: `${INTERNAL_PREFIX}/run-ids/:id`,
    summary: 'The whole id of a run, from its beginning',
    replies,
    handle: ({ core, actor, params }) => core.forConsole(actor).findRunId(params.id),
  }),
];
