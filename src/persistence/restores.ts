// Detects and records a restore from backup, after which the database does not know what ran since the backup.
import { sql } from 'kysely';
import type { Logger } from 'pino';
import { appendAudit } from './access/audit.js';
import { anyOf, type Db } from './database.js';
import { inTransaction } from './transaction.js';
import { lockWorkersAndRuns } from './workers/workers.js';

/** True after a detectable restore, until `recordRestore` has handled it. No run is claimed meanwhile. */
export const IS_RESTORED = sql<boolean>`playbook_is_restored()`;

/** For a row of `playbook_runs`: when the database was last restored, if that was after the run had started. */
export const RESTORED_AT = sql<Date | null>`(
  select max(restored_at) from playbook_origin where restored_at >= playbook_runs.created_at)`;

/** A live worker may hold an epoch newer than the backup's. Adding this much to each epoch fences it out. */
const EPOCH_LEAP = 1_000_000_000;

/** Returns how many runs are unfinished, or nothing if there is no sign of a restore. */
export async function recordRestoreIfDetected(db: Db): Promise<number | undefined> {
  const isDetected = async (through: Db): Promise<boolean> =>
    (await sql`select where ${IS_RESTORED}`.execute(through)).rows.length > 0;
  return (await isDetected(db)) ? recordRestore(db, 'runtime', isDetected) : undefined;
}

/**
 * Makes every unfinished run ask before it executes anything, and returns how many there are. `isNeeded` is checked
 * under a lock, so of several processes that detect the restore at once, only the first records it.
 */
export function recordRestore(
  db: Db,
  actor: string,
  isNeeded: (transaction: Db) => Promise<boolean> = async () => true,
): Promise<number | undefined> {
  return inTransaction(db, async (transaction) => {
    await sql`lock table playbook_origin in exclusive mode`.execute(transaction);
    if (!(await isNeeded(transaction))) return undefined;
    const workers = transaction.selectFrom('playbook_workers').select('id').orderBy('id').forNoKeyUpdate();
    const workerIds = (await workers.execute()).map(({ id }) => id);
    const unfinished = await lockWorkersAndRuns(transaction, workerIds, sql`finished_at is null`);
    const { numAffectedRows } = await sql`
      update playbook_runs set epoch = epoch + ${EPOCH_LEAP}, worker_id = null,
        wake_at = case when worker_id is null then wake_at else now() end
      where id = ${anyOf(unfinished, 'uuid')}`.execute(transaction);
    await transaction.deleteFrom('playbook_workers').execute();
    // The ticks since the backup may have run, so none of them is caught up.
    await sql`update playbook_schedules set reached_at = greatest(reached_at, now())`.execute(transaction);
    // So may the changes, so each polled trigger begins again with a first reading.
    await sql`update playbook_polls set state = '{}', turn = turn + 1`.execute(transaction);
    await sql`select playbook_set_origin(clock_timestamp())`.execute(transaction);
    const runs = Number(numAffectedRows);
    await appendAudit(transaction, { actor, action: 'database.restored', detail: { runs } });
    return runs;
  });
}

export const RESTORE_WARNING =
  'The database has been restored. Each unfinished run will ask before it executes anything.';

/** `runs` is how many are unfinished, or nothing if this process has recorded no restore. */
export function logRestore(log: Logger, runs: number | undefined): void {
  if (runs === undefined) return;
  log.warn({ runs }, RESTORE_WARNING);
}
