import { sql } from 'kysely';
import type { EventBody, OutputStream, RunEvent } from '../protocol/events.js';
import { stringifyJson } from '../protocol/json.js';
import type { Db } from './database.js';
import { hint } from './hints.js';
import { rootOf, runIdOf, type Lineage } from './lineage.js';

const ROWS_PER_READ = 200;
const BYTES_PER_READ = 64 * 1024;

/** Lines that one step printed on one stream. They share a row, and each is an event of its own. */
interface PackedLines {
  readonly event: OutputStream;
  readonly step_id: string;
  readonly lines: readonly string[];
  readonly partial?: true;
}

export type LogEntry = (EventBody | PackedLines) & { readonly ts: string };

export interface LogHead {
  readonly lastEventId: number;
  /** How many steps have begun in the tree. The log's row counts them, since every run in the tree writes it. */
  readonly executions: number;
  /** How much output the tree has streamed. */
  readonly lines: number;
  readonly bytes: number;
}

/** Of a row of `playbook_event_logs`. */
export const LOG_HEAD = sql<LogHead>`json_build_object(
  'lastEventId', last_event_id, 'executions', executions, 'lines', output_lines, 'bytes', output_bytes)`;

/** Gives the entries the next ids of the tree's log, which stays locked until the transaction ends. */
export async function appendEvents(
  db: Db,
  lineage: Lineage,
  entries: readonly LogEntry[],
  begun = 0,
): Promise<LogHead | undefined> {
  if (entries.length === 0) return undefined;
  const logId = rootOf(lineage);
  let [total, lines, bytes] = [0, 0, 0];
  const rows = entries.map(({ event, ts, ...fields }) => {
    const first = total + 1;
    total += 'lines' in fields ? fields.lines.length : 1;
    const stepId = 'step_id' in fields ? fields.step_id : null;
    const body = stringifyJson(fields);
    if ('lines' in fields) [lines, bytes] = [lines + fields.lines.length, bytes + Buffer.byteLength(body)];
    return { first, last: total, kind: event, step_id: stepId, body, ts };
  });
  // Each body travels as a string, since Postgres will store a \u0000 in JSON but not take one apart.
  const {
    rows: [log],
  } = await sql<{ head: LogHead }>`
    with log as (
      update playbook_event_logs set last_event_id = last_event_id + ${total}, executions = executions + ${begun},
        output_lines = output_lines + ${lines}, output_bytes = output_bytes + ${bytes}
      where id = ${logId}
      returning id, ${LOG_HEAD} as head, last_event_id - ${total} as base, ${hint('events', logId)}
    ), events as (
      insert into playbook_run_events (log_id, first_id, last_id, lineage, kind, step_id, body, bytes, ts)
      select log.id, base + e.first, base + e.last, ${lineage.length > 1 ? lineage : null},
        e.kind, e.step_id, e.body::json, octet_length(e.body), e.ts
      from log, json_to_recordset(${JSON.stringify(rows)})
        as e(first int, last int, kind text, step_id text, body text, ts timestamptz)
    )
    select head from log`.execute(db);
  return log?.head;
}

/** An event as its own run's stream shows it, and where that run stands in the tree. */
export interface LoggedEvent {
  readonly lineage: Lineage;
  readonly event: RunEvent;
}

/** The next events after `after`: at least one if there are any, and no more than a small page. */
export async function readEventsAfter(db: Db, logId: string, after: number): Promise<LoggedEvent[]> {
  const ahead = db
    .selectFrom('playbook_run_events')
    .select(['first_id', 'last_id', 'lineage', 'kind', 'body', 'bytes', 'ts'])
    .where('log_id', '=', logId)
    .where('last_id', '>', after)
    .orderBy('last_id')
    .limit(ROWS_PER_READ);
  const measured = db
    .selectFrom(ahead.as('ahead'))
    .selectAll()
    .select(sql<number>`sum(bytes) over (order by last_id) - bytes`.as('bytes_before'));
  const rows = await db
    .selectFrom(measured.as('measured'))
    .select(['first_id', 'lineage', 'kind', 'body', 'ts'])
    .where('bytes_before', '<', BYTES_PER_READ)
    .orderBy('last_id')
    .execute();

  return rows.flatMap(({ first_id, kind, body: { lines, ...fields }, ts, ...row }) => {
    const lineage = row.lineage ?? [logId];
    const event = {
      id: first_id,
      event: kind,
      v: 1,
      run_id: runIdOf(lineage),
      ts: ts.toISOString(),
      ...fields,
    };
    if (!Array.isArray(lines)) return [{ lineage, event: event as RunEvent }];
    return lines
      .map((line: string, index) => ({
        lineage,
        event: { ...event, id: first_id + index, line } as RunEvent,
      }))
      .slice(Math.max(0, after + 1 - first_id));
  });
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

export function readStretch(db: Db, runId: string): Promise<Stretch | undefined> {
  return db
    .selectFrom('playbook_runs as run')
    .innerJoin('playbook_event_logs as log', 'log.id', 'run.root_run_id')
    .select([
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
    .where('run.id', '=', runId)
    .executeTakeFirst();
}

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
