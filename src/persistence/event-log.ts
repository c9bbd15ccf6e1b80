import { sql } from 'kysely';
import type { EventBody, OutputStream, RunEvent } from '../protocol/events.js';
import { stringifyJson } from '../protocol/json.js';
import type { Db } from './database.js';
import { hint } from './hints.js';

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

/** Gives the entries the next ids of the run's log, which stays locked until the transaction ends. */
export async function appendEvents(db: Db, runId: string, entries: readonly LogEntry[]): Promise<void> {
  if (entries.length === 0) return;
  let total = 0;
  const rows = entries.map(({ event, ts, ...fields }) => {
    const first = total + 1;
    total += 'lines' in fields ? fields.lines.length : 1;
    const stepId = 'step_id' in fields ? fields.step_id : null;
    return { first, last: total, kind: event, step_id: stepId, body: stringifyJson(fields), ts };
  });
  // Each body travels as a string, since Postgres will store a \u0000 in JSON but not take one apart.
  await sql`
    with log as (
      update playbook_event_logs set last_event_id = last_event_id + ${total}
      where id = ${runId}
      returning id, last_event_id - ${total} as base, ${hint('events', runId)}
    )
    insert into playbook_run_events (log_id, first_id, last_id, run_id, kind, step_id, body, bytes, ts)
    select log.id, base + e.first, base + e.last, ${runId}, e.kind, e.step_id, e.body::json, octet_length(e.body), e.ts
    from log, json_to_recordset(${JSON.stringify(rows)})
      as e(first int, last int, kind text, step_id text, body text, ts timestamptz)`.execute(db);
}

/** The next events after `after`: at least one if there are any, and no more than a small page. */
export async function readEventsAfter(db: Db, logId: string, after: number): Promise<RunEvent[]> {
  const ahead = db
    .selectFrom('playbook_run_events')
    .select(['first_id', 'last_id', 'run_id', 'kind', 'body', 'bytes', 'ts'])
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
    .select(['first_id', 'run_id', 'kind', 'body', 'ts'])
    .where('bytes_before', '<', BYTES_PER_READ)
    .orderBy('last_id')
    .execute();

  return rows.flatMap(({ first_id, run_id, kind, body, ts }) => {
    const { lines, ...fields } = body;
    const event = { id: first_id, event: kind, v: 1, run_id, ts: ts.toISOString(), ...fields };
    if (!Array.isArray(lines)) return [event as RunEvent];
    const events = lines.map((line: string, index) => ({ ...event, id: first_id + index, line }) as RunEvent);
    return events.slice(Math.max(0, after + 1 - first_id));
  });
}

export interface LogHead {
  readonly id: string;
  readonly lastEventId: number;
  readonly ended: boolean;
}

export async function readLogHeads(db: Db, runIds: readonly string[]): Promise<LogHead[]> {
  return db
    .selectFrom('playbook_event_logs as log')
    .innerJoin('playbook_runs as run', 'run.id', 'log.id')
    .select(['log.id', 'last_event_id as lastEventId', sql<boolean>`run.finished_at is not null`.as('ended')])
    .where('log.id', '=', sql<string>`any(${runIds})`)
    .execute();
}
