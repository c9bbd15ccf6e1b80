// Each test brings two transactions to the point where their locks could cross, and then has both go on.
import { sql } from 'kysely';
import { expect, onTestFinished, test } from 'vitest';
import { holdArtifacts } from '../../src/persistence/artifacts/run-artifacts.js';
import { expireEventsOnce } from '../../src/persistence/events/expire-events.js';
import { openDatabase } from '../../src/persistence/open-database.js';
import { recordRestore } from '../../src/persistence/restores.js';
import { postCancelIfNew } from '../../src/persistence/runs/cancel-requests.js';
import { insertInventories } from '../../src/persistence/runs/inventories.js';
import { lockRuns } from '../../src/persistence/runs/locked-run.js';
import { registerWorker, retireWorker } from '../../src/persistence/workers/workers.js';
import { startCore } from '../support/core.js';
import { query } from '../support/database.js';
import { projectFiles, prompt, start } from '../support/runs.js';

const HOME = { host: 'gone', dir: '/', config: '' };
const CANCEL = { actor: 'operator', abandon: false };

/** Two runs, in the order of their ids, and a worker that is gone. */
async function open() {
  const files = projectFiles({ ask: { steps: [prompt('name')] } });
  const { core, databaseUrl, stop } = await startCore({ files, serve: false });
  const options = { idleInTransactionMs: 60_000, onError() {} };
  const { db, close } = await openDatabase({ DATABASE_URL: databaseUrl }, options);
  const begun = [];
  onTestFinished(async () => {
    for (const each of begun) if (!each.isCommitted) await each.rollback().execute();
    await close().then(stop);
  });
  const api = core.as({ name: 'operator', role: 'operator', groups: [] });
  const runIds = [await start(api, 'ask'), await start(api, 'ask')].sort();
  const workerId = crypto.randomUUID();
  const process = { pid: 1, processSpace: 'gone', leaseMs: 1, attachedRunId: null, concurrency: 1 };
  await registerWorker(db, workerId, { home: HOME, ...process, stepTypes: [] });

  /** It is the first to look for a deadlock, and so the one to lose it. No second try can then hide one. */
  async function begin() {
    const transaction = await db.startTransaction().execute();
    begun.push(transaction);
    const { rows } = await sql<any>`
      select pg_backend_pid() as pid, set_config('deadlock_timeout', '1ms', true)`.execute(transaction);
    const blocked = 'select from pg_stat_activity where $1 = any(pg_blocking_pids(pid))';
    /** Resolves once `work` has ended, or waits for this transaction. */
    async function heldUp(work: Promise<unknown>) {
      let hasEnded = false;
      void work.catch(() => {}).then(() => (hasEnded = true));
      const isStill = async () => hasEnded || (await query(databaseUrl, blocked, [rows[0].pid])).length > 0;
      await expect.poll(isStill).toBe(true);
    }
    return { transaction, heldUp, commit: () => transaction.commit().execute() };
  }
  const claim = (...ids: string[]) =>
    query(databaseUrl, 'update playbook_runs set worker_id = $1 where id = any($2)', [workerId, ids]);
  return { api, db, databaseUrl, runIds, workerId, begin, claim };
}

const FREEING = {
  'a reaper': (db, workerId) => retireWorker(db, workerId, { hasDied: true }),
  'the record of a restore': (db) => recordRestore(db, 'operator'),
};

test.each(Object.entries(FREEING))('a cancel meets %s', async (_, free) => {
  const { api, db, runIds, workerId, begin, claim } = await open();
  await claim(runIds[0]);
  const request = await begin();
  const [run] = await lockRuns(request.transaction, [runIds[0]]);
  const freeing = free(db, workerId);
  await request.heldUp(freeing);
  await postCancelIfNew(request.transaction, run, CANCEL);
  await request.commit();
  await freeing;
  expect(await api.getRun(run.id)).toMatchObject({ cancel_requested_by: 'operator' });
  expect(await lockRuns(db, [run.id])).toMatchObject([{ worker_id: null }]);
});

test('a cancel meets a reaper, at a run that the worker has claimed since the reaper began', async () => {
  const { db, runIds, workerId, begin, claim } = await open();
  await claim(runIds[0]);
  const [other, request] = [await begin(), await begin()];
  await lockRuns(other.transaction, [runIds[0]]);
  const reaping = retireWorker(db, workerId, { hasDied: true });
  await other.heldUp(reaping);
  await claim(runIds[1]);
  const [run] = await lockRuns(request.transaction, [runIds[1]]);
  await other.commit();
  await request.heldUp(reaping);
  await postCancelIfNew(request.transaction, run, CANCEL);
  await request.commit();
  expect((await reaping).sort()).toEqual(runIds);
});

test('the queue deletes a batch of finished jobs while a reaper replaces them', async () => {
  const { db, databaseUrl, runIds, workerId, begin, claim } = await open();
  await claim(...runIds);
  const queue = await begin();
  const finish = (key: string) =>
    sql`delete from playbook_queue._private_jobs where key = ${key}`.execute(queue.transaction);
  expect((await finish(runIds[1])).numAffectedRows).toBe(1n);
  const reaping = retireWorker(db, workerId, { hasDied: true });
  await queue.heldUp(reaping);
  await finish(runIds[0]);
  await queue.commit();
  expect((await reaping).sort()).toEqual(runIds);
  expect(await query(databaseUrl, 'select payload from playbook_queue._private_jobs')).toContainEqual({
    payload: { runIds: [runIds[1]] },
  });
});

test('a run takes the files of two old runs while retention lets go of them', async () => {
  const { api, db, databaseUrl, runIds, begin } = await open();
  const upload = async (name) => (await api.uploadArtifact({ name, content: new Blob([name]) })).artifact;
  const files = [await upload('a'), await upload('b')].sort();
  const give = (to, runId, artifact) =>
    holdArtifacts(to, { runId, stepId: null }, [{ artifact, runGroups: [] }]);
  // The older run has the file with the higher id.
  for (const [days, runId, file] of [
    [2, runIds[0], files[1]],
    [1, runIds[1], files[0]],
  ]) {
    await give(db, runId, file);
    const end = `update playbook_runs set state = 'completed', wake_at = null, final_event_id = 0,
      finished_at = now() - $1 * interval '1 day' where id = $2`;
    await query(databaseUrl, end, [days, runId]);
  }
  const [runId, request] = [await start(api, 'ask'), await begin()];
  await give(request.transaction, runId, files[0]);
  const expiring = expireEventsOnce(db, HOME, 1);
  await request.heldUp(expiring);
  await give(request.transaction, runId, files[1]);
  await request.commit();
  expect(await expiring).toMatchObject({ logs: 2 });
  expect((await api.listArtifacts(runId)).artifacts).toHaveLength(2);
});

test('two groups of starts store the same new inventories', async () => {
  const { db, begin } = await open();
  const [a, b] = ['a', 'b'].map((hash) => ({ hash, hosts: [], limit_pattern: null }));
  const first = await begin();
  await insertInventories(first.transaction, [a]);
  const second = db.transaction().execute((transaction) => insertInventories(transaction, [b, a]));
  await first.heldUp(second);
  await insertInventories(first.transaction, [b]);
  await first.commit();
  await second;
});
