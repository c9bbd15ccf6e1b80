import { sql } from 'kysely';
import { stringifyJson } from '../protocol/json.js';
import { dateOrNull, jsonOrNull, NOW, type Db } from './database.js';
import { appendEvents, type LogEntry, type LogHead } from './event-log.js';
import { deleteLetters, readInbox, type Letter } from './inbox.js';
import type { Lineage } from './lineage.js';
import { LOCKED_COLUMNS, type LockedRun } from './locked-run.js';
import { closePromptIfOpen } from './prompts.js';
import { enqueueNotice, type Notice } from './queue.js';
import type { Vault } from './vault/vault.js';
import { callForWorker } from './wake-run.js';
import { lockAddressees, writeChanges, type StorableChanges } from './write-changes.js';

/** A worker's hold on a run. It is good until the run's epoch is raised. */
export interface Ownership {
  readonly runId: string;
  readonly lineage: Lineage;
  readonly epoch: number;
  /** How long the run had been due when it was claimed. */
  readonly waitedSeconds?: number;
}

/** Where runs are kept. */
export interface Store {
  readonly db: Db;
  readonly vault: Vault;
}

/** What a run's owner writes: a step's output, or a decision. */
export type Write =
  | { readonly output: readonly LogEntry[] }
  | {
      readonly changes: StorableChanges;
      readonly notices?: readonly Notice[];
      /** The mail that the decision acted on. */
      readonly consumed: readonly number[];
      /** Gives the run up until then, unless more mail has come. */
      readonly park: { readonly wakeAt: number | null } | null;
    };

export interface Receipt {
  /** False once the run has parked or ended, or another worker has taken it. */
  readonly owned: boolean;
  readonly inbox: readonly Letter[];
  /** False if the write was fenced out. */
  readonly landed: boolean;
  /** The counts of the run's whole tree, if this commit found them out. */
  readonly log?: LogHead | undefined;
}

/** Applies the write in one transaction. Sent again under the same id, it is not applied twice. */
export function commitIfOwned(
  { db, vault }: Store,
  owner: Ownership,
  id: string,
  write: Write,
): Promise<Receipt> {
  const { runId, lineage } = owner;
  return db.transaction().execute(async (transaction) => {
    if ('output' in write) {
      if (!(await updateIfOwnedAndNew(transaction, owner, id, undefined)))
        return receiptOfLanded(transaction, owner, id);
      return {
        owned: true,
        landed: true,
        inbox: [],
        log: await appendEvents(transaction, lineage, write.output),
      };
    }
    const addressees = await lockAddressees(transaction, lineage, write.changes);
    const run = await updateIfOwnedAndNew(transaction, owner, id, write.changes);
    if (!run) return receiptOfLanded(transaction, owner, id);
    await deleteLetters(transaction, runId, write.consumed);
    const head = await writeChanges({ db: transaction, vault }, { run, addressees }, write.changes);
    for (const notice of write.notices ?? []) await enqueueNotice(transaction, notice);
    const inbox = await readInbox(transaction, runId);
    if (write.changes.ending) {
      await deleteLetters(
        transaction,
        runId,
        inbox.map((letter) => letter.id),
      );
      await closePromptIfOpen(transaction, runId, 'withdrawn');
      await releaseIfOwned(transaction, owner, { final_event_id: head?.lastEventId });
    } else if (write.park && inbox.length === 0) {
      await releaseIfOwned(transaction, owner, { wake_at: dateOrNull(write.park.wakeAt) });
    } else return { owned: true, landed: true, inbox, log: head };
    return { owned: false, landed: true, inbox: [] };
  });
}

export async function releaseIfOwned(
  db: Db,
  { runId, epoch }: Ownership,
  leaving: { readonly wake_at?: Date | null; readonly final_event_id?: number },
): Promise<void> {
  const run = await db
    .updateTable('playbook_runs')
    .set({ ...leaving, worker_id: null, epoch: sql`epoch + 1` })
    .where('id', '=', runId)
    .where('epoch', '=', epoch)
    .returning(['id', 'home_host', 'is_named'])
    .executeTakeFirst();
  if (run && leaving.wake_at) await callForWorker(db, run, leaving.wake_at);
}

function updateIfOwnedAndNew(
  db: Db,
  { runId, epoch }: Ownership,
  commitId: string,
  changes: StorableChanges | undefined,
): Promise<LockedRun | undefined> {
  const ending = changes?.ending;
  const started = changes?.events.some(({ event }) => event === 'run_started');
  return db
    .updateTable('playbook_runs')
    .set({
      commit_id: commitId,
      ...(changes && {
        state: changes.state,
        snapshot: jsonOrNull(changes.snapshot),
        result_bytes: changes.resultBytes,
        updated_at: NOW,
      }),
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
    .returning(LOCKED_COLUMNS)
    .executeTakeFirst();
}

/** The write was fenced out, or it landed before and only its acknowledgement was lost. */
async function receiptOfLanded(db: Db, { runId, epoch }: Ownership, commitId: string): Promise<Receipt> {
  const run = await db
    .selectFrom('playbook_runs')
    .select(['epoch', 'commit_id'])
    .where('id', '=', runId)
    .executeTakeFirst();
  const owned = run?.epoch === epoch;
  return { owned, landed: run?.commit_id === commitId, inbox: owned ? await readInbox(db, runId) : [] };
}
