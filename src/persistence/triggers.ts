import { sql } from 'kysely';
import type { Refusal, RefusalPage } from '../protocol/api.js';
import { stringifyJson } from '../protocol/json.js';
import { hashOf } from '../security/credentials.js';
import type { Readership } from '../spec/readership.js';
import { isOnPageOfAny, readershipId, readershipsInsert } from './access/readerships.js';
import { cursorAfter, inFuture, NOW, type Db } from './database.js';
import { inTransaction } from './transaction.js';
import { enqueueNotice, type Notice } from './workers/queue.js';

const ROWS_PER_BATCH = 2_000;

export interface NewRefusal extends Omit<Refusal, 'refused_at'> {
  /** Groups the refusals of one trigger that have the same error code. */
  readonly series: string;
  readonly readership: Readership;
  readonly keepMs: number;
  /** Queued unless the series has been notified within the hour. */
  readonly notices: readonly Notice[];
}

/** False if this cause is in the series already. */
export function insertRefusalUnlessRepeat(db: Db, refusal: NewRefusal): Promise<boolean> {
  const { series, playbook, trigger, error, keepMs, notices } = refusal;
  return inTransaction(db, async (transaction) => {
    // Without this lock, two replicas could each decide that the series is due a notification.
    await sql`select pg_advisory_xact_lock(hashtextextended(${`refusal ${series}`}, 0))`.execute(transaction);
    await readershipsInsert([refusal.readership]).execute(transaction);
    const inserted = await transaction
      .insertInto('playbook_trigger_refusals')
      .values({
        series,
        cause_hash: hashOf(trigger.cause),
        playbook,
        readership: readershipId(refusal.readership),
        trigger: stringifyJson(trigger),
        error: stringifyJson(error),
        is_notified: sql`${notices.length > 0} and not exists (select from playbook_trigger_refusals
          where series = ${series} and is_notified and refused_at > now() - interval '1 hour')`,
        expires_at: inFuture(keepMs),
      })
      .onConflict((conflict) => conflict.doNothing())
      .returning('is_notified')
      .executeTakeFirst();
    if (inserted?.is_notified) for (const notice of notices) await enqueueNotice(transaction, notice);
    return inserted !== undefined;
  });
}

interface RefusalFilter {
  readonly playbook: string | undefined;
  /** Only the refusals that have one of these readerships. */
  readonly readerships: readonly string[] | undefined;
  readonly before: number | undefined;
  readonly limit: number;
}

export async function readRefusalPage(
  db: Db,
  { playbook, readerships, before, limit }: RefusalFilter,
): Promise<RefusalPage> {
  let query = db
    .selectFrom('playbook_trigger_refusals')
    .select('seq')
    .orderBy('seq', 'desc')
    .limit(limit + 1);
  const unfiltered = query;
  if (playbook !== undefined) query = query.where('playbook', '=', playbook);
  if (readerships) query = unfiltered.where(isOnPageOfAny(readerships, query, { before, limit: limit + 1 }));
  if (before !== undefined) query = query.where('seq', '<', before);
  const rows = await query.select(['playbook', 'trigger', 'error', 'refused_at']).execute();
  return {
    refusals: rows
      .slice(0, limit)
      .map(({ seq: _seq, ...row }) => ({ ...row, refused_at: row.refused_at.toISOString() })),
    next_cursor: cursorAfter(rows, limit),
  };
}

/** Deletes one batch, and returns how many that was. */
export async function expireRefusalsOnce(db: Db): Promise<number> {
  const expired = db
    .selectFrom('playbook_trigger_refusals')
    .select('seq')
    .where('expires_at', '<', NOW)
    .limit(ROWS_PER_BATCH)
    .forUpdate()
    .skipLocked();
  const { numDeletedRows } = await db
    .deleteFrom('playbook_trigger_refusals')
    .where(sql<boolean>`seq = any(array${expired})`)
    .executeTakeFirstOrThrow();
  return Number(numDeletedRows);
}

/** The time up to which a schedule's ticks have been handled. Undefined if no server has seen the schedule. */
export async function readScheduleMark(db: Db, key: string): Promise<number | undefined> {
  const row = await db
    .selectFrom('playbook_schedules')
    .select('reached_at')
    .where('key', '=', key)
    .executeTakeFirst();
  return row?.reached_at.getTime();
}

export async function advanceScheduleMark(db: Db, key: string, to: number): Promise<void> {
  await db
    .insertInto('playbook_schedules')
    .values({ key, reached_at: new Date(to) })
    .onConflict((conflict) =>
      conflict
        .column('key')
        .doUpdateSet({ reached_at: sql`greatest(playbook_schedules.reached_at, excluded.reached_at)` }),
    )
    .execute();
}
