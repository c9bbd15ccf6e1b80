import { pino } from 'pino';
import { expect, onTestFinished, test } from 'vitest';
import { createStepTypes } from '../../src/executors/registry.js';
import { openCore } from '../../src/services/core.js';
import { parseFutureTime } from '../../src/spec/written-time.js';
import { loadProject } from '../../src/spec/project.js';
import { serve } from '../http/serving.js';
import { runCli, runProgram } from '../support/cli.js';
import { startCore, VAULT_KEY } from '../support/core.js';
import { query } from '../support/database.js';
import { ended, projectFiles, set, shell, start } from '../support/runs.js';

const playbook = 'service_runbook:job';
const OPERATOR = { name: 'operator', role: 'operator' } as const;
const NOW = Date.parse('2030-01-01T12:00:00Z');

test.each([
  ['90m', '2030-01-01T13:30:00.000Z'],
  ['+1d', '2030-01-02T12:00:00.000Z'],
  ['2030-06-01T02:30', '2030-06-01T02:30:00.000Z'],
  ['2030-06-01 02:30:15.5Z', '2030-06-01T02:30:15.500Z'],
  ['2030-06-01T02:30-0430', '2030-06-01T07:00:00.000Z'],
  ['2030-06-01T02:30[Europe/London]', '2030-06-01T01:30:00.000Z'],
  ['2030-10-27T01:30+00:00[Europe/London]', '2030-10-27T01:30:00.000Z'],
])('%s means %s', (written, instant) => {
  expect(parseFutureTime('at', written, NOW).toISOString()).toBe(instant);
});

test.each([
  ['tomorrow', 'is not a time'],
  ['2030-06-01', 'is not a time'],
  ['30', 'is not a time'],
  ['0s', 'is not in the future'],
  ['2030-01-01T12:30+01:00', 'It means 2030-01-01T11:30:00Z, and it is now 2030-01-01T12:00:00Z'],
  ['2030-02-30T10:00', 'is not on the calendar'],
  ['9999999d', 'more than ten years'],
  ['2030-06-01T02:30[Europe/Atlantis]', 'there is no time zone'],
  ['2030-06-01T02:30[BST]', 'would be read as Asia/Dhaka. Did you mean Europe/London?'],
  ['2030-06-01T02:30[est]', 'Did you mean America/New_York?'],
  ['2030-06-01T02:30[Japan]', 'Did you mean Asia/Tokyo?'],
  ['2030-06-01T02:30+05:00[Europe/London]', 'does not have then'],
  ['2030-03-31T01:30[Europe/London]', 'the clocks in Europe/London skip it'],
  [
    '2030-10-27T01:30[Europe/London]',
    '2030-10-27T00:30:00Z for the first, or 2030-10-27T01:30:00Z for the second',
  ],
])('%s is refused', (written, why) => {
  expect(() => parseFutureTime('at', written, NOW)).toThrow(why);
});

test("a time with no zone is this machine's, also where its zone has no name", async () => {
  const module = new URL('../../dist/client/local-zone.js', import.meta.url);
  const script = `import('${module}').then((zone) => console.log(zone.inLocalZone('2030-06-01T02:30')))`;
  const { stdout } = await runProgram(process.execPath, ['-e', script], { cwd: '/', env: { TZ: 'JST-9' } });
  expect(parseFutureTime('at', stdout, NOW).toISOString()).toBe('2030-05-31T17:30:00.000Z');
});

async function project(options = {}) {
  const files = projectFiles({
    job: { lock: 'db', timeout: '20s', steps: [set('work', 1)], finally: [shell('tidy', 'true')] },
  });
  const started = await startCore({ files, ...options });
  onTestFinished(started.stop);
  return { ...started, api: started.core.as(OPERATOR) };
}

test('a run that waits for its time holds no worker and no lock, and can be cancelled', async () => {
  const { core, databaseUrl } = await project();
  const { api } = await serve(core);
  const request = { playbook, at: '1h', idempotency_key: 'ticket' };
  const { run_id, start_at } = await api.startRun(request);
  expect(await api.startRun(request)).toMatchObject({ run_id, start_at, created: false });
  expect(await api.startRun({ ...request, at: '2h' })).toMatchObject({ created: true });

  expect(await ended(api, await start(api, 'job'))).toMatchObject({ state: 'completed', start_at: null });
  expect(await api.getRun(run_id)).toMatchObject({
    state: 'pending',
    start_at,
    started_at: null,
    waiting_for: null,
  });
  expect(await query(databaseUrl, 'select epoch::int from playbook_runs where id = $1', [run_id])).toEqual([
    { epoch: 0 },
  ]);

  const nothingRuns = { steps: [], until: { type: 'end', state: 'cancelled' } };
  expect((await api.getConsequences(run_id)).choices).toMatchObject([nothingRuns, nothingRuns]);
  await api.cancel(run_id);
  expect(await ended(api, run_id)).toMatchObject({ state: 'cancelled', steps: [] });
  await expect(api.startRun({ playbook, at: '2020-01-01T00:00Z' })).rejects.toMatchObject({ status: 400 });
});

test('a later server starts a run on time, and cancels one whose time passed long before', async () => {
  const { core, api, dir, databaseUrl } = await project({ serve: false });
  const soon = await api.startRun({ playbook, at: '1s' });
  const missed = await api.startRun({ playbook, at: '1h' });
  await query(
    databaseUrl,
    "update playbook_runs set start_at = start_at - interval '4h', wake_at = wake_at - interval '4h' where id = $1",
    [missed.run_id],
  );
  await core.stop();
  const next = await openCore({
    project: await loadProject({ cwd: dir }),
    env: { DATABASE_URL: databaseUrl, PLAYBOOK_DATA_DIR: dir, PLAYBOOK_VAULT_KEY: VAULT_KEY },
    stepTypes: createStepTypes(),
    logger: pino({ level: 'silent' }),
  });
  onTestFinished(() => next.stop());
  await next.serve();
  const later = next.as(OPERATOR);

  const run = await ended(later, soon.run_id);
  expect(run.state).toBe('completed');
  expect(Date.parse(run.started_at)).toBeGreaterThanOrEqual(Date.parse(soon.start_at) - 100);
  expect(await ended(later, missed.run_id)).toMatchObject({
    state: 'cancelled',
    steps: [],
    error: {
      message: expect.stringMatching(/no worker took it until 3h.* `runtime.late_start_limit` is 5m/),
    },
  });
  expect((await ended(later, (await later.rerun(missed.run_id)).run_id)).state).toBe('completed');
});

test('with no server, the command leaves a process to execute the run, and says so', async () => {
  const { api, dir, databaseUrl } = await project({ serve: false });
  const { stdout, stderr } = await runCli(['run', playbook, '--at', '2s'], {
    cwd: dir,
    env: { DATABASE_URL: databaseUrl },
  });
  expect(stderr).toContain('A background process on this machine waits to execute it.');
  expect(await ended(api, stdout.trim())).toMatchObject({ state: 'completed', start_at: expect.any(String) });
});

test("a time with no zone is the command's own, also against a server", async () => {
  const { core, dir } = await project();
  const env = { PLAYBOOK_URL: (await serve(core)).url, PLAYBOOK_TOKEN: 'initiator', TZ: 'Asia/Tokyo' };
  const day = `${new Date().getUTCFullYear() + 2}-06-01`;
  const { stdout, stderr } = await runCli(['run', playbook, '--at', `${day}T18:00`], { cwd: dir, env });
  expect(stderr).toContain(`starts at ${day} 18:00:00 local time (${day}T09:00:00.000Z)`);
  const shown = await runCli(['show', stdout.trim()], { cwd: dir, env });
  expect(shown.stdout).toContain(`pending, starts ${day} 18:00:00`);
});
