import { sql } from 'kysely';
import { ApiError } from '../../protocol/errors.js';
import type { JsonObject } from '../../protocol/json.js';
import type { RunState } from '../../protocol/states.js';
import type { Readership } from '../../spec/readership.js';
import type { RunSignature } from '../../spec/signing/signature-gate.js';
import { appendAudit, type NewAuditEntry } from '../access/audit.js';
import { nameInRecordOf } from '../access/readerships.js';
import { holdArtifacts, type Holding } from '../artifacts/run-artifacts.js';
import { isOutage } from '../connection/faults.js';
import type { Db } from '../database.js';
import { grouped } from '../grouped.js';
import { inTransaction } from '../transaction.js';
import type { Vault } from '../vault/vault.js';
import type { Home } from '../workers/placement.js';
import { auditEntryOfOverride, insertOverride, type FreezeOverride } from './freezes.js';
import { insertRuns, type NewRun, type Origin } from './insert-run.js';
import { insertInventories, type Inventory } from './inventories.js';
import { readLatestRerun } from './load-run.js';
import { insertSignatures } from './signatures.js';

/** How to tell that a start repeats an earlier one. */
export interface Idempotency {
  /** A hash of everything that identifies the start, except secrets. */
  readonly hash: string;
  /** True for a trigger, whose cause never starts a second run. A caller's key expires after five minutes. */
  readonly isPermanent: boolean;
  /** Chooses among the runs with that hash, where they may differ in their secrets. */
  readonly choose?: ((db: Db, runs: readonly RepeatedRun[]) => Promise<RepeatedRun | undefined>) | undefined;
}

export interface CreatedRun {
  readonly id: string;
  readonly state: RunState;
  readonly startAt: Date | null;
}

export interface RepeatedRun extends CreatedRun {
  readonly inputs: JsonObject;
}

export interface NewRootRun extends NewRun {
  readonly actor: string;
  /** The person who started the run or sent its alert, if they came from the OpenID Connect provider. */
  readonly initiatorId?: string | undefined;
  readonly readership: Readership;
  readonly idempotency: Idempotency | undefined;
  readonly home: Home | undefined;
  readonly isNamed: boolean;
  readonly usesSecrets: boolean;
  readonly traceparent: string | undefined;
  readonly inventory: Inventory;
  readonly signatures?: readonly RunSignature[];
  /** The files in its inputs, and in the results that it keeps. */
  readonly artifacts: readonly Holding[];
  /** For a rerun of an unsuccessful run: that run's latest rerun when this one was planned, or null if it had none. */
  readonly followsRerun?: string | null | undefined;
  /** Called in the transaction that stores the run, unless it is a repeat. It throws to refuse the start. */
  readonly admit?: ((transaction: Db) => Promise<void>) | undefined;
  readonly freezeOverride?: FreezeOverride | undefined;
}

interface PendingStart {
  readonly vault: Vault;
  readonly run: NewRootRun;
}

/** Every start locks the audit chain, so a second lane would only wait. */
const createInGroup = grouped<PendingStart, void>({ size: 50, lanes: 1 }, async (db, starts) => {
  const { vault } = starts[0] as PendingStart;
  const runs = starts.map(({ run }) => run);
  await db.transaction().execute((transaction) => createRuns(transaction, vault, runs));
  return [];
});

/** Writes the run and its queue job together. Returns the earlier run instead if this one repeats it. */
export async function createRunUnlessRepeat(db: Db, vault: Vault, run: NewRootRun): Promise<CreatedRun> {
  const { id, idempotency, kept, sealed } = run;
  const pending = { id, state: 'pending', startAt: run.startAt ?? null } as const;
  // Only simple starts are grouped: a rerun's kept steps may be large, and sealing fails on a wrong key.
  if (!idempotency && !run.admit && !kept && sealed.length === 0 && run.artifacts.length === 0) {
    try {
      await createInGroup(db, { vault, run });
      return pending;
    } catch (error) {
      // The whole group was rolled back, perhaps because of another run, so try this run alone.
      if (isOutage(error)) throw error;
    }
  }
  return inTransaction(db, async (transaction) => {
    const earlier = idempotency && (await findRepeated(transaction, idempotency));
    if (earlier) return earlier;
    await run.admit?.(transaction);
    if (run.rerunOf && run.followsRerun !== undefined)
      await refuseIfContinuedMeanwhile(transaction, run.rerunOf, run.followsRerun);
    await createRuns(transaction, vault, [run]);
    return pending;
  });
}

async function createRuns(db: Db, vault: Vault, runs: readonly NewRootRun[]): Promise<void> {
  await insertInventories(
    db,
    runs.map((run) => run.inventory),
  );
  await insertRuns(
    db,
    vault,
    runs.map((run) => ({ run, origin: originOf(run) })),
  );
  for (const { id, artifacts } of runs) await holdArtifacts(db, { runId: id, stepId: null }, artifacts);
  await insertSignatures(db, runs);
  for (const { id, freezeOverride } of runs) if (freezeOverride) await insertOverride(db, id, freezeOverride);
  const overrides = runs.flatMap(({ id, actor, freezeOverride }) =>
    freezeOverride ? auditEntryOfOverride(actor, id, freezeOverride) : [],
  );
  await appendAudit(db, ...runs.map(auditEntryOf), ...overrides);
}

/** Of two reruns that are asked for at the same moment, the second finds the first here. */
async function refuseIfContinuedMeanwhile(db: Db, runId: string, known: string | null): Promise<void> {
  await sql`select pg_advisory_xact_lock(hashtextextended(${`rerun ${runId}`}, 0))`.execute(db);
  const latest = await readLatestRerun(db, runId);
  if (!latest || latest.id === known) return;
  const name = await nameInRecordOf(db, runId, latest.id);
  throw new ApiError('already_continued', `Run ${name} has just been started to continue that run.`);
}

function originOf(run: NewRootRun): Origin {
  const { actor, idempotency, home, usesSecrets, isNamed, traceparent, inventory } = run;
  return {
    inventory: inventory.hash,
    actor,
    initiatorId: run.initiatorId,
    idempotencyHash: idempotency?.hash,
    lineage: [],
    run_groups: [],
    readership: run.readership,
    uses_secrets: usesSecrets,
    home_host: home?.host ?? null,
    home_dir: home?.dir ?? null,
    home_config: home?.config ?? null,
    is_named: isNamed,
    traceparent: traceparent ?? null,
  };
}

function auditEntryOf({
  id,
  actor,
  playbook,
  rerunOf,
  trigger,
  inventory,
  startAt,
  signatures,
}: NewRootRun): NewAuditEntry {
  const signer = signatures?.find(({ covers }) => covers.includes(playbook.version))?.signer;
  const detail = {
    playbook: playbook.ref,
    version: playbook.version,
    ...(signer && { signer: signer.principal, signer_key: signer.key }),
    ...(rerunOf && { rerun_of: rerunOf }),
    ...(inventory.limit_pattern !== null && { limit: inventory.limit_pattern }),
    ...(startAt && { start_at: startAt.toISOString() }),
    ...(trigger && { cause: trigger.cause }),
    ...(trigger?.sender && { sender: trigger.sender }),
  };
  return { actor, action: 'run.started', run_id: id, detail };
}

export async function findRepeated(
  db: Db,
  { hash, isPermanent, choose }: Idempotency,
): Promise<RepeatedRun | undefined> {
  // A unique index cannot express the five minutes, so simultaneous repeats take turns on a lock.
  await sql`select pg_advisory_xact_lock(hashtextextended(${hash}, 0))`.execute(db);
  const runs = await db
    .selectFrom('playbook_runs')
    .select(['id', 'state', 'start_at as startAt', 'initial_inputs as inputs'])
    .where('idempotency_hash', '=', hash)
    .where(sql<boolean>`(${isPermanent} or created_at > now() - interval '5 minutes')`)
    .execute();
  return choose && runs.length > 0 ? choose(db, runs) : runs[0];
}
