import { rm } from 'node:fs/promises';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { serveTeam } from '../access/team.js';
import { expectSound, openPage, signIn } from '../console/browser.js';
import { spawnServer } from '../support/cli.js';
import { VAULT_KEY } from '../support/core.js';
import { query } from '../support/database.js';
import { playbookText, shell } from '../support/runs.js';
import { sendJson, startWebServer } from '../support/web.js';

const chat = await startWebServer((_request, response) => sendJson(response, 200, {}));
afterAll(chat.stop);

const [NIGHTLY, HOOKED, ALERTED] = ['nightly', 'hooked', 'alerted'].map((id) => `service_runbook:${id}`);
const { api, cli, cwd, databaseUrl, remote, request, stderr, tokens, url } = await serveTeam(
  {
    'playbook.config.yaml': JSON.stringify({ notifications: [{ url: chat.url }] }),
    'playbooks/broken.yaml': 'kind: [',
    'playbooks/nightly.yaml': playbookText(
      'nightly',
      { steps: [shell('work', 'true')] },
      { allow_local: true, triggers: [{ id: 'often', type: 'cron', schedule: '* * * * * *' }] },
    ),
    'playbooks/hooked.yaml': playbookText(
      'hooked',
      { inputs: [{ name: 'pin', sensitive: true }], steps: [] },
      {
        triggers: [
          { id: 'push', type: 'webhook', secret: 'hook', inputs: { pin: '{{ payload.pins[payload.key] }}' } },
        ],
      },
    ),
    'playbooks/alerted.yaml': playbookText(
      'alerted',
      { steps: [] },
      { permissions: { run: ['dba'] }, triggers: [{ id: 'down', type: 'alert', match: {} }] },
    ),
  },
  { viewer: ['viewer'], alertmanager: ['agent'], dba: ['agent', 'dba'] },
  { PLAYBOOK_SECRET_HOOK: 'the-token' },
);

const refusalsOf = async (playbook) => (await api.listRefusals({ playbook, limit: 500 })).refusals;
const noticesOf = (ref) =>
  chat.requests.map(({ body }) => JSON.parse(body)).filter(({ playbook }) => playbook === ref);
const scrape = async (server) =>
  (await fetch(`${server}/metrics`, { headers: { authorization: `Bearer ${tokens.viewer}` } })).text();
const countOf = async (server, playbook) =>
  Number(
    new RegExp(`playbook_trigger_refusals_total{playbook="${playbook}"} (\\d+)`).exec(
      await scrape(server),
    )?.[1] ?? 0,
  );
const eventually = (read) => expect.poll(read);

async function startReplica() {
  const replica = await spawnServer({ cwd, databaseUrl, env: { PLAYBOOK_VAULT_KEY: VAULT_KEY } });
  onTestFinished(() => replica.kill('SIGKILL'));
  return replica;
}

test('two replicas record and count each refused tick once, and notify once an hour', async () => {
  const replica = await startReplica();
  const { length } = await refusalsOf(NIGHTLY);
  await eventually(async () => (await refusalsOf(NIGHTLY)).length).toBeGreaterThanOrEqual(length + 3);
  await eventually(() => noticesOf(NIGHTLY)).toHaveLength(1);
  const notified = 'select from playbook_trigger_refusals where is_notified';
  expect(await query(databaseUrl, notified)).toHaveLength(1);
  const error = { code: 'local_execution_refused', message: expect.stringContaining('allow-list') };
  expect(noticesOf(NIGHTLY)[0]).toMatchObject({
    event: 'refused',
    trigger: { id: 'often', type: 'cron' },
    error,
    url: `${url}/runs?playbook=${NIGHTLY}`,
    text: expect.stringMatching(/was not started[^]*allow-list/),
  });
  await query(
    databaseUrl,
    "update playbook_trigger_refusals set refused_at = refused_at - interval '1 hour'",
  );
  await eventually(() => noticesOf(NIGHTLY)).toHaveLength(2);

  await rm(`${cwd}/playbooks/nightly.yaml`);
  await eventually(
    async () =>
      (await countOf(url, NIGHTLY)) +
      (await countOf(replica.url, NIGHTLY)) -
      (await refusalsOf(NIGHTLY)).length,
  ).toBe(0);
  const refusals = await refusalsOf(NIGHTLY);
  expect(new Set(refusals.map(({ trigger }) => trigger.cause)).size).toBe(refusals.length);
  expect(refusals[0]).toMatchObject({ playbook: NIGHTLY, error });
  expect((await api.listRuns()).runs).toEqual([]);
  expect(await scrape(url)).toContain('playbook_invalid_files 1');
}, 180_000);

test('a refused alert is recorded once through its repeats, and can still start its run', async () => {
  const alerts = ['a', 'b'].map((fingerprint) => ({
    status: 'firing',
    fingerprint,
    startsAt: 't',
    labels: {},
  }));
  const send = async (as) => (await request('POST', '/alerts', { as, body: { alerts } })).json();
  expect(await scrape(url)).toContain(`playbook_trigger_refusals_total{playbook="${ALERTED}"} 0`);
  for (const _repeat of [1, 2]) expect((await send('alertmanager')).refused).toHaveLength(2);
  expect(await countOf(url, ALERTED)).toBe(2);
  const first = await api.listRefusals({ playbook: ALERTED, limit: 1 });
  const second = await api.listRefusals({ playbook: ALERTED, cursor: first.next_cursor });
  expect([...first.refusals, ...second.refusals, second.next_cursor]).toMatchObject([
    { trigger: { cause: 'b t', sender: 'alertmanager' }, error: { code: 'forbidden' } },
    { trigger: { cause: 'a t' } },
    null,
  ]);
  await eventually(() => noticesOf(ALERTED)).toHaveLength(1);
  expect((await send('dba')).runs).toMatchObject([{ created: true }, { created: true }]);
});

test("a stranger's webhook is not recorded, and a sender's is, without what may be a secret", async () => {
  const send = (token) =>
    request('POST', `/hooks/${HOOKED}/push`, {
      body: { pins: {}, key: 'pin-73d1' },
      headers: { 'x-gitlab-token': token },
    });
  expect([(await send('a guess')).status, (await send('the-token')).status]).toEqual([401, 400]);
  expect(await refusalsOf(HOOKED)).toMatchObject([
    {
      trigger: { id: 'push' },
      error: { code: 'invalid_inputs', message: expect.stringContaining('payload.pins') },
    },
  ]);
  await eventually(() => noticesOf(HOOKED)).toHaveLength(1);
  expect(JSON.stringify([await refusalsOf(HOOKED), noticesOf(HOOKED), stderr()])).not.toContain('pin-73d1');
});

test('the command line points to refusals and lists them', async () => {
  const [runs, refused, json] = await Promise.all([
    cli(['runs', '--playbook', NIGHTLY], remote('viewer')),
    cli(['runs', '--refused', '--playbook', NIGHTLY, '--limit', '1'], remote('viewer')),
    cli(['runs', '--refused', '--playbook', ALERTED, '--json']),
  ]);
  expect(runs.stderr).toMatch(/could not start service_runbook:nightly.*runs --refused/);
  expect(refused.stdout).toMatch(/nightly {2}trigger:often .* local_execution_refused\n.*allow-list/);
  expect(JSON.parse(json.stdout).refusals).toEqual(await refusalsOf(ALERTED));
}, 120_000);

test("the console shows them where a notice links to, and on the playbook's page", async (context) => {
  const page = await openPage(context, url);
  await signIn(page, tokens.viewer, `/runs?playbook=${NIGHTLY}`);
  await page.getByText('A trigger could not start its run').click();
  await page.getByText('it is not on the allow-list').first().waitFor();
  await expectSound(page, 'refusals');
  await page.goto(`/playbooks/${ALERTED}`);
  await page.getByText('A trigger could not start its run').click();
  await page.getByText('Only members of dba').first().waitFor();
}, 300_000);

test('a refusal is deleted once it is past retention', async () => {
  await query(databaseUrl, 'update playbook_trigger_refusals set expires_at = now() where playbook = $1', [
    ALERTED,
  ]);
  await startReplica();
  await eventually(() => refusalsOf(ALERTED)).toEqual([]);
  expect(await refusalsOf(HOOKED)).toHaveLength(1);
}, 120_000);
