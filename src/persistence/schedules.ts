import { sql } from 'kysely';
import type { Db } from './database.js';

/** Undefined for a schedule that no server has seen. */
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
