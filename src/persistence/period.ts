import { sql, type RawBuilder } from 'kysely';
import type { Db } from './database.js';

/** From `since`, and up to but not including `until`. Either end may be open. */
export interface Period {
  readonly since?: Date | undefined;
  readonly until?: Date | undefined;
}

/** The rows whose `seq` is at least `from`, and less than `before`. */
export interface SeqRange {
  readonly from?: number | undefined;
  readonly before?: number | undefined;
}

const TIME_COLUMNS = { playbook_runs: 'created_at', playbook_audit: 'ts' } as const;

type Table = keyof typeof TIME_COLUMNS;

/**
 * A range that holds every row of the period that comes after the cursor `before`, and at most a day's rows more at each
 * end. Without it, a page of last year would be found by reading all the rows since.
 */
export async function seqRangeOf(
  db: Db,
  table: Table,
  { since, until }: Period,
  before: number | undefined,
): Promise<SeqRange> {
  const [first, last] = await Promise.all([
    since && readOutermostSeq(db, table, since, 'asc'),
    until && readOutermostSeq(db, table, until, 'desc'),
  ]);
  if (first === null || last === null) return { from: 0, before: 0 };
  return { from: first, before: last === undefined ? before : Math.min(last + 1, before ?? Infinity) };
}

/**
 * The least `seq` of this instant's day and all later ones, or the greatest of it and all earlier ones. Clocks can be set
 * back, so times are not quite in the order of `seq`, and every day is looked at. Each takes one step in an index.
 */
async function readOutermostSeq(
  db: Db,
  table: Table,
  instant: Date,
  order: 'asc' | 'desc',
): Promise<number | null> {
  const [beyond, outermost] = order === 'asc' ? ['>', 'min'] : ['<', 'max'];
  const day = sql`(${sql.ref(TIME_COLUMNS[table])} at time zone 'UTC')::date`;
  const firstRow = (condition: RawBuilder<unknown>): RawBuilder<unknown> => sql`
    (select ${day} as day, seq from ${sql.table(table)} where ${day} ${condition}
     order by ${day} ${sql.raw(order)}, seq ${sql.raw(order)} limit 1)`;
  const { rows } = await sql<{ seq: number | null }>`
    with recursive days as (
      ${firstRow(sql`${sql.raw(`${beyond}=`)} (${instant}::timestamptz at time zone 'UTC')::date`)}
      union all
      select next.day, next.seq from days, lateral ${firstRow(sql`${sql.raw(beyond)} days.day`)} as next
    )
    select ${sql.raw(outermost)}(seq) as seq from days`.execute(db);
  return rows[0]?.seq ?? null;
}
