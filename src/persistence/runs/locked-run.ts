import type { Selectable } from 'kysely';
import type { Db } from '../database.js';
import type { Tables } from '../tables.js';
import { inTransaction } from '../transaction.js';

export const LOCKED_COLUMNS = [
  'id',
  'state',
  'actor',
  'caller',
  'lineage',
  'run_groups',
  'uses_secrets',
  'worker_id',
  'home_host',
  'home_dir',
  'home_config',
  'is_named',
  'traceparent',
  'inventory',
] as const;

/** A run's row, read under the lock that every commit and every sender of mail takes. */
export type LockedRun = Pick<Selectable<Tables['playbook_runs']>, (typeof LOCKED_COLUMNS)[number]>;

/** Locks in the order of ids, so that a parent and its sub-run can write to each other without deadlock. */
export function lockRuns(db: Db, ids: readonly string[]): Promise<LockedRun[]> {
  return db
    .selectFrom('playbook_runs')
    .select(LOCKED_COLUMNS)
    .where('id', 'in', ids)
    .orderBy('id')
    .forNoKeyUpdate()
    .execute();
}

/** The same row with no lock, for work that must be done before one is taken. */
export function peekAtRun(db: Db, id: string): Promise<LockedRun | undefined> {
  return db.selectFrom('playbook_runs').select(LOCKED_COLUMNS).where('id', '=', id).executeTakeFirst();
}

/** Locks the run and its root, which may be one and the same. */
export async function lockWithRoot(db: Db, runId: string): Promise<{ run?: LockedRun; root?: LockedRun }> {
  const found = await db
    .selectFrom('playbook_runs')
    .select('root_run_id')
    .where('id', '=', runId)
    .executeTakeFirst();
  const runs = found ? await lockRuns(db, [runId, found.root_run_id]) : [];
  return { run: runs.find(({ id }) => id === runId), root: runs.find(({ id }) => id === found?.root_run_id) };
}

/** Runs `act` with `inTransaction`, under the run's lock. `run` is absent if there is no such run. */
export function withLockedRun<Result>(
  db: Db,
  runId: string,
  act: (transaction: Db, run: LockedRun | undefined) => Promise<Result>,
): Promise<Result> {
  return inTransaction(db, async (transaction) =>
    act(transaction, (await lockRuns(transaction, [runId]))[0]),
  );
}
