import { sql } from 'kysely';
import { SNAPSHOT_FORMAT } from '../machines/actor-tree.js';
import type { Caller } from '../machines/decision.js';
import type { KeptStep } from '../machines/run-facts.js';
import type { Firing } from '../protocol/api.js';
import { stringifyJson, type Json, type JsonObject } from '../protocol/json.js';
import { allSteps, type Playbook } from '../spec/playbook.js';
import { jsonOrNull, NOW, type Db } from './database.js';
import { rootOf } from './lineage.js';
import type { LockedRun } from './locked-run.js';
import type { Vault } from './vault/vault.js';
import { callForWorker } from './wake-run.js';

/** A value that is stored only under the vault's key. */
export interface SealedEntry {
  readonly slot: string;
  readonly value: Json;
}

export interface NewRun {
  readonly id: string;
  readonly playbook: Playbook;
  /** As they may be shown. Whatever is secret in them is in `sealed`. */
  readonly inputs: JsonObject;
  readonly sealed: readonly SealedEntry[];
  readonly rerunOf?: string;
  readonly trigger?: Firing | undefined;
  /** For a rerun of a run that had no secrets. Otherwise they are in `sealed`. */
  readonly kept?: readonly KeptStep[];
}

/** What a root run is given, and a sub-run takes from its parent. */
export type Origin = Pick<
  LockedRun,
  | 'actor'
  | 'lineage'
  | 'run_groups'
  | 'uses_secrets'
  | 'home_host'
  | 'home_dir'
  | 'home_config'
  | 'is_named'
  | 'traceparent'
> & {
  readonly caller?: Caller;
  readonly idempotencyHash?: string;
};

/** Writes a pending run, with the content that it pins and its call for a worker. */
export async function insertRun(db: Db, vault: Vault, run: NewRun, origin: Origin): Promise<void> {
  const { id, playbook } = run;
  const lineage = [...origin.lineage, id];
  const rootRunId = rootOf(lineage);
  await db
    .insertInto('playbook_sources')
    .values({ version: playbook.version, source: stringifyJson(playbook.source) })
    .onConflict((conflict) => conflict.doNothing())
    .execute();
  await db
    .insertInto('playbook_runs')
    .values({
      id,
      playbook_kind: playbook.kind,
      playbook_id: playbook.id,
      playbook_version: playbook.version,
      parent_run_id: origin.lineage.at(-1),
      caller: jsonOrNull(origin.caller),
      root_run_id: rootRunId,
      lineage,
      actor: origin.actor,
      run_groups: stringifyJson([...origin.run_groups, playbook.runGroups]),
      uses_secrets: origin.uses_secrets,
      step_types: [
        ...new Set((playbook.runtime ? allSteps(playbook.runtime) : []).map((step) => step.type.type)),
      ],
      idempotency_hash: origin.idempotencyHash,
      home_host: origin.home_host,
      home_dir: origin.home_dir,
      home_config: origin.home_config,
      is_named: origin.is_named,
      traceparent: origin.traceparent,
      initial_inputs: stringifyJson(run.inputs),
      rerun_of: run.rerunOf,
      trigger: jsonOrNull(run.trigger),
      kept: jsonOrNull(run.kept),
      snapshot_format: SNAPSHOT_FORMAT,
      events_after: sql`coalesce((select last_event_id from playbook_event_logs where id = ${rootRunId}), 0)`,
      wake_at: NOW,
    })
    .execute();
  if (id === rootRunId) await db.insertInto('playbook_event_logs').values({ id }).execute();
  if (run.sealed.length > 0) await vault.writeSealed(db, { runId: id, rootRunId }, run.sealed);
  await callForWorker(db, { ...origin, id });
}
