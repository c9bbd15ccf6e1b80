import { expect, onTestFinished, test } from 'vitest';
import { openDatabase } from '../../src/persistence/open-database.js';
import { postCancelIfNew } from '../../src/persistence/runs/cancel-requests.js';
import { withLockedRun } from '../../src/persistence/runs/locked-run.js';
import { registerWorker, retireWorker } from '../../src/persistence/workers/workers.js';
import { spawnServer } from '../support/cli.js';
import { startCore } from '../support/core.js';
import { query } from '../support/database.js';
import { projectFiles, prompt, start } from '../support/runs.js';

async function open() {
  const files = projectFiles({ ask: { steps: [prompt('name')] } });
  const { core, dir, databaseUrl, stop } = await startCore({ files, serve: false });
  const options = { idleInTransactionMs: 60_000, onError() {} };
  const { db, close } = await openDatabase({ DATABASE_URL: databaseUrl }, options);
  onTestFinished(() => close().then(stop));
  return { api: core.as({ name: 'operator', role: 'operator', groups: [] }), db, dir, databaseUrl };
}

test("a cancel and the reaping of its run's worker both succeed when they meet", async () => {
  const { api, db, databaseUrl } = await open();
  const [runId, workerId] = [await start(api, 'ask'), crypto.randomUUID()];
  const home = { host: 'gone', dir: '/', config: '' };
  const worker = {
    pid: 1,
    processSpace: 'gone',
    leaseMs: 1,
    attachedRunId: null,
    concurrency: 1,
    stepTypes: [],
  };
  await registerWorker(db, workerId, { home, ...worker });
  await query(databaseUrl, 'update playbook_runs set worker_id = $1', [workerId]);
  const waiting = `select from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'`;

  let reaping;
  await withLockedRun(db, runId, async (transaction, run) => {
    reaping = retireWorker(db, workerId, { hasDied: true }).catch((error) => error);
    await expect.poll(() => query(databaseUrl, waiting), { timeout: 60_000 }).toHaveLength(1);
    await postCancelIfNew(transaction, run, { actor: 'operator', abandon: false });
  });
  expect(await reaping).toEqual([runId]);
  expect(await api.getRun(runId)).toMatchObject({ cancel_requested_by: 'operator' });
});

test('a request that loses a deadlock is told to try again', async () => {
  const { api, dir, databaseUrl } = await open();
  const server = await spawnServer({ cwd: dir, databaseUrl });
  onTestFinished(() => server.kill('SIGKILL'));
  const runId = await start(api, 'ask');
  await query(
    databaseUrl,
    `create function lose() returns trigger language plpgsql as 'begin raise deadlock_detected; end';
     create trigger lose before insert on playbook_run_inbox for each row execute function lose()`,
  );
  await expect(server.api.cancel(runId)).rejects.toMatchObject({ status: 503, code: 'unavailable' });
  expect(await api.getRun(runId)).toMatchObject({ cancel_requested_by: null });
});
