import { sql } from 'kysely';
import type { RunSummary } from '../../protocol/api.js';
import type { FailedRun } from '../../protocol/overview.js';
import { hasReadership } from '../access/readerships.js';
import { PLAN_AFRESH } from '../connection/preparing-client.js';
import type { Db } from '../database.js';
import { readRunSummaries, SHOWN_STATE } from './read-runs.js';

interface Scope {
  readonly readerships: readonly string[] | undefined;
  readonly limit: number;
}

/** The root runs that have not begun. Those that are due come newest first, and those that are for later soonest first. */
export async function readPendingRuns(
  db: Db,
  which: 'due' | 'later',
  { readerships, limit }: Scope,
): Promise<RunSummary[]> {
  const isLater = sql<boolean>`coalesce(start_at > now() and cancel_requested_by is null, false)`;
  const rows = await db
    .selectFrom('playbook_runs as run')
    .select('id')
    .where('state', '=', 'pending')
    .where('parent_run_id', 'is', null)
    .where(which === 'later' ? isLater : sql<boolean>`not ${isLater}`)
    .where(hasReadership('run', readerships))
    .orderBy(which === 'later' ? sql`start_at, seq` : sql`seq desc`)
    .limit(limit)
    .modifyEnd(PLAN_AFRESH)
    .execute();
  return readRunSummaries(
    db,
    rows.map(({ id }) => id),
  );
}

/**
 * The root runs that have failed since this time, newest first, less those that a rerun has completed, directly or through
 * further reruns. Only a few of each playbook are given, so that one that fails every minute hides no other.
 */
export async function readOpenFailures(
  db: Db,
  { since, perPlaybook, readerships, limit }: Scope & { readonly since: Date; readonly perPlaybook: number },
): Promise<{ runs: FailedRun[]; total: number }> {
  const isReadable = hasReadership('run', readerships);
  const { rows } = await sql<{ id: string; total: number; rerun_state: FailedRun['rerun_state'] }>`
    with recursive failed as (
      select id, playbook_kind, playbook_id, finished_at from playbook_runs as run
      where state = 'failed' and parent_run_id is null and finished_at >= ${since} and ${isReadable}
    ), reruns as (
      select id as failed_id, id, false as is_completed from failed
      union all
      select failed_id, rerun.* from reruns, lateral (
        select id, state = 'completed' from playbook_runs as run where rerun_of = reruns.id and ${isReadable} offset 0
      ) as rerun
    ), ranked as (
      select id, finished_at, count(*) over () as total,
        row_number() over (partition by playbook_kind, playbook_id order by finished_at desc) as place
      from failed where not exists (select from reruns where failed_id = failed.id and is_completed)
    )
    select id, total, (
      select ${SHOWN_STATE} from playbook_runs as run where rerun_of = shown.id and ${isReadable} order by seq desc limit 1
    ) as rerun_state
    from (select id, total, finished_at from ranked where place <= ${perPlaybook} order by finished_at desc limit ${limit}) as shown
    order by finished_at desc ${PLAN_AFRESH}`.execute(db);
  const runs = await readRunSummaries(
    db,
    rows.map(({ id }) => id),
  );
  return {
    runs: runs.map((run, at) => ({ ...run, rerun_state: rows[at]?.rerun_state ?? null })),
    total: rows[0]?.total ?? 0,
  };
}
