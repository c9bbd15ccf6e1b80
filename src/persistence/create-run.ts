import { sql } from 'kysely';
import type { RunState } from '../protocol/states.js';
import { appendAudit } from './audit.js';
import type { Db } from './database.js';
import type { Home } from './home.js';
import { insertRun, type NewRun } from './insert-run.js';
import type { Vault } from './vault/vault.js';

export interface NewRootRun extends NewRun {
  readonly actor: string;
  readonly idempotencyHash: string | undefined;
  readonly home: Home | undefined;
  readonly isNamed: boolean;
  readonly usesSecrets: boolean;
  readonly traceparent: string | undefined;
}

/** Writes the run and its queue job together. Returns the earlier run instead if this one repeats it. */
export function createRunUnlessRepeat(
  db: Db,
  vault: Vault,
  run: NewRootRun,
): Promise<{ id: string; state: RunState }> {
  const { actor, idempotencyHash, home } = run;
  return db.transaction().execute(async (transaction) => {
    const earlier =
      idempotencyHash && (await findRepeated(transaction, idempotencyHash, run.trigger !== undefined));
    if (earlier) return earlier;
    await insertRun(transaction, vault, run, {
      actor,
      idempotencyHash,
      lineage: [],
      run_groups: [],
      uses_secrets: run.usesSecrets,
      home_host: home?.host ?? null,
      home_dir: home?.dir ?? null,
      home_config: home?.config ?? null,
      is_named: run.isNamed,
      traceparent: run.traceparent ?? null,
    });
    const { playbook, rerunOf, trigger } = run;
    const detail = {
      playbook: playbook.ref,
      version: playbook.version,
      ...(rerunOf && { rerun_of: rerunOf }),
      ...(trigger && { cause: trigger.cause }),
      ...(trigger?.sender && { sender: trigger.sender }),
    };
    await appendAudit(transaction, { actor, action: 'run.started', run_id: run.id, detail });
    return { id: run.id, state: 'pending' };
  });
}

/** What set a trigger off starts one run for ever. A caller's key holds for five minutes. */
async function findRepeated(
  db: Db,
  hash: string,
  isForEver: boolean,
): Promise<{ id: string; state: RunState } | undefined> {
  // A unique index cannot express the five minutes, so simultaneous repeats take turns on a lock.
  await sql`select pg_advisory_xact_lock(hashtextextended(${hash}, 0))`.execute(db);
  return db
    .selectFrom('playbook_runs')
    .select(['id', 'state'])
    .where('idempotency_hash', '=', hash)
    .where(sql<boolean>`(${isForEver} or created_at > now() - interval '5 minutes')`)
    .executeTakeFirst();
}
