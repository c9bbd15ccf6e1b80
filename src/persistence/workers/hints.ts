import { sql, type RawBuilder } from 'kysely';
import type { Db } from '../database.js';
import { grouped } from '../grouped.js';

export const HINT_CHANNEL = 'playbook_hints';

/** Each hint names a run: its log has grown, its owner has mail, or it needs a worker at its home. */
export type HintKind = 'events' | 'mail' | 'due';

/** Sent when the transaction commits. Whoever relies on a hint also polls, so a lost one only delays. */
export function hint(kind: HintKind, runId: string): RawBuilder<unknown> {
  return sql`pg_notify(${HINT_CHANNEL}, ${`${kind} ${runId}`})`;
}

export async function sendHint(db: Db, kind: HintKind, runId: string): Promise<void> {
  await sql`select ${hint(kind, runId)}`.execute(db);
}

const hintInGroup = grouped<string, void>({ size: Infinity, lanes: 1, pauseMs: 25 }, async (db, logIds) => {
  const payloads = Array.from(new Set(logIds), (id) => `events ${id}`);
  await sql`select count(pg_notify(${HINT_CHANNEL}, payload)) from unnest(${payloads}::text[]) as payload`.execute(
    db,
  );
  return [];
});

/**
 * Tells viewers of a commit that has landed: at once after a quiet spell, and otherwise 40 times a second. A NOTIFY in
 * each commit would make commits take turns, and have every viewer read once for each.
 */
export function hintGrowth(db: Db, logId: string): void {
  hintInGroup(db, logId).catch(() => undefined);
}
