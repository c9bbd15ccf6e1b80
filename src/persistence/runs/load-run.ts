import { sql, type RawBuilder } from 'kysely';
import type { RunSnapshot, TreeEvent } from '../../machines/actor-tree.js';
import type { Caller } from '../../machines/decision.js';
import type { KeptStep } from '../../machines/rerun/kept-steps.js';
import type { RunContext } from '../../machines/run-machine.js';
import type { Firing } from '../../protocol/api.js';
import type { PinnedEnvironment } from '../../protocol/environment.js';
import type { Failure } from '../../protocol/errors.js';
import type { UndoReport } from '../../protocol/events.js';
import type { JsonObject } from '../../protocol/json.js';
import { LIMITS } from '../../protocol/limits.js';
import type { RunState } from '../../protocol/states.js';
import type { PlaybookSource } from '../../spec/playbook.js';
import type { RunSignature } from '../../spec/signing/signature-gate.js';
import { anyOf, type Db } from '../database.js';
import { LOG_HEAD, type LogHead } from '../events/event-log.js';
import { grouped } from '../grouped.js';
import { RESTORED_AT } from '../restores.js';
import type { Ownership } from '../workers/ownership.js';
import { HOME_OF_RUN, type Home } from '../workers/placement.js';
import type { InboxRow } from './inbox.js';
import type { Lineage } from './lineage.js';
import { SIGNATURES } from './signatures.js';

export interface LoadedRun {
  readonly id: string;
  readonly version: string;
  readonly actor: string;
  readonly initiatorId: string | null;
  readonly trigger: Firing | null;
  readonly runGroups: readonly (readonly string[])[];
  readonly inputs: JsonObject;
  readonly caller: Caller | null;
  readonly usesSecrets: boolean;
  readonly home: Home | null;
  readonly isNamed: boolean;
  readonly environment: PinnedEnvironment | null;
  readonly isToldToCancel: boolean;
  readonly isGuided: boolean;
  readonly snapshot: RunSnapshot | null;
  readonly resultBytes: number;
  readonly keptBytes: number;
  readonly log: LogHead;
  readonly traceparent: string | null;
  readonly startAt: Date | null;
  readonly startedAt: Date | null;
  readonly kept: readonly KeptStep[] | null;
  readonly inventory: string | null;
  readonly restoredAt: Date | null;
  readonly inbox: readonly InboxRow[];
  readonly signatures: readonly RunSignature[];
}

const INBOX = sql<InboxRow[]>`(
  select coalesce(json_agg(json_build_object('id', id, 'mail', mail) order by id), '[]')
  from playbook_run_inbox where run_id = playbook_runs.id)`;

/** Loads a run for its owner. Other processes change nothing that this reads, except to add mail. */
export const loadRun = grouped<string, LoadedRun>({ size: 25, lanes: 2 }, async (db, runIds) => {
  const runs = await db
    .selectFrom('playbook_runs')
    .innerJoin('playbook_run_heads as head', 'head.id', 'playbook_runs.id')
    .select([
      'head.id',
      'playbook_version as version',
      'actor',
      'initiator_id as initiatorId',
      'initial_inputs as inputs',
      'caller',
      'snapshot',
    ])
    .select(['uses_secrets as usesSecrets', 'is_named as isNamed', HOME_OF_RUN.as('home')])
    .select(['trigger', 'run_groups as runGroups', 'is_guided as isGuided', 'start_at as startAt'])
    .select(['result_bytes as resultBytes', 'kept', 'inventory', 'traceparent', 'started_at as startedAt'])
    .select(
      sql<LogHead>`(select ${sql.raw(LOG_HEAD)} from playbook_run_heads where id = root_run_id)`.as('log'),
    )
    .select([ENVIRONMENT_OF_RUN.as('environment'), 'told_to_cancel as isToldToCancel'])
    .select([INBOX.as('inbox'), RESTORED_AT.as('restoredAt'), 'kept_bytes as keptBytes'])
    .select(SIGNATURES)
    // Both tables are narrowed, or a plan that was made while they were small would read all of one.
    .where('playbook_runs.id', '=', anyOf(runIds, 'uuid'))
    .where('head.id', '=', anyOf(runIds, 'uuid'))
    .execute();
  return runIds.map((runId) => runs.find(({ id }) => id === runId) as LoadedRun);
});

export function loadEnding(
  db: Db,
  runId: string,
): Promise<{ state: RunState; outputs: JsonObject; error: Failure | null }> {
  return db
    .selectFrom('playbook_runs')
    .select(['state', 'outputs', 'error'])
    .where('id', '=', runId)
    .executeTakeFirstOrThrow();
}

export function readStanding(
  db: Db,
  runId: string,
): Promise<{ state: RunState; lineage: Lineage } | undefined> {
  return db
    .selectFrom('playbook_runs')
    .select(['state', 'lineage'])
    .where('id', '=', runId)
    .executeTakeFirst();
}

export async function loadSource(db: Db, version: string): Promise<PlaybookSource> {
  const row = await db
    .selectFrom('playbook_sources')
    .select('source')
    .where('version', '=', version)
    .executeTakeFirstOrThrow();
  return row.source;
}

/** Whether any run has pinned this version. */
export async function hasSource(db: Db, version: string): Promise<boolean> {
  const query = db.selectFrom('playbook_sources').select('version').where('version', '=', version);
  return (await query.executeTakeFirst()) !== undefined;
}

export async function loadVersion(db: Db, runId: string): Promise<string> {
  const query = db.selectFrom('playbook_runs').select('playbook_version').where('id', '=', runId);
  return (await query.executeTakeFirstOrThrow()).playbook_version;
}

/** Of a row of `playbook_runs` named `run`: its playbook's reference, `kind:id`. */
export const PLAYBOOK_REF = sql<string>`run.playbook_kind || ':' || run.playbook_id`.as('playbook');

export async function loadRef(db: Db, runId: string): Promise<string> {
  const query = db.selectFrom('playbook_runs as run').select(PLAYBOOK_REF).where('id', '=', runId);
  return (await query.executeTakeFirstOrThrow()).playbook;
}

/** About how many bytes of results a run's worker has to hold. `run` names a row of `playbook_runs`. */
export function heldBytes(run: string): RawBuilder<number> {
  const row = sql.raw(run);
  return sql`(${row}.kept_bytes + (select result_bytes from playbook_run_heads where id = ${row}.id))`;
}

export function isLargeRunRow(run: string): RawBuilder<boolean> {
  return sql`(${heldBytes(run)} > ${sql.lit(LIMITS.smallRunBytes)})`;
}

export async function isLargeRun(db: Db, runId: string): Promise<boolean> {
  const query = db
    .selectFrom('playbook_runs as run')
    .select('id')
    .where('id', '=', runId)
    .where(isLargeRunRow('run'));
  return (await query.executeTakeFirst()) !== undefined;
}

const SNAPSHOT = sql<RunSnapshot | null>`(select snapshot from playbook_run_heads where id = playbook_runs.id)`;

export async function readRuleLedger(db: Db, runId: string): Promise<RunSnapshot['rules']> {
  const query = db.selectFrom('playbook_run_heads').select('snapshot').where('id', '=', runId);
  return (await query.executeTakeFirstOrThrow()).snapshot?.rules;
}

/** A run and the sub-runs below it, as far as they have not ended. */
export async function readLiveSnapshots(
  db: Db,
  runId: string,
): Promise<{ id: string; version: string; snapshot: RunSnapshot | null }[]> {
  const { rows } = await sql<{ id: string; version: string; snapshot: RunSnapshot | null }>`
    with recursive live as (
      select id, playbook_version from playbook_runs where id = ${runId} and finished_at is null
      union all
      select run.id, run.playbook_version from live
      join playbook_runs run on run.parent_run_id = live.id and run.finished_at is null
    )
    select id, playbook_version as version, head.snapshot from live join playbook_run_heads head using (id)`.execute(
    db,
  );
  return rows;
}

/** What is needed to replay a run on the statecharts. */
interface History {
  readonly version: string;
  readonly createdAt: Date;
  readonly snapshot: RunSnapshot | null;
  /** The machine events of the run's first commits. `isCut` says that there may be more. */
  readonly machineEvents: readonly TreeEvent[];
  readonly isCut: boolean;
}

export async function readHistory(db: Db, runId: string, commits: number): Promise<History | undefined> {
  const run = await db
    .selectFrom('playbook_runs')
    .select(['playbook_version as version', 'created_at as createdAt', SNAPSHOT.as('snapshot')])
    .select(['root_run_id as logId', 'events_after', 'final_event_id'])
    .where('id', '=', runId)
    .executeTakeFirst();
  if (!run) return undefined;
  const { logId, events_after: after, final_event_id: final } = run;
  // Retention deletes a log's oldest rows first, and a replay cannot begin in the middle.
  const { rows } = await sql<{ moves: TreeEvent[] }>`
    select moves from (
      (select last_id as event_id, 0 as seq, moves from playbook_run_events
       where log_id = ${logId} and last_id > ${after} and last_id <= ${final ?? Number.MAX_SAFE_INTEGER}
         and moves is not null and coalesce(lineage[cardinality(lineage)], log_id) = ${runId}
       order by last_id limit ${commits})
      union all
      select after_event_id, seq, moves from playbook_run_moves where log_id = ${logId} and run_id = ${runId}
    ) as commits
    where (select first_id from playbook_run_events where log_id = ${logId} order by last_id limit 1) = 1
    order by event_id, seq limit ${commits}`.execute(db);
  return { ...run, machineEvents: rows.flatMap(({ moves }) => moves), isCut: rows.length === commits };
}

/** What a rerun needs of a run's row. */
export interface EarlierRun {
  readonly id: string;
  readonly rootRunId: string;
  readonly state: RunState;
  readonly version: string;
  readonly inputs: JsonObject;
  readonly runGroups: readonly (readonly string[])[];
  readonly usesSecrets: boolean;
  readonly home: Home | null;
  readonly isNamed: boolean;
  readonly namedPath: string | null;
  readonly environment: PinnedEnvironment | null;
  readonly kept: readonly KeptStep[] | null;
  readonly isGuided: boolean;
  readonly rerunOf: string | null;
  readonly endReport: UndoReport | null;
  readonly inventory: string | null;
  readonly snapshot: (RunSnapshot & { readonly context?: RunContext }) | null;
}

export function readEarlierRun(db: Db, runId: string): Promise<EarlierRun | undefined> {
  return db
    .selectFrom('playbook_runs')
    .select([
      'id',
      'root_run_id as rootRunId',
      'state',
      'kept',
      'environment',
      'playbook_version as version',
      'initial_inputs as inputs',
    ])
    .select([
      'run_groups as runGroups',
      'uses_secrets as usesSecrets',
      'is_named as isNamed',
      'named_path as namedPath',
      HOME_OF_RUN.as('home'),
    ])
    .select(['is_guided as isGuided', 'rerun_of as rerunOf', 'inventory', SNAPSHOT.as('snapshot')])
    .select('undo_report as endReport')
    .where('id', '=', runId)
    .executeTakeFirst();
}

/** The part of an earlier run that decides whether it can be run again, and by whom. */
export type RerunSubject = Pick<EarlierRun, 'id' | 'rootRunId' | 'state' | 'version' | 'runGroups' | 'home'>;

export function readRerunSubject(db: Db, runId: string): Promise<RerunSubject> {
  return db
    .selectFrom('playbook_runs')
    .select(['id', 'root_run_id as rootRunId', 'state', 'playbook_version as version'])
    .select(['run_groups as runGroups', HOME_OF_RUN.as('home')])
    .where('id', '=', runId)
    .executeTakeFirstOrThrow();
}

export function readLatestRerun(db: Db, runId: string): Promise<{ id: string; state: RunState } | undefined> {
  return db
    .selectFrom('playbook_runs')
    .select(['id', 'state'])
    .where('rerun_of', '=', runId)
    .orderBy('seq', 'desc')
    .limit(1)
    .executeTakeFirst();
}

/** Selects the pinned environment of a row of `playbook_runs`. A sub-run uses its root's. */
const ENVIRONMENT_OF_RUN = sql<PinnedEnvironment | null>`case when parent_run_id is null then environment
  else (select root.environment from playbook_runs as root where root.id = playbook_runs.root_run_id) end`;

export async function readEnvironment(db: Db, runId: string): Promise<PinnedEnvironment | null> {
  const query = db
    .selectFrom('playbook_runs')
    .select(ENVIRONMENT_OF_RUN.as('pinned'))
    .where('id', '=', runId);
  return (await query.executeTakeFirstOrThrow()).pinned;
}

/** Marks the run as needing a command's environment, so that servers neither claim it nor count as its worker. */
export async function leaveToCommandIfOwned(db: Db, { runId, epoch }: Ownership): Promise<void> {
  await db
    .updateTable('playbook_runs')
    .set({ needs_command: true })
    .where('id', '=', runId)
    .where('epoch', '=', epoch)
    .execute();
}
