import { sql } from 'kysely';
import type { RunFigures } from '../../protocol/stats.js';
import { hasReadership } from '../access/readerships.js';
import { PLAN_AFRESH } from '../connection/preparing-client.js';
import type { Db } from '../database.js';

interface StatsFilter {
  readonly playbook: { readonly kind: string; readonly id: string };
  /** When each day begins, in order. The last goes on until now. */
  readonly dayStarts: readonly Date[];
  readonly readerships: readonly string[] | undefined;
}

interface Row {
  /** From 1. Null in the row for all days together. */
  readonly day: number | null;
  readonly completed: number;
  readonly failed: number;
  readonly cancelled: number;
  readonly durations: readonly [median: number, p95: number] | null;
}

/** The figures of a playbook's runs, by the day on which they ended. It reads only the index `playbook_runs_ended`. */
export async function readRunFigures(
  db: Db,
  { playbook, dayStarts, readerships }: StatsFilter,
): Promise<{ total: RunFigures; days: RunFigures[] }> {
  const { rows } = await sql<Row>`
    select day,
      count(*) filter (where state = 'completed') as completed,
      count(*) filter (where state = 'failed') as failed,
      count(*) filter (where state = 'cancelled') as cancelled,
      percentile_cont(array[0.5, 0.95]) within group (order by seconds)
        filter (where state = 'completed' and rerun_of is null) as durations
    from (
      select state, rerun_of, width_bucket(finished_at, ${dayStarts}::timestamptz[]) as day,
        date_part('epoch', finished_at - started_at) as seconds
      from playbook_runs as run
      where playbook_kind = ${playbook.kind} and playbook_id = ${playbook.id} and finished_at >= ${dayStarts[0]}
        and ${hasReadership('run', readerships)}
    ) as ended
    group by rollup (day) ${PLAN_AFRESH}`.execute(db);
  const byDay = new Map(rows.map((row) => [row.day, row]));
  return { total: figuresOf(byDay.get(null)), days: dayStarts.map((_, at) => figuresOf(byDay.get(at + 1))) };
}

function figuresOf(row: Row | undefined): RunFigures {
  const { completed = 0, failed = 0, cancelled = 0, durations } = row ?? {};
  const [median_ms = null, p95_ms = null] =
    durations?.map((seconds) => Math.max(0, Math.round(seconds * 1000))) ?? [];
  const success_rate = completed + failed === 0 ? null : completed / (completed + failed);
  return { completed, failed, cancelled, success_rate, median_ms, p95_ms };
}
