import { sql, type RawBuilder } from 'kysely';
import { anyOf, NOW, type Db } from '../database.js';
import { HOME_OF_WORKER, SILENT, type Home } from './placement.js';
import { callForWorker } from './queue.js';

export interface WorkerProcess {
  readonly host: string;
  readonly processSpace: string;
  readonly pid: number;
}

export interface WorkerStatus extends WorkerProcess {
  readonly id: string;
  readonly home: Home;
  /** It has sent no heartbeat for a whole lease. */
  readonly silent: boolean;
  readonly attachedRunId: string | null;
}

export interface Registration extends Omit<WorkerProcess, 'host'> {
  readonly home: Home;
  readonly leaseMs: number;
  readonly attachedRunId: string | null;
  /** How many runs it executes at once. */
  readonly concurrency: number;
  readonly stepTypes: readonly string[];
}

/** Returns the database's time. */
export async function registerWorker(db: Db, id: string, worker: Registration): Promise<Date> {
  const { home, pid, processSpace, leaseMs, attachedRunId, concurrency, stepTypes } = worker;
  const row = await db
    .insertInto('playbook_workers')
    .values({
      id,
      host: home.host,
      project_dir: home.dir,
      project_config: home.config,
      pid,
      process_space: processSpace,
      lease_ms: leaseMs,
      attached_run_id: attachedRunId,
      concurrency,
      step_types: stepTypes,
    })
    .returning('heartbeat_at')
    .executeTakeFirstOrThrow();
  return row.heartbeat_at;
}

/** Returns the database's time. Undefined if the worker was reaped, or the database has lost the renewal at `last`. */
export async function renewLeaseIfRegistered(db: Db, id: string, last: Date): Promise<Date | undefined> {
  const row = await db
    .updateTable('playbook_workers')
    .set({ heartbeat_at: NOW })
    .where('id', '=', id)
    .where('heartbeat_at', '>=', last)
    .returning('heartbeat_at')
    .executeTakeFirst();
  return row?.heartbeat_at;
}

export async function setConcurrency(db: Db, id: string, concurrency: number): Promise<void> {
  await db.updateTable('playbook_workers').set({ concurrency }).where('id', '=', id).execute();
}

/** Whether the database has lost a renewal that it had acknowledged, as a snapshot or a lagging standby would have. */
export async function hasLostRenewal(db: Db, id: string, last: Date): Promise<boolean> {
  const query = db.selectFrom('playbook_workers').select('id').where('id', '=', id);
  return (await query.where('heartbeat_at', '<', last).executeTakeFirst()) !== undefined;
}

export function listWorkers(db: Db): Promise<WorkerStatus[]> {
  return db
    .selectFrom('playbook_workers')
    .select(['id', 'host', 'pid', 'process_space as processSpace', 'attached_run_id as attachedRunId'])
    .select([SILENT.as('silent'), HOME_OF_WORKER.as('home')])
    .execute();
}

/** What the death of its worker adds to a run's row. */
const DEATH = {
  worker_deaths: sql<number>`worker_deaths + 1`,
  strikes: sql<number>`strikes + (busy_epoch is not distinct from epoch)::int`,
};

/**
 * Removes a worker, frees its runs and returns their ids. The worker's row is locked first, so only one of two reapers
 * acts. With `onlyIfSilent`, a worker whose heartbeat has just landed is left alone.
 */
export function retireWorker(
  db: Db,
  id: string,
  { onlyIfSilent = false, hasDied = false } = {},
): Promise<string[]> {
  return db.transaction().execute(async (transaction) => {
    const worker = transaction.selectFrom('playbook_workers').select('id').where('id', '=', id);
    const locked = worker.forNoKeyUpdate().$if(onlyIfSilent, (query) => query.where(SILENT).skipLocked());
    if (!(await locked.executeTakeFirst())) return [];
    const owned = await lockWorkersAndRuns(transaction, [id], sql`worker_id = ${id}`);
    const runs = await transaction
      .updateTable('playbook_runs')
      .set({ worker_id: null, epoch: sql`epoch + 1`, wake_at: NOW })
      .set(hasDied ? DEATH : {})
      .where('id', '=', anyOf(owned, 'uuid'))
      .returning(['id', 'home_host', 'is_named'])
      .execute();
    await transaction.deleteFrom('playbook_workers').where('id', '=', id).execute();
    for (const run of runs) await callForWorker(transaction, [run]);
    return runs.map((run) => run.id);
  });
}

/**
 * Locks the runs that meet the condition, which must include all that these workers own, and returns their ids. It also
 * keeps the workers from claiming more. The caller holds their rows `for no key update`.
 *
 * A request that holds a run may check its foreign key to the worker. So no run is waited for under the lock that stops
 * those checks. If one was claimed just before that lock was taken, all are let go and taken again.
 */
export async function lockWorkersAndRuns(
  transaction: Db,
  workerIds: readonly string[],
  condition: RawBuilder<boolean>,
): Promise<string[]> {
  const runs = transaction.selectFrom('playbook_runs').select('id');
  const workers = anyOf(workerIds, 'uuid');
  await sql`savepoint runs`.execute(transaction);
  for (;;) {
    const held = await runs.where(condition).orderBy('id').forNoKeyUpdate().execute();
    await sql`select from playbook_workers where id = ${workers} order by id for update`.execute(transaction);
    const ids = new Set(held.map(({ id }) => id));
    const owned = await runs.where('worker_id', '=', workers).execute();
    if (owned.every(({ id }) => ids.has(id))) {
      // Later rows must get the transaction's own id, by which a restore is told.
      await sql`release savepoint runs`.execute(transaction);
      return [...ids];
    }
    await sql`rollback to savepoint runs`.execute(transaction);
  }
}
