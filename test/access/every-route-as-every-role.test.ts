import { createHmac, randomUUID } from 'node:crypto';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { describe, expect, test } from 'vitest';
import { allRoutes } from '../../src/http/api-middleware.js';
import { serverRoutes } from '../../src/http/routes/server-routes.js';
import { ended, eventLike, playbookText, prompt, set, start } from '../support/runs.js';
import { serveTeam } from './team.js';

const triggers = [
  { id: 'push', type: 'webhook', secret: 'hook' },
  { id: 'spare', type: 'webhook', secret: 'hook' },
];
const permissions = { read: ['team'] };
const { api, request, tokens } = await serveTeam(
  {
    'playbooks/ask.yaml': playbookText('ask', { steps: [prompt('q')] }, { permissions }),
    'playbooks/quick.yaml': playbookText('quick', { steps: [set('a', 1)] }, { triggers, permissions }),
    'playbooks/take.yaml': playbookText(
      'take',
      {
        inputs: [{ name: 'file', schema: { type: 'file' } }],
        steps: [set('a', 1)],
      },
      { permissions },
    ),
  },
  {
    viewer: ['viewer', 'team'],
    agent: ['agent', 'team'],
    operator: ['operator', 'team'],
    outsider: ['operator'],
  },
  { PLAYBOOK_SECRET_HOOK: 'hook-key' },
);

const done = (await ended(api, await start(api, 'quick'))).run_id;
const file = await api.uploadArtifact({ name: 'file', content: new Blob(['bytes']) });
const withFile = await start(api, 'take', { file });
const quick = 'service_runbook:quick';

async function waiting() {
  const runId = await start(api, 'ask');
  await eventLike(api, runId, { event: 'awaiting_input' });
  return runId;
}

function signed() {
  const body = String(Math.random());
  return {
    body,
    headers: {
      'x-hub-signature-256': `sha256=${createHmac('sha256', 'hook-key').update(body).digest('hex')}`,
    },
  };
}

const WHO = ['', 'viewer', 'agent', 'operator', 'admin'];
const anyone = (status) => [status, status, status, status, status];
const readers = (status) => [401, status, status, status, status];
const operators = (status) => [401, 403, status, status, status];
const admins = (status) => [401, 403, 403, 403, status];

/** By route: the statuses for each of WHO, and a request that succeeds for those who may make it. */
const ROWS = {
  startRun: [operators(201), () => ['/playbook-runs', { body: { playbook: quick } }]],
  listRuns: [readers(200), () => ['/playbook-runs']],
  getRun: [readers(200), async () => [`/playbook-runs/${await waiting()}`]],
  exportRun: [readers(200), () => [`/playbook-runs/${done}/export`]],
  exportLog: [readers(200), () => [`/playbook-runs/${done}/log`]],
  getSource: [readers(200), () => [`/playbook-runs/${done}/source`]],
  uploadArtifact: [operators(201), () => ['/artifacts?name=file']],
  listArtifacts: [operators(200), () => [`/playbook-runs/${withFile}/artifacts`]],
  readArtifact: [operators(200), () => [`/playbook-runs/${withFile}/artifacts/file`]],
  watchRun: [readers(200), () => [`/playbook-runs/${done}/events`]],
  createEventsToken: [readers(200), () => [`/playbook-runs/${done}/events-token`]],
  getConsequences: [readers(200), async () => [`/playbook-runs/${await waiting()}/consequences`]],
  answer: [
    operators(204),
    async () => [`/playbook-runs/${await waiting()}/input`, { body: { step_id: 'q', value: 'a' } }],
  ],
  cancel: [operators(202), async () => [`/playbook-runs/${await waiting()}/cancel`]],
  abandon: [[401, 403, 403, 202, 202], async () => [`/playbook-runs/${await waiting()}/abandon`]],
  pause: [operators(202), async () => [`/playbook-runs/${await waiting()}/pause`]],
  rerun: [operators(201), () => [`/playbook-runs/${done}/rerun`]],
  planRerun: [operators(200), () => [`/playbook-runs/${done}/rerun-plan`]],
  listPlaybooks: [readers(200), () => ['/playbooks']],
  getPlaybook: [readers(200), () => [`/playbooks/${quick}`]],
  getPlaybookStats: [readers(200), () => [`/playbooks/${quick}/stats`]],
  deliverWebhook: [anyone(201), () => [`/hooks/${quick}/push`, signed()]],
  deliverAlerts: [operators(200), () => ['/alerts', { body: { alerts: [] } }]],
  listRefusals: [readers(200), () => ['/trigger-refusals']],
  listTriggers: [readers(200), () => ['/triggers']],
  pauseTrigger: [operators(200), () => [`/triggers/${quick}/spare/pause`, { body: { until: '1h' } }]],
  resumeTrigger: [operators(200), () => [`/triggers/${quick}/spare/resume`]],
  createToken: [admins(201), () => ['/tokens', { body: { name: 'spare', role: 'admin' } }]],
  listTokens: [admins(200), () => ['/tokens']],
  revokeTokens: [admins(200), () => ['/tokens/spare']],
  // None of these actors is a person of a provider. test/sign-in has those.
  createPersonalToken: [readers(403), () => ['/personal-tokens', { body: { label: 'laptop' } }]],
  listPersonalTokens: [readers(403), () => ['/personal-tokens']],
  revokePersonalToken: [readers(403), () => ['/personal-tokens/x']],
  listSignInMethods: [anyone(200), () => ['//internal/sign-in-methods']],
  startOidcSignIn: [anyone(404), () => ['//auth/oidc/start']],
  finishOidcSignIn: [anyone(404), () => ['//auth/oidc/callback']],
  setSecret: [admins(200), () => ['/secrets/key', { body: { value: 'hunter2' } }]],
  listSecrets: [admins(200), () => ['/secrets']],
  removeSecret: [admins(204), () => ['/secrets/key']],
  readAudit: [admins(200), () => ['/audit']],
  listAudit: [admins(200), () => ['/audit/entries']],
  getSession: [readers(200), () => ['/session']],
  signIn: [anyone(200), () => ['/session', { body: { token: tokens.viewer } }]],
  signOut: [readers(204), () => ['/session']],
  inbox: [readers(200), () => ['//internal/inbox']],
  overview: [readers(200), () => ['//internal/overview']],
  flow: [readers(200), () => [`//internal/playbooks/${quick}/flow`]],
  tokenAccess: [readers(200), () => ['//internal/tokens/access']],
  plan: [readers(200), () => ['//internal/plan', { body: { playbook: quick } }]],
  charts: [readers(200), () => ['//internal/charts']],
  replay: [readers(200), () => [`//internal/runs/${done}/replay`]],
  actors: [readers(200), () => [`//internal/runs/${done}/actors`]],
  playbookAccess: [readers(200), () => [`/internal/playbooks/${quick}/access`]],
  runAccess: [readers(200), () => [`/internal/runs/${done}/access`]],
  runGuide: [readers(200), () => [`/internal/runs/${done}/guide`]],
  runDeadlines: [readers(200), () => [`/internal/runs/${done}/deadlines`]],
  findRunId: [readers(200), () => [`//internal/run-ids/${done}`]],
  metrics: [readers(200), () => ['//metrics']],
  getOpenApi: [anyone(200), () => ['/openapi.json']],
};

/**
 * By route: the status for an operator who is not in the `permissions.read` of any playbook here. A 404 must be the one
 * for something that is not there, and no other answer may name a playbook or a run.
 */
const FOR_OUTSIDER = {
  404: 'startRun getRun exportRun exportLog getSource listArtifacts readArtifact watchRun createEventsToken getConsequences answer cancel abandon pause rerun planRerun getPlaybook flow plan replay actors playbookAccess runAccess runGuide runDeadlines findRunId pauseTrigger resumeTrigger',
  200: 'listRuns listPlaybooks getPlaybookStats deliverAlerts listRefusals listTriggers getSession signIn inbox overview tokenAccess charts metrics getOpenApi listSignInMethods',
  201: 'uploadArtifact',
  204: 'signOut',
  403: 'createToken listTokens revokeTokens setSecret listSecrets removeSecret readAudit listAudit createPersonalToken listPersonalTokens revokePersonalToken',
};
const OUTSIDER_ROWS = Object.entries(FOR_OUTSIDER).flatMap(([status, ids]) =>
  ids.split(' ').map((id) => [id, Number(status)] as const),
);

const routes = allRoutes(serverRoutes(undefined));
const document = await (await request('GET', '/openapi.json')).json();
const operations = Object.values(document.paths).flatMap(Object.values);
const ajv = new Ajv2020({ validateFormats: false });

test('every route has a row, and those of the API are in the OpenAPI document', () => {
  expect(Object.keys(ROWS).toSorted()).toEqual(routes.map(({ id }) => id).toSorted());
  expect(operations.map(({ operationId }) => operationId).toSorted()).toEqual(
    routes
      .flatMap(({ id, path }) => (path.startsWith('/api/') && !path.includes('/internal/') ? id : []))
      .toSorted(),
  );
});

describe.each(Object.entries(ROWS))('%s', (id, [statuses, make]) => {
  test.each(WHO.map((who, at) => [who || 'nobody', statuses[at], who]))(
    'as %s is %i',
    async (_name, status, as) => {
      const [path, options] = await make();
      const response = await request(routes.find((route) => route.id === id).method, path, {
        as,
        ...options,
      });
      const text = await response.text();
      expect(response.status).toBe(status);

      const operation = operations.find(({ operationId }) => operationId === id);
      const type = response.headers.get('content-type') ?? '';
      if (!operation || !type.endsWith('json')) return;
      const { content } = operation.responses[status] ?? document.components.responses.problem;
      expect(ajv.validate(content[type].schema, JSON.parse(text)) || ajv.errors).toBe(true);
      if (operation.requestBody && options?.body)
        expect(ajv.validate(operation.requestBody.content['application/json'].schema, options.body)).toBe(
          true,
        );
    },
  );
});

describe('someone who may not read', () => {
  const HIDDEN = /service_runbook:(?:ask|quick|take)|(?<!"artifact":")\w{8}-\w{4}-4\w{3}-\w{4}-\w{12}/g;

  // These go by a secret or a provider's word, and not by who asks.
  const WITHOUT_ACTOR = ['deliverWebhook', 'startOidcSignIn', 'finishOidcSignIn'];

  test('has a status on every route', () => {
    expect([...OUTSIDER_ROWS.map(([id]) => id), ...WITHOUT_ACTOR].toSorted()).toEqual(
      routes.map(({ id }) => id).toSorted(),
    );
  });

  test.each(OUTSIDER_ROWS)('%s is %i, and shows nothing', async (id, status) => {
    const ask = async ([path, options]) => {
      const { method } = routes.find((route) => route.id === id);
      const response = await request(method, path, { as: 'outsider', ...options });
      return { status: response.status, text: await response.text() };
    };
    const call = await ROWS[id][1]();
    const reply = await ask(call);
    expect(reply.status).toBe(status);
    if (status !== 404) return expect(reply.text.match(HIDDEN)).toBeNull();

    const [hidden] = JSON.stringify(call).match(HIDDEN);
    const absent = hidden.includes(':') ? `${hidden}x` : randomUUID();
    const other = await ask(JSON.parse(JSON.stringify(call).replace(hidden, absent)));
    expect(reply).toEqual({ ...other, text: other.text.replace(absent, hidden) });
  });
});
