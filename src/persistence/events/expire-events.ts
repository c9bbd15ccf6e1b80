import { sql } from 'kysely';
import { releaseArtifacts } from '../artifacts/run-artifacts.js';
import type { Db } from '../database.js';
import type { Home } from '../workers/placement.js';

const LOGS_PER_BATCH = 200;
/** A row of output can be 128 KiB and more. */
const ROWS_PER_BATCH = 2_000;

/**
 * Deletes one batch of the events of root runs that ended more than `retentionMs` ago, and returns the counts. Each log
 * loses its oldest rows first and keeps its last row, so a reader can always tell that events are missing. Once a log is
 * empty, its runs let go of their artifacts.
 */
export function expireEventsOnce(
  db: Db,
  home: Home,
  retentionMs: number,
): Promise<{ rows: number; logs: number }> {
  return db.transaction().execute(async (transaction) => {
    const runs = await transaction
      .selectFrom('playbook_runs')
      .select(['id', 'final_event_id'])
      .where(sql<boolean>`has_events and parent_run_id is null`)
      .where('finished_at', '<', sql<Date>`now() - ${retentionMs} * interval '1 millisecond'`)
      // Another project on this database keeps its events for as long as its own config says.
      .where(
        sql<boolean>`(home_host is null or (home_host, home_dir, home_config) = (${home.host}, ${home.dir}, ${home.config}))`,
      )
      .orderBy('finished_at')
      .limit(LOGS_PER_BATCH)
      .forNoKeyUpdate()
      .skipLocked()
      .execute();
    const done = { rows: 0, logs: 0 };
    for (const { id, final_event_id } of runs) {
      const { numAffectedRows } = await sql`
        delete from playbook_run_events where log_id = ${id} and last_id = any(array(
          select last_id from playbook_run_events where log_id = ${id} and last_id < ${final_event_id}
          order by last_id limit ${ROWS_PER_BATCH - done.rows}))`.execute(transaction);
      done.rows += Number(numAffectedRows);
      const moves = await sql`
        delete from playbook_run_moves where log_id = ${id} and seq = any(array(
          select seq from playbook_run_moves where log_id = ${id}
          order by seq limit ${ROWS_PER_BATCH - done.rows}))`.execute(transaction);
      done.rows += Number(moves.numAffectedRows);
      if (done.rows === ROWS_PER_BATCH) break;
      await transaction
        .updateTable('playbook_runs')
        .set({ has_events: false })
        .where('id', '=', id)
        .execute();
      done.logs++;
    }
    const emptied = runs.slice(0, done.logs).map(({ id }) => id);
    await releaseArtifacts(transaction, emptied);
    return done;
  });
}
