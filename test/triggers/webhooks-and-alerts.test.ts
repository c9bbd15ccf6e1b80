import { spawn } from 'node:child_process';
import { createHash, createHmac } from 'node:crypto';
import { once } from 'node:events';
import { request as httpRequest } from 'node:http';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { Webhook } from 'standardwebhooks';
import { expect, onTestFinished, test } from 'vitest';
import { checkWebhook } from '../../src/security/webhook-proof.js';
import { serveTeam } from '../access/team.js';
import { query } from '../support/database.js';
import { needProgram } from '../support/needs.js';
import { createProject } from '../support/project.js';
import { approval, ended, eventLike, playbookText } from '../support/runs.js';
import { sendJson, startWebServer } from '../support/web.js';

const SECRET = "It's a Secret to Everybody";
const STANDARD_SECRET = `whsec_${btoa('twenty-four bytes of key')}`;
const MIB = 2 ** 20;
const echo = { inputs: [{ name: 'got' }], steps: [] };
const hook = { type: 'webhook', secret: 'github_hook' };
const disk = { id: 'disk', type: 'alert', inputs: { got: "{{ split(alert.labels.instance, ':')[0] }}" } };

const { api, as, databaseUrl, request, stderr, tokens, url } = await serveTeam(
  {
    'playbooks/hooked.yaml': playbookText('hooked', echo, {
      triggers: [
        { ...hook, id: 'any', inputs: { got: '{{ payload }}' } },
        { ...hook, id: 'standard', secret: 'standard_hook', inputs: { got: "{{ headers['webhook-id'] }}" } },
        { ...hook, id: 'gitlab', inputs: { got: 'Sent {{ headers }}' } },
        {
          ...hook,
          id: 'push',
          when: "payload.ref == 'refs/heads/main'",
          inputs: { got: '{{ payload.after }}' },
        },
      ],
    }),
    'playbooks/alerted.yaml': playbookText('alerted', echo, {
      triggers: [{ ...disk, match: { alertname: 'DiskFull' } }],
    }),
    'playbooks/stormed.yaml': playbookText('stormed', echo, {
      triggers: [{ ...disk, match: { alertname: 'Storm', page: 'yes' } }],
    }),
    'playbooks/wide.yaml': playbookText(
      'wide',
      {
        ...echo,
        steps: [{ id: 'call', type: 'subplaybook', target: 'local', playbook: 'service_runbook:narrow' }],
      },
      { permissions: { run: ['ops', 'dba'] }, triggers: [{ ...disk, match: { alertname: 'Wide' } }] },
    ),
    'playbooks/narrow.yaml': playbookText(
      'narrow',
      { steps: [approval('ok', { allow_self: false })] },
      { permissions: { run: ['dba'] } },
    ),
    'playbooks/guarded.yaml': playbookText(
      'guarded',
      { ...echo, steps: [approval('ok')] },
      {
        permissions: { run: ['dba'] },
        triggers: [{ ...disk, match: { alertname: 'DbDown' } }],
      },
    ),
  },
  {
    alertmanager: ['agent'],
    dba: ['agent', 'dba'],
    ops: ['operator', 'ops'],
    poster: ['operator', 'dba'],
    other: ['operator', 'dba'],
  },
  { PLAYBOOK_SECRET_GITHUB_HOOK: SECRET, PLAYBOOK_SECRET_STANDARD_HOOK: STANDARD_SECRET },
);

async function post(id, body, headers) {
  const response = await request('POST', `/hooks/service_runbook:hooked/${id}`, { body, headers });
  return { status: response.status, ...(response.status !== 204 && (await response.json())) };
}

function deliver(id, body, headers = {}, secret = SECRET) {
  const signature = `sha256=${createHmac('sha256', secret).update(body).digest('hex')}`;
  return post(id, body, { 'x-hub-signature-256': signature, ...headers });
}

/** Signed by the reference library of Standard Webhooks. */
function standardHeaders(id, body, { ageSeconds = 0, secret = STANDARD_SECRET } = {}) {
  const seconds = Math.floor(Date.now() / 1000) - ageSeconds;
  return {
    'webhook-id': id,
    'webhook-timestamp': String(seconds),
    'webhook-signature': new Webhook(secret).sign(id, new Date(seconds * 1000), body),
  };
}

const sha256 = (text) => createHash('sha256').update(text).digest('hex');
const logged = (text) => expect.poll(stderr).toContain(text);
const push = (ref, more = {}) => JSON.stringify({ ref, after: '{{ 1 }}', ...more });

test("GitHub's published vector passes, and nothing near it does", async () => {
  const signed = {
    'x-hub-signature-256': 'sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17',
  };
  const { status, run_id } = await deliver('any', 'Hello, World!', signed);
  expect([status, (await api.getRun(run_id)).inputs]).toEqual([201, { got: 'Hello, World!' }]);
  const refusals = [
    deliver('any', 'Hello, World?', signed),
    deliver('any', 'x', { 'x-hub-signature-256': '' }),
    deliver('none', 'x'),
  ];
  for (const refusal of await Promise.all(refusals)) expect(refusal).toEqual(await refusals[0]);
  expect((await refusals[0]).status).toBe(401);
});

test('a signed body starts one run, however often and under whatever ids it comes', async () => {
  const sent = await Promise.all(
    [1, 2, 3].map((n) => deliver('push', push('refs/heads/main'), { 'x-github-delivery': `d-${n}` })),
  );
  expect([
    sent.map(({ status }) => status).toSorted(),
    new Set(sent.map(({ run_id }) => run_id)).size,
  ]).toEqual([[200, 200, 201], 1]);
  expect(await ended(api, sent[0].run_id)).toMatchObject({
    actor: 'trigger:push',
    trigger: { id: 'push', type: 'webhook', cause: sha256(push('refs/heads/main')) },
    inputs: { got: '{{ 1 }}' },
  });
});

test('a repeat says that it started nothing, and how to start a run each time', async () => {
  const first = await deliver('any', 'deploy');
  const again = await deliver('any', 'deploy');
  expect(again).toMatchObject({ status: 200, run_id: first.run_id, created: false });
  expect(again.detail).toMatch(/^Nothing was started.*put the time in the body, or use Standard Webhooks/);
  await logged('A webhook was a repeat.');
  for (const body of ['deploy at 10:00', 'deploy at 10:01'])
    expect((await deliver('any', body, { 'x-github-delivery': 'same' })).status).toBe(201);
});

test("a redelivery of what 0.1.0 stored under GitHub's id starts nothing", async () => {
  const { run_id } = await deliver('any', 'before the upgrade');
  const hash = sha256(JSON.stringify(['trigger:any', 'service_runbook:hooked', ['old-id', null]]));
  await query(databaseUrl, 'update playbook_runs set idempotency_hash = $1 where id = $2', [hash, run_id]);
  expect(await deliver('any', 'before the upgrade', { 'x-github-delivery': 'old-id' })).toMatchObject({
    status: 200,
    run_id,
  });
});

test('the published vector of Standard Webhooks passes for five minutes either side of its time', () => {
  const headers = {
    'webhook-id': 'msg_p5jXN8AQM9LWM0D4loKWxJek',
    'webhook-timestamp': '1614265330',
    'webhook-signature': 'v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=',
  };
  const delivery = { headers, body: Buffer.from('{"test": 2432232314}') };
  const passes = (seconds) =>
    'cause' in
    checkWebhook('whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw', delivery, (1614265330 + seconds) * 1000);
  expect([-301, -300, 0, 300, 301].map(passes)).toEqual([false, true, true, true, false]);
});

test('under Standard Webhooks each id starts one run, also with a constant body', async () => {
  const send = (id, options) => post('standard', '{}', standardHeaders(id, '{}', options));
  const [first, retried, second] = [
    await send('m-1', { ageSeconds: 60 }),
    await send('m-1'),
    await send('m-2'),
  ];
  expect([first.status, second.status]).toEqual([201, 201]);
  expect(retried).toMatchObject({
    status: 200,
    run_id: first.run_id,
    detail: expect.stringContaining('this id'),
  });
  expect(await api.getRun(second.run_id)).toMatchObject({
    trigger: { cause: 'm-2' },
    inputs: { got: 'm-2' },
  });

  const signed = standardHeaders('m-3', '{}');
  const ofOldKey = standardHeaders('m-3', '{}', { secret: btoa('an older key') })['webhook-signature'];
  const rotating = { ...signed, 'webhook-signature': `${ofOldKey} v1a,AAAA ${signed['webhook-signature']}` };
  expect((await post('standard', '{}', rotating)).status).toBe(201);
});

test('a changed id, time or body is refused, and so is an old delivery, and the log says why', async () => {
  const signed = standardHeaders('m-4', '{}');
  const answers = await Promise.all([
    post('standard', '{}', { ...signed, 'webhook-id': 'm-5' }),
    post('standard', '{}', {
      ...signed,
      'webhook-timestamp': String(Number(signed['webhook-timestamp']) + 1),
    }),
    post('standard', '{ }', signed),
    post('standard', '{}', standardHeaders('m-4', '{}', { ageSeconds: 600 })),
    post('standard', '{}', {}),
    post('any', '{}', signed),
  ]);
  expect(answers.map(({ status }) => status)).toEqual(answers.map(() => 401));
  await logged("from this server's clock");
  await logged('the secret must be whsec_');
  await logged('It has none of the headers');
});

test("GitLab's token passes, its ids tell deliveries apart, and no expression sees the token", async () => {
  const send = (body, headers) =>
    post('gitlab', body, { 'x-gitlab-token': SECRET, 'x-gitlab-event': 'Push Hook', ...headers });
  const statuses = [];
  for (const [body, headers] of [
    ['a', { 'idempotency-key': 'k-1', 'x-gitlab-event-uuid': 'e-1' }],
    ['a', { 'idempotency-key': 'k-1', 'x-gitlab-event-uuid': 'e-2' }],
    ['a', { 'idempotency-key': 'k-2', 'x-gitlab-event-uuid': 'e-1' }],
    ['a', { 'x-gitlab-event-uuid': 'e-3' }],
    ['a', { 'x-gitlab-event-uuid': 'e-3' }],
    ['a', { 'x-gitlab-event-uuid': 'e-4' }],
    // An event that the last one's webhook set off.
    ['b', { 'x-gitlab-event-uuid': 'e-4' }],
    ['c', { 'x-gitlab-token': `${SECRET}!` }],
  ])
    statuses.push((await send(body, headers)).status);
  expect(statuses).toEqual([201, 200, 201, 201, 200, 201, 201, 401]);

  // GitLab may also sign, with another secret.
  const { run_id } = await send('d', standardHeaders('k-3', 'd'));
  const { inputs } = await api.getRun(run_id);
  expect(inputs.got).toContain('"x-gitlab-event":"Push Hook"');
  expect(inputs.got + stderr()).not.toContain(SECRET);
});

test('a delivery may have 25 MiB, and one that is refused for its size is logged', async () => {
  const ofSize = (bytes) =>
    push('refs/heads/main', { pad: 'x'.repeat(bytes - push('refs/heads/main', { pad: '' }).length) });
  expect((await deliver('push', ofSize(25 * MIB))).status).toBe(201);
  const tooLarge = { status: 413, detail: 'The body is over the limit of 25 MiB.' };
  expect(await deliver('push', ofSize(25 * MIB + 1))).toMatchObject(tooLarge);
  const alerts = async (body) => (await request('POST', '/alerts', { as: 'alertmanager', body })).json();
  expect(await alerts(ofSize(25 * MIB + 1))).toMatchObject(tooLarge);
  await logged('"path":"/api/v1/alerts","status":413');

  expect(await alerts(`{"alerts":[${'{},'.repeat(MIB)}{}]}`)).toMatchObject({
    status: 413,
    detail: expect.stringContaining('more values'),
  });
  expect((await alerts(`{"alerts":[${'{},'.repeat(MIB / 4)}{}]}`)).detail).toMatch(
    /^(alerts: 0: \w+: Required\. ?){4}$/,
  );
  expect(await alerts({ alerts: [], note: '\\",'.repeat(3 * MIB) })).toEqual({ runs: [], refused: [] });
  expect(await deliver('any', 'x'.repeat(5 * MIB))).toMatchObject({
    status: 400,
    detail: expect.stringContaining('limit of 4 MiB'),
  });
  const start = await request('POST', '/playbook-runs', { as: 'admin', body: ofSize(MIB + 1) });
  expect(start.status).toBe(413);
});

test('large deliveries at once hold 64 MiB at most, keep no small one out, and free it when they hang up', async () => {
  const unfinished = [1, 2, 3].map(() => {
    const upload = httpRequest(`${url}/api/v1/hooks/service_runbook:hooked/push`, { method: 'POST' });
    upload.on('error', () => undefined).write(Buffer.alloc(24 * MIB));
    return upload;
  });
  const [refused] = await Promise.race(unfinished.map((upload) => once(upload, 'response')));
  expect(refused.statusCode).toBe(503);
  expect((await deliver('push', push('refs/heads/other'))).status).toBe(204);
  for (const upload of unfinished) upload.destroy();
  const large = push('refs/heads/other', { pad: 'x'.repeat(20 * MIB) });
  await expect.poll(async () => (await deliver('push', large)).status).toBe(204);
});

test('a false condition or a ping starts none, a form is read, and a payload that does not fit says why', async () => {
  expect(await deliver('push', push('refs/heads/other'))).toEqual({ status: 204 });
  expect(await deliver('push', '{}', { 'x-github-event': 'ping' })).toEqual({ status: 204 });
  expect((await deliver('push', `payload=${encodeURIComponent(push('refs/heads/main'))}`)).status).toBe(201);
  expect(await deliver('push', '{}')).toMatchObject({ status: 400, detail: expect.stringContaining('ref') });
  expect(await deliver('push', '{"ref": "refs/heads/main", "after": ""}')).toMatchObject({
    status: 400,
    detail: expect.stringContaining('"got" must not be empty'),
  });
  await expect.poll(stderr).toContain('A webhook could not start its run.');
});

test("an alert is no way round a playbook's permissions, and one that is refused holds up no other", async () => {
  const alert = {
    status: 'firing',
    fingerprint: 'f',
    startsAt: 't',
    labels: { alertname: 'DbDown', instance: 'db:1' },
  };
  const alerts = [{ ...alert, fingerprint: 'g', labels: { alertname: 'DbDown' } }, alert];
  const send = async (as) => (await request('POST', '/alerts', { as, body: { alerts } })).json();
  expect(await send('alertmanager')).toMatchObject({
    runs: [],
    refused: [{ code: 'forbidden' }, { code: 'forbidden' }],
  });
  expect(await send('dba')).toMatchObject({
    runs: [{ created: true }],
    refused: [{ code: 'invalid_inputs' }],
  });
});

test("posting an alert is no way round a sub-playbook's permissions, allow_self or the audit log", async () => {
  const alerts = [
    { status: 'firing', fingerprint: 'w', startsAt: 't', labels: { alertname: 'Wide', instance: 'db:1' } },
  ];
  const send = async (as) => (await request('POST', '/alerts', { as, body: { alerts } })).json();
  expect(await send('ops')).toMatchObject({ runs: [], refused: [{ code: 'forbidden' }] });

  const [{ run_id }] = (await send('poster')).runs;
  await eventLike(api, run_id, { event: 'awaiting_input' });
  const approve = { step_id: (await api.getRun(run_id)).awaiting[0].step_id, value: 'approve' };
  await expect(as('poster').answer(run_id, approve)).rejects.toMatchObject({ status: 403 });
  const inboxOf = async (as) =>
    (await (await request('GET', '//internal/inbox', { as })).json()).items.filter(
      (item) => item.run_id === run_id,
    );
  expect([await inboxOf('poster'), await inboxOf('other')]).toMatchObject([[], [{ actor: 'trigger:disk' }]]);
  await as('other').answer(run_id, approve);
  expect(await ended(api, run_id)).toMatchObject({ state: 'completed', trigger: { sender: 'poster' } });
  expect((await api.readAudit({})).entries.find((entry) => entry.run_id === run_id)).toMatchObject({
    actor: 'trigger:disk',
    detail: { sender: 'poster' },
  });
});

async function startAlertmanager(context, repeatEvery) {
  const program = needProgram(context, 'prometheus-alertmanager');
  // A second receiver shows when it has sent. It sends to both, and waits for both, before its next round.
  const witness = await startWebServer((_request, response) => sendJson(response, 200, {}));
  const config = {
    route: {
      receiver: 'playbooks',
      group_wait: '0s',
      group_interval: repeatEvery,
      repeat_interval: repeatEvery,
    },
    receivers: [
      {
        name: 'playbooks',
        webhook_configs: [
          {
            url: `${url}/api/v1/alerts`,
            http_config: { authorization: { credentials: tokens.alertmanager } },
          },
          { url: witness.url },
        ],
      },
    ],
  };
  const dir = await createProject({ 'config.yaml': JSON.stringify(config) });
  const flags = [
    `--config.file=${join(dir, 'config.yaml')}`,
    `--storage.path=${dir}`,
    '--web.listen-address=127.0.0.1:0',
    '--cluster.listen-address=',
  ];
  const child = spawn(program, flags, { stdio: ['ignore', 'ignore', 'pipe'] });
  onTestFinished(() => Promise.all([once(child, 'exit'), child.kill('SIGKILL'), witness.stop()]));
  const address = await new Promise((resolve) =>
    createInterface(child.stderr).on(
      'line',
      (line) => /Listening on.*address=(\S+)/.test(line) && resolve(/address=(\S+)/.exec(line)[1]),
    ),
  );
  const raise = (alerts) =>
    fetch(`http://${address}/api/v2/alerts`, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify(alerts),
    });
  return { witness, raise };
}

test('a real Alertmanager starts one run for an alert, through its repeats and its resolve', async (context) => {
  const { witness, raise } = await startAlertmanager(context, '300ms');
  const alert = {
    labels: { alertname: 'DiskFull', instance: 'web-1:9100' },
    startsAt: new Date(Date.now() - 60_000),
  };
  const runs = async () => (await api.listRuns({ playbook: 'service_runbook:alerted' })).runs;

  await raise([alert]);
  await witness.request(() => witness.requests.length >= 3);
  await expect.poll(runs).not.toEqual([]);
  await raise([{ ...alert, endsAt: new Date() }]);
  const resolved = await witness.request(({ body }) => JSON.parse(body).status === 'resolved');
  // The same notice again, so that the server is known to have had it.
  expect(
    await (await request('POST', '/alerts', { as: 'alertmanager', body: resolved.body })).json(),
  ).toEqual({ runs: [], refused: [] });

  expect(await runs()).toMatchObject([{ actor: 'trigger:disk', trigger: { type: 'alert' } }]);
  expect((await api.getRun((await runs())[0].run_id)).inputs).toEqual({ got: 'web-1' });
});

test("a real Alertmanager's group of 1,000 alerts of 1 KB starts its runs", async (context) => {
  const { witness, raise } = await startAlertmanager(context, '1s');
  await raise(
    Array.from({ length: 1_000 }, (_, n) => ({
      labels: { alertname: 'Storm', instance: `web-${n}:9100`, page: n >= 997 ? 'yes' : 'no' },
      annotations: { description: String(n).padEnd(1_024, '.') },
    })),
  );
  const { body } = await witness.request(({ body }) => JSON.parse(body).alerts.length === 1_000);
  expect(body.length).toBeGreaterThan(MIB);
  const runs = async () => (await api.listRuns({ playbook: 'service_runbook:stormed' })).runs;
  await expect.poll(runs).toHaveLength(3);
});
