import { sql } from 'kysely';
import type { Changes } from '../machines/decision.js';
import { attemptOf } from '../machines/effects.js';
import { stringifyJson } from '../protocol/json.js';
import { dateOrNull, jsonOrNull, NOW, type Db } from './database.js';
import { appendEvents, type LogEntry } from './event-log.js';
import { deleteLetters, insertMail, readInbox, type Letter } from './inbox.js';
import { closePromptIfOpen, openPrompt } from './prompts.js';
import { writeSteps } from './steps.js';
import { callForWorker } from './wake-run.js';

/** A worker's hold on a run. It is good until the run's epoch is raised. */
export interface Ownership {
  readonly runId: string;
  readonly epoch: number;
}

/** What a run's owner writes: a step's output, or a decision. */
export type Write =
  | { readonly output: readonly LogEntry[] }
  | {
      readonly changes: Changes;
      /** The mail that the decision acted on. */
      readonly consumed: readonly number[];
      /** Gives the run up until then, unless more mail has come. */
      readonly park: { readonly wakeAt: number | null } | null;
    };

export interface Receipt {
  /** False once the run has parked or ended, or another worker has taken it. */
  readonly owned: boolean;
  readonly inbox: readonly Letter[];
}

const NOT_OWNED: Receipt = { owned: false, inbox: [] };

/** Applies the write in one transaction. Sent again under the same id, it is not applied twice. */
export function commitIfOwned(db: Db, owner: Ownership, id: string, write: Write): Promise<Receipt> {
  const { runId } = owner;
  return db.transaction().execute(async (transaction) => {
    const run = await lockIfOwnedAndNew(
      transaction,
      owner,
      id,
      'changes' in write ? write.changes : undefined,
    );
    if (!run) return receiptOfLanded(transaction, owner);
    if ('output' in write) {
      await appendEvents(transaction, runId, write.output);
      return { owned: true, inbox: [] };
    }
    await deleteLetters(transaction, runId, write.consumed);
    await writeChanges(transaction, runId, write.changes);
    const inbox = await readInbox(transaction, runId);
    if (write.changes.ending) {
      await deleteLetters(
        transaction,
        runId,
        inbox.map((letter) => letter.id),
      );
      await closePromptIfOpen(transaction, runId, 'withdrawn');
    } else if (!write.park || inbox.length > 0) return { owned: true, inbox };
    await release(transaction, run, dateOrNull(write.park?.wakeAt ?? null));
    return NOT_OWNED;
  });
}

async function lockIfOwnedAndNew(
  db: Db,
  { runId, epoch }: Ownership,
  commitId: string,
  changes: Changes | undefined,
): Promise<{ id: string; home_host: string | null } | undefined> {
  const ending = changes?.ending;
  const started = changes?.events.some(({ event }) => event === 'run_started');
  return db
    .updateTable('playbook_runs')
    .set({
      commit_id: commitId,
      ...(changes && { state: changes.state, snapshot: jsonOrNull(changes.snapshot), updated_at: NOW }),
      ...(changes && started && { started_at: new Date(changes.now) }),
      ...(ending && {
        outputs: stringifyJson(ending.outputs),
        error: jsonOrNull(ending.error),
        report: jsonOrNull(ending.report),
        finished_at: new Date(changes.now),
      }),
    })
    .where('id', '=', runId)
    .where('epoch', '=', epoch)
    .where('commit_id', 'is distinct from', commitId)
    .returning(['id', 'home_host'])
    .executeTakeFirst();
}

/** The write was fenced out, or it landed before and only its acknowledgement was lost. */
async function receiptOfLanded(db: Db, { runId, epoch }: Ownership): Promise<Receipt> {
  const run = await db.selectFrom('playbook_runs').select('epoch').where('id', '=', runId).executeTakeFirst();
  return run?.epoch === epoch ? { owned: true, inbox: await readInbox(db, runId) } : NOT_OWNED;
}

async function writeChanges(db: Db, runId: string, changes: Changes): Promise<void> {
  await writeSteps(db, runId, changes.steps);
  for (const prompt of changes.openPrompts) await openPrompt(db, runId, prompt);
  for (const attempt of changes.withdrawPrompts) await closePromptIfOpen(db, runId, 'withdrawn', attempt);
  for (const attempt of changes.expirePrompts) {
    const expired = await closePromptIfOpen(db, runId, 'expired', attempt);
    if (expired) await insertMail(db, runId, { type: 'expired', ...attemptOf(attempt) });
  }
  const ts = new Date(changes.now).toISOString();
  await appendEvents(
    db,
    runId,
    changes.events.map((event) => ({ ...event, ts })),
  );
}

async function release(
  db: Db,
  run: { id: string; home_host: string | null },
  wakeAt: Date | null,
): Promise<void> {
  await db
    .updateTable('playbook_runs')
    .set({ worker_id: null, epoch: sql`epoch + 1`, wake_at: wakeAt })
    .where('id', '=', run.id)
    .execute();
  if (wakeAt) await callForWorker(db, run, wakeAt);
}
