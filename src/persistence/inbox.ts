import { sql } from 'kysely';
import type { Mail } from '../machines/decision.js';
import { stringifyJson } from '../protocol/json.js';
import type { RunState } from '../protocol/states.js';
import { NOW, type Db } from './database.js';
import { sendHint } from './hints.js';
import { callForWorker } from './wake-run.js';

export interface Letter {
  readonly id: number;
  readonly mail: Mail;
}

export interface LockedRun {
  readonly id: string;
  readonly state: RunState;
  readonly actor: string;
  readonly run_groups: readonly string[];
  readonly worker_id: string | null;
  readonly home_host: string | null;
}

/** Runs `act` in a transaction that holds the run's row lock, as every commit does. `run` is absent if unknown. */
export function withLockedRun<Result>(
  db: Db,
  runId: string,
  act: (transaction: Db, run: LockedRun | undefined) => Promise<Result>,
): Promise<Result> {
  return db.transaction().execute(async (transaction) => {
    const run = await transaction
      .selectFrom('playbook_runs')
      .select(['id', 'state', 'actor', 'run_groups', 'worker_id', 'home_host'])
      .where('id', '=', runId)
      .forNoKeyUpdate()
      .executeTakeFirst();
    return act(transaction, run);
  });
}

/** Leaves mail, and tells the run's owner or calls for one. The lock keeps the owner from parking in between. */
export async function postMail(db: Db, run: LockedRun, mail: Mail): Promise<void> {
  await insertMail(db, run.id, mail);
  if (run.worker_id !== null) return sendHint(db, 'mail', run.id);
  await db
    .updateTable('playbook_runs')
    .set({ wake_at: sql`least(wake_at, ${NOW})` })
    .where('id', '=', run.id)
    .execute();
  await callForWorker(db, run);
}

export async function insertMail(db: Db, runId: string, mail: Mail): Promise<void> {
  await db
    .insertInto('playbook_run_inbox')
    .values({ run_id: runId, kind: mail.type, mail: stringifyJson(mail) })
    .execute();
}

export function readInbox(db: Db, runId: string): Promise<Letter[]> {
  return db
    .selectFrom('playbook_run_inbox')
    .select(['id', 'mail'])
    .where('run_id', '=', runId)
    .orderBy('id')
    .execute();
}

export async function deleteLetters(db: Db, runId: string, ids: readonly number[]): Promise<void> {
  if (ids.length === 0) return;
  await db.deleteFrom('playbook_run_inbox').where('run_id', '=', runId).where('id', 'in', ids).execute();
}
