import { sql } from 'kysely';
import type { RunEvent } from '../protocol/events.js';
import type { JsonObject } from '../protocol/json.js';
import type { Db } from './database.js';
import { grouped } from './grouped.js';
import { runIdOf, type Lineage } from './lineage.js';

const ROWS_PER_READ = 200;
const BYTES_PER_READ = 64 * 1024;

/** An event as its own run's stream shows it, and where that run stands in the tree. */
export interface LoggedEvent {
  readonly lineage: Lineage;
  readonly event: RunEvent;
}

interface Cursor {
  readonly logId: string;
  readonly after: number;
}

interface EventRow {
  /** Which of the cursors it is for, from 1. */
  readonly cursor: number;
  readonly first_id: number;
  readonly lineage: Lineage | null;
  readonly kind: string;
  readonly body: JsonObject;
  readonly ts: string;
}

/** The next events after `after`: at least one if there are any, and no more than a small page. */
export const readEventsAfter = grouped<Cursor, LoggedEvent[]>({ size: 50, lanes: 1 }, async (db, cursors) => {
  const { rows } = await sql<EventRow>`
    select cursor, first_id, lineage, kind, body, to_char(ts at time zone 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"') as ts
    from unnest(${cursors.map(({ logId }) => logId)}::uuid[], ${cursors.map(({ after }) => after)}::bigint[])
      with ordinality as wanted(log, after, cursor)
    cross join lateral (
      select first_id, lineage, kind, body, ts,
        sum(bytes) over (order by last_id rows unbounded preceding) - bytes as bytes_before
      from playbook_run_events where log_id = log and last_id > after
      order by last_id limit ${sql.lit(ROWS_PER_READ)}
    ) as ahead
    where bytes_before < ${sql.lit(BYTES_PER_READ)}
    order by cursor, first_id`.execute(db);
  const pages = cursors.map((): LoggedEvent[] => []);
  for (const row of rows) pages[row.cursor - 1]?.push(...eventsIn(row, cursors[row.cursor - 1] as Cursor));
  return pages;
});

function eventsIn(
  { first_id: id, kind, body, ts, ...row }: EventRow,
  { logId, after }: Cursor,
): LoggedEvent[] {
  const { lines, ...fields } = body;
  const lineage = row.lineage ?? [logId];
  const event = { id, event: kind, v: 1, run_id: runIdOf(lineage), ts, ...fields };
  if (!Array.isArray(lines)) return [{ lineage, event: event as RunEvent }];
  return lines
    .map((line: string, index) => ({ lineage, event: { ...event, id: id + index, line } as RunEvent }))
    .slice(Math.max(0, after + 1 - id));
}

/** Where in its tree's log a run's events lie. `finalEventId` is set once it has ended. */
export interface Stretch {
  readonly logId: string;
  readonly eventsAfter: number;
  readonly finalEventId: number | null;
  readonly lastEventId: number;
  /** The oldest that retention has left. */
  readonly firstEventId: number | null;
}

export const readStretch = grouped<string, Stretch | undefined>(
  { size: 50, lanes: 1 },
  async (db, runIds) => {
    const rows = await db
      .selectFrom('playbook_runs as run')
      .innerJoin('playbook_event_logs as log', 'log.id', 'run.root_run_id')
      .select([
        'run.id',
        'log.id as logId',
        'events_after as eventsAfter',
        'final_event_id as finalEventId',
        'last_event_id as lastEventId',
        sql<
          number | null
        >`(select first_id from playbook_run_events where log_id = log.id order by last_id limit 1)`.as(
          'firstEventId',
        ),
      ])
      .where('run.id', '=', sql<string>`any(${runIds})`)
      .execute();
    return runIds.map((runId) => rows.find(({ id }) => id === runId));
  },
);

export function readLogHeads(
  db: Db,
  logIds: readonly string[],
): Promise<{ id: string; lastEventId: number }[]> {
  return db
    .selectFrom('playbook_event_logs')
    .select(['id', 'last_event_id as lastEventId'])
    .where('id', '=', sql<string>`any(${logIds})`)
    .execute();
}
