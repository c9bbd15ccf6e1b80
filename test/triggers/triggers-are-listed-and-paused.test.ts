import { createHmac } from 'node:crypto';
import { expect, test } from 'vitest';
import { describeTrigger } from '../../src/services/triggers/describe-trigger.js';
import { connectAgent, serveTeam } from '../access/team.js';
import { expectSound, openPage, press, signIn } from '../console/browser.js';
import { query } from '../support/database.js';
import { playbookText, set } from '../support/runs.js';

const ref = 'service_runbook:job';
const triggers = [
  { id: 'yearly', type: 'cron', schedule: '30 2 1 1 *', timezone: 'Asia/Tokyo' },
  { id: 'push', type: 'webhook', secret: 'hook', when: "payload.ref == 'main'" },
  { id: 'burst', type: 'webhook', secret: 'hook' },
  { id: 'disk', type: 'alert', match: { alertname: '<b>DiskFull</b>' } },
];
const { api, as, request, cli, remote, url, tokens, cwd, databaseUrl } = await serveTeam(
  {
    'playbooks/job.yaml': playbookText(
      'job',
      { steps: [set('a', 1)] },
      { triggers, permissions: { run: ['ops'] } },
    ),
  },
  { member: ['operator', 'ops'], outsider: ['operator'] },
  { PLAYBOOK_SECRET_HOOK: 'hook-key' },
);
const status = async (id) =>
  (await api.listTriggers({ playbook: ref })).triggers.find((each) => each.id === id);

function deliver(id: string, payload: object) {
  const body = JSON.stringify(payload);
  const signature = `sha256=${createHmac('sha256', 'hook-key').update(body).digest('hex')}`;
  return request('POST', `/hooks/${ref}/${id}`, { body, headers: { 'x-hub-signature-256': signature } });
}

test.each([
  ['30 2 * * 1-5', 'At 02:30, Monday through Friday'],
  ['0 3 1,15 * 5', 'At 03:00, on day 1 and 15 of the month, and on Friday'],
  ['0 3 1-7 * */7', 'At 03:00, between day 1 and 7 of the month, only on Sunday'],
  ['@hourly', 'Every hour'],
])('%s is put in words', (expression, words) => {
  expect(describeTrigger({ type: 'cron', expression, timezone: 'UTC' })).toBe(`${words} (UTC)`);
});

test("a pause takes the playbook's groups, moves the next times, and is audited once", async () => {
  const { next_times: times } = await status('yearly');
  expect(times).toEqual(Array(3).fill(expect.stringMatching(/-12-31T17:30:00.000Z$/)));
  await expect(as('outsider').pauseTrigger(ref, 'yearly')).rejects.toMatchObject({ code: 'forbidden' });
  await expect(api.pauseTrigger(ref, 'daily')).rejects.toMatchObject({ code: 'trigger_not_found' });
  await expect(api.pauseTrigger(ref, 'yearly', { until: '2020-01-01T00:00' })).rejects.toThrow(
    'not in the future',
  );

  const until = times[1];
  await as('member').pauseTrigger(ref, 'yearly', { until });
  const paused = await api.pauseTrigger(ref, 'yearly', { until });
  expect(paused).toMatchObject({
    paused: { by: 'member', until },
    next_times: [until, times[2], expect.any(String)],
  });
  await expect(as('outsider').resumeTrigger(ref, 'yearly')).rejects.toMatchObject({ code: 'forbidden' });
  await as('member').resumeTrigger(ref, 'yearly');
  expect(await api.resumeTrigger(ref, 'yearly')).toMatchObject({ paused: null, next_times: times });
  expect((await api.readAudit()).entries.filter(({ action }) => action.startsWith('trigger.'))).toMatchObject(
    [
      { actor: 'member', action: 'trigger.paused', detail: { playbook: ref, trigger: 'yearly', until } },
      { actor: 'member', action: 'trigger.resumed', detail: { playbook: ref, trigger: 'yearly' } },
    ],
  );
});

test('a paused webhook answers with success, shows what it dropped, and takes a redelivery once the pause has lapsed', async () => {
  await request('POST', `/triggers/${ref}/push/pause`, { as: 'member' });
  expect((await deliver('push', { ref: 'other' })).status).toBe(204);
  expect((await status('push')).last_missed).toBeNull();
  const dropped = await deliver('push', { ref: 'main' });
  expect([dropped.status, await dropped.json()]).toEqual([
    202,
    { dropped: true, detail: expect.stringContaining('is paused') },
  ]);
  expect(await status('push')).toMatchObject({
    last_run: null,
    last_refusal: null,
    last_missed: { reason: 'paused' },
  });

  await api.pauseTrigger(ref, 'push', { until: '100ms' });
  await expect.poll(async () => (await status('push')).paused).toBeNull();
  const { run_id } = await (await deliver('push', { ref: 'main' })).json();
  expect(await status('push')).toMatchObject({ last_run: { run_id }, last_missed: null });
});

test('a paused alert is answered with 200, and named as dropped', async () => {
  await api.pauseTrigger(ref, 'disk');
  const alert = { status: 'firing', labels: triggers[3].match, fingerprint: 'f', startsAt: 't' };
  const response = await request('POST', '/alerts', { as: 'member', body: { alerts: [alert] } });
  expect([response.status, await response.json()]).toMatchObject([
    200,
    { runs: [], refused: [{ trigger: 'disk', code: 'trigger_paused' }] },
  ]);
  expect(await api.resumeTrigger(ref, 'disk')).toMatchObject({
    last_missed: { reason: 'paused', cause: 'f t' },
  });
});

test('no start that races with a pause is stored after it', async () => {
  const deliveries = Array.from({ length: 30 }, (_, number) => deliver('burst', { number }));
  await Promise.race(deliveries);
  await api.pauseTrigger(ref, 'burst');
  const statuses = (await Promise.all(deliveries)).map((response) => response.status);
  const log = (
    await query(
      databaseUrl,
      "select action from playbook_audit where actor = 'trigger:burst' or detail->>'trigger' = 'burst' order by seq",
    )
  ).map(({ action }) => action);
  const started = statuses.filter((each) => each !== 202);
  expect(started).toEqual(started.map(() => 201));
  expect(log).toEqual([...started.map(() => 'run.started'), 'trigger.paused']);
});

test('the command line pauses on the database and resumes through the server, and an agent can list', async () => {
  const paused = await cli(['triggers', 'pause', ref, 'yearly', '--until', '2h']);
  expect(paused.stdout).toContain('cron, paused');
  const [listed, agent] = await Promise.all([
    cli(['triggers'], remote('member')),
    connectAgent(cwd, remote('member')),
  ]);
  expect(listed.stdout).toMatch(
    /job yearly {2}cron, paused\n {2}fires +At 02:30, on day 1 of the month, only in January \(Asia\/Tokyo\)/,
  );
  expect((await agent('list_triggers')).triggers.map(({ id }) => id)).toEqual(triggers.map(({ id }) => id));
  const resumed = await cli(['triggers', 'resume', ref, 'yearly', '--json'], remote('member'));
  expect(JSON.parse(resumed.stdout)).toMatchObject({ id: 'yearly', paused: null });
});

test('the console pauses and resumes a trigger, and starts a run later', async (context) => {
  const page = await openPage(context, url);
  const nextYear = `${new Date().getFullYear() + 1}-06-01T09:00`;
  await signIn(page, tokens.member, '/triggers');
  const card = page.getByRole('region', { name: `disk of ${ref}` });
  await card.getByText('alertname="<b>DiskFull</b>"').waitFor();
  await card.getByLabel('Until').fill(nextYear);
  await card.getByRole('button', { name: 'Pause' }).click();
  await card.getByText('by member').waitFor();
  expect((await status('disk')).paused.until).toBe(new Date(nextYear).toISOString());
  await expectSound(page, 'triggers');
  await card.getByRole('button', { name: 'Resume' }).click();
  await card.getByRole('button', { name: 'Pause' }).waitFor();
  expect((await status('disk')).paused).toBeNull();

  await card.getByRole('link', { name: ref }).click();
  await page.getByLabel('Start later').fill(nextYear);
  await press(page.getByRole('button', { name: 'Schedule run' }));
  await page
    .getByText('It can be cancelled until then.', { exact: false })
    .and(page.locator('.notice'))
    .waitFor();
  await page.getByRole('heading', { name: 'job', exact: true }).waitFor();
  expect((await api.listRuns()).runs[0]).toMatchObject({
    state: 'pending',
    start_at: new Date(nextYear).toISOString(),
  });
});
