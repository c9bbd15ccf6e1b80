import { sql } from 'kysely';
import { SNAPSHOT_FORMAT, type Caller } from '../../machines/decision.js';
import type { KeptStep } from '../../machines/rerun/kept-steps.js';
import type { Firing } from '../../protocol/api.js';
import type { PinnedEnvironment } from '../../protocol/environment.js';
import { stringifyJson, type Json, type JsonObject } from '../../protocol/json.js';
import { approximateSize } from '../../protocol/large-json.js';
import { allSteps, type Playbook } from '../../spec/playbook.js';
import type { Readership } from '../../spec/readership.js';
import { readershipId, readershipsInsert } from '../access/readerships.js';
import { anyOf, jsonOrNull, type Db } from '../database.js';
import type { Vault } from '../vault/vault.js';
import { callForWorker } from '../workers/queue.js';
import { rootOf } from './lineage.js';
import type { LockedRun } from './locked-run.js';
import { searchTextOf, wordsColumn } from './search.js';

/** A value that is stored only under the vault's key. */
export interface SealedEntry {
  readonly slot: string;
  readonly value: Json;
}

export interface NewRun {
  readonly id: string;
  readonly playbook: Playbook;
  /** The inputs with secrets masked. The real values are in `sealed`. */
  readonly inputs: JsonObject;
  readonly sealed: readonly SealedEntry[];
  readonly isGuided?: boolean | undefined;
  /** For a root run that starts paused: who asked for that. */
  readonly pausedBy?: string | undefined;
  /** No worker takes the run before this time, except to cancel it. */
  readonly startAt?: Date | undefined;
  readonly rerunOf?: string;
  readonly environment?: PinnedEnvironment | undefined;
  readonly trigger?: Firing | undefined;
  /** The steps that a rerun keeps. If the earlier run had secrets, they are in `sealed` instead. */
  readonly kept?: readonly KeptStep[] | undefined;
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
  | 'inventory'
> & {
  readonly caller?: Caller;
  readonly idempotencyHash?: string;
  readonly initiatorId?: string | undefined;
  /** Only a root run has one of its own. A tree shares one event log, so its sub-runs get the same. */
  readonly readership?: Readership;
};

interface Insertion {
  readonly run: NewRun;
  readonly origin: Origin;
}

/** Inserts pending runs with their playbook sources and sealed values, and calls for a worker. */
export async function insertRuns(db: Db, vault: Vault, insertions: readonly Insertion[]): Promise<void> {
  await insertSources(
    db,
    insertions.map(({ run }) => run.playbook),
  );
  const readerships = insertions.flatMap(({ origin }) => origin.readership ?? []);
  // JSON columns are nested as strings, since Postgres can store a \u0000 in JSON but fails when it parses one.
  await sql`
    with readerships as (${readershipsInsert(readerships)}),
    runs as (
      insert into playbook_runs (readership,
        id, playbook_kind, playbook_id, playbook_version, parent_run_id, caller, root_run_id,
        lineage, actor, run_groups, uses_secrets, step_types, idempotency_hash, home_host, home_dir, home_config,
        is_named, traceparent, inventory, initial_inputs, rerun_of, trigger, kept, environment, snapshot_format,
        kept_bytes, is_guided, start_at, initiator_id, named_path, events_after, wake_at)
      select coalesce(readership, (select readership from playbook_runs as root where root.id = given.root_run_id)),
        id, playbook_kind, playbook_id, playbook_version, parent_run_id, (caller #>> '{}')::json, root_run_id,
        lineage, actor, (run_groups #>> '{}')::json, uses_secrets, step_types, idempotency_hash, home_host, home_dir,
        home_config, is_named, traceparent, inventory, (initial_inputs #>> '{}')::json, rerun_of,
        (trigger #>> '{}')::json, (kept #>> '{}')::json, environment, snapshot_format, kept_bytes, is_guided, start_at,
        initiator_id, named_path, coalesce((select last_event_id from playbook_run_heads as log where log.id = root_run_id), 0),
        coalesce(start_at, now())
      from json_populate_recordset(null::playbook_runs, ${JSON.stringify(insertions.map(columnsOf))}) as given
      returning id, seq
    ), words as (
      insert into playbook_run_words (seq, words)
      select seq, ${wordsColumn(sql`id`, sql`text`)}
      from runs join json_to_recordset(${JSON.stringify(insertions.map(searchRowOf))}) as given(id uuid, text text) using (id)
    )
    insert into playbook_run_heads (id) select id from runs`.execute(db);
  for (const { run, origin } of insertions) {
    const rootRunId = origin.lineage[0] ?? run.id;
    if (run.pausedBy !== undefined)
      await db
        .updateTable('playbook_run_heads')
        .set({ paused_by: run.pausedBy })
        .where('id', '=', run.id)
        .execute();
    if (run.sealed.length > 0) await vault.writeSealed(db, { runId: run.id, rootRunId }, run.sealed);
    if (run.startAt) await callForWorker(db, [{ id: run.id, ...origin }], run.startAt);
  }
  await callForWorker(
    db,
    insertions.flatMap(({ run, origin }) => (run.startAt ? [] : { id: run.id, ...origin })),
  );
}

/** Checks before inserting, since a source may be a megabyte and is nearly always stored already. */
async function insertSources(db: Db, playbooks: readonly Playbook[]): Promise<void> {
  const missing = new Map(playbooks.map(({ version, source }) => [version, source]));
  const stored = await db
    .selectFrom('playbook_sources')
    .select('version')
    .where('version', '=', anyOf([...missing.keys()], 'text'))
    .execute();
  for (const { version } of stored) missing.delete(version);
  // In order, so that two groups with the same new playbooks cannot deadlock.
  for (const version of [...missing.keys()].sort()) {
    await db
      .insertInto('playbook_sources')
      .values({ version, source: stringifyJson(missing.get(version)) })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
  }
}

function searchRowOf({ run: { id, playbook, inputs }, origin }: Insertion): object {
  return { id, text: searchTextOf([playbook.ref, playbook.title.slice(0, 200), origin.actor], inputs) };
}

function columnsOf({ run, origin }: Insertion): object {
  const { id, playbook } = run;
  const lineage = [...origin.lineage, id];
  return {
    id,
    playbook_kind: playbook.kind,
    playbook_id: playbook.id,
    playbook_version: playbook.version,
    parent_run_id: origin.lineage.at(-1),
    caller: jsonOrNull(origin.caller),
    root_run_id: rootOf(lineage),
    lineage,
    actor: origin.actor.toWellFormed(),
    initiator_id: origin.initiatorId,
    run_groups: stringifyJson([...origin.run_groups, playbook.runGroups]),
    readership: origin.readership && readershipId(origin.readership),
    uses_secrets: origin.uses_secrets,
    step_types: [
      ...new Set((playbook.runtime ? allSteps(playbook.runtime) : []).map((step) => step.type.type)),
    ],
    idempotency_hash: origin.idempotencyHash,
    home_host: origin.home_host,
    home_dir: origin.home_dir,
    home_config: origin.home_config,
    is_named: origin.is_named,
    named_path: origin.is_named ? playbook.path : undefined,
    traceparent: origin.traceparent,
    inventory: origin.inventory,
    initial_inputs: stringifyJson(run.inputs),
    rerun_of: run.rerunOf,
    trigger: jsonOrNull(run.trigger),
    kept: jsonOrNull(run.kept),
    kept_bytes: approximateSize([run.kept, run.sealed]),
    environment: run.environment,
    is_guided: run.isGuided === true,
    start_at: run.startAt,
    snapshot_format: SNAPSHOT_FORMAT,
  };
}
