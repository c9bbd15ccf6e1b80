import { sql, type Selectable } from 'kysely';
import { outputsOf, type StepRecord } from '../../machines/step-records.js';
import type { RunDetail, RunPage, RunSummary, StepDetail } from '../../protocol/api.js';
import { LIMITS } from '../../protocol/limits.js';
import { hasEnded, type RunState } from '../../protocol/states.js';
import { isOnPageOfAny } from '../access/readerships.js';
import { PLAN_AFRESH } from '../connection/preparing-client.js';
import { anyOf, cursorAfter, dateOrNull, type Db } from '../database.js';
import { seqRangeOf, type Period } from '../period.js';
import type { Tables } from '../tables.js';
import { readWhyWaiting } from '../workers/waits.js';
import { isLargeRunRow } from './load-run.js';
import { readBlocker } from './locks.js';
import { readAnswersAt, readAwaiting } from './prompts.js';
import { hasTerms } from './search.js';
import { SIGNER } from './signatures.js';
import { readSteps } from './steps.js';

const SUMMARY = [
  'run.id',
  'seq',
  'playbook_kind',
  'playbook_id',
  'playbook_version',
  'actor',
  'parent_run_id',
  'rerun_of',
  'trigger',
  'error',
  'is_overdue',
  'is_guided',
  'cancel_requested_by',
  'abandon_requested_by',
  'created_at',
  'start_at',
  'started_at',
  'finished_at',
] as const;

type SummaryRow = Pick<
  Selectable<Tables['playbook_runs']>,
  Exclude<(typeof SUMMARY)[number], 'run.id'> | 'id' | 'state'
> & {
  readonly paused_by: string | null;
  readonly limit_pattern: string | null;
  readonly has_left_undone: boolean;
  readonly waits_for_lock: boolean;
};

// The text is searched, since Postgres refuses to take apart JSON that holds a NUL. A quote in a user's text is escaped.
const HAS_LEFT_UNDONE =
  sql<boolean>`coalesce(strpos(run.undo_report::text, '"left_undone":[{') > 0, false)`.as('has_left_undone');

const WAITS_FOR_LOCK = sql<boolean>`run.state = 'running' and coalesce(
  (select not is_held from playbook_locks where run_id = run.id), false)`.as('waits_for_lock');

const PAUSED_BY = sql<string | null>`case when run.finished_at is null
  then (select paused_by from playbook_run_heads where id = run.root_run_id) end`.as('paused_by');

const LIMIT_PATTERN = sql<string | null>`
  (select limit_pattern from playbook_inventories where hash = run.inventory)`.as('limit_pattern');

// An answer closes its prompt at once, but the snapshot follows only when a worker has read the mail. Going by
// the prompts, a client that has just answered never sees the run as still waiting.
const IS_ASKING = sql<boolean>`exists (select from playbook_prompts p where p.state = 'open' and p.lineage[1] = run.root_run_id and run.id = any(p.lineage))`;
const IS_UNDER_WAY = sql<boolean>`run.state in ('running', 'awaiting_input')`;
// An answered run is either due or owned. Narrowing by that first avoids checking every run that still waits.
const IS_RUNNING = sql<boolean>`run.id = any(array(
  select id from playbook_runs where state = 'running'
  union all select id from playbook_runs where worker_id is not null
  union all select id from playbook_runs where wake_at <= now())) and not ${IS_ASKING}`;
export const SHOWN_STATE = sql<RunState>`
  case when run.state not in ('running', 'awaiting_input') then run.state::text
       when ${IS_ASKING} then 'awaiting_input' else 'running' end`.as('state');

export interface RunFilter {
  readonly kind?: string;
  readonly playbook?: { readonly kind: string; readonly id: string };
  readonly state?: RunState;
  /** The start or the end of the id. No index serves it, so every run may be read. */
  readonly idPart?: string | undefined;
  readonly actor?: string | undefined;
  /** The id of the trigger that started it. */
  readonly trigger?: string | undefined;
  /** When it was created. */
  readonly period?: Period | undefined;
  /** What a search is for. */
  readonly terms?: readonly string[] | undefined;
  /** Leaves out sub-runs. */
  readonly isRoot?: boolean;
  /** Only the runs that have one of these readerships. */
  readonly readerships?: readonly string[] | undefined;
  readonly before?: number;
  readonly limit: number;
}

export async function readRunPage(db: Db, filter: RunFilter): Promise<RunPage> {
  const { kind, playbook, state, idPart, actor, trigger, period = {}, terms, readerships, limit } = filter;
  const { from, before } = await seqRangeOf(db, 'playbook_runs', period, filter.before);
  let query = db
    .selectFrom('playbook_runs as run')
    .select('seq')
    .orderBy('seq', 'desc')
    .limit(limit + 1);
  const unfiltered = query;
  if (kind) query = query.where('playbook_kind', '=', kind);
  if (playbook)
    query = query.where('playbook_kind', '=', playbook.kind).where('playbook_id', '=', playbook.id);
  if (idPart)
    query = query.where(
      sql<boolean>`${idPart} in (left(run.id::text, ${idPart.length}), right(run.id::text, ${idPart.length}))`,
    );
  if (actor) query = query.where('actor', '=', actor);
  if (trigger) query = query.where('actor', '=', `trigger:${trigger}`).where('trigger', 'is not', null);
  if (period.since) query = query.where('created_at', '>=', period.since);
  if (period.until) query = query.where('created_at', '<', period.until);
  if (terms?.length) query = query.where(await hasTerms(db, terms, { from, before }));
  if (filter.isRoot) query = query.where('parent_run_id', 'is', null);
  if (state === 'awaiting_input') query = query.where(IS_UNDER_WAY).where(IS_ASKING);
  else if (state === 'running') query = query.where(IS_UNDER_WAY).where(IS_RUNNING);
  else if (state) query = query.where('run.state', '=', state);
  // Unfinished runs are few, and the indexes on their states find them faster than one search for each readership.
  // So do the indexes on actors and words, where one search would read all of a readership that has no match.
  if (readerships && ((state && !hasEnded(state)) || actor || trigger || terms?.length))
    query = query.where(sql<boolean>`readership = any(${readerships}::uuid[])`);
  else if (readerships)
    query = unfiltered.where(isOnPageOfAny(readerships, query, { from, before, limit: limit + 1 }));
  if (from !== undefined) query = query.where('seq', '>=', from);
  if (before !== undefined) query = query.where('seq', '<', before);
  const rows = await query
    .clearSelect()
    .select([...SUMMARY, SHOWN_STATE, PAUSED_BY, LIMIT_PATTERN, SIGNER, HAS_LEFT_UNDONE, WAITS_FOR_LOCK])
    .modifyEnd(PLAN_AFRESH)
    .execute();
  return { runs: rows.slice(0, limit).map(summaryOf), next_cursor: cursorAfter(rows, limit) };
}

/** The summaries of these runs, in the same order. */
export async function readRunSummaries(db: Db, runIds: readonly string[]): Promise<RunSummary[]> {
  const rows = await db
    .selectFrom('playbook_runs as run')
    .select([...SUMMARY, SHOWN_STATE, PAUSED_BY, LIMIT_PATTERN, SIGNER, HAS_LEFT_UNDONE, WAITS_FOR_LOCK])
    .where('run.id', '=', anyOf(runIds, 'uuid'))
    .execute();
  return rows.toSorted((one, other) => runIds.indexOf(one.id) - runIds.indexOf(other.id)).map(summaryOf);
}

/** Read at one instant, so that the run, its steps, its prompts and `last_event_id` agree. */
export function readRunDetail(db: Db, runId: string, stepsAfter: number): Promise<RunDetail | undefined> {
  return db
    .transaction()
    .setIsolationLevel('repeatable read')
    .execute(async (transaction) => {
      const run = await transaction
        .selectFrom('playbook_runs as run')
        .innerJoin('playbook_run_heads as log', 'log.id', 'run.root_run_id')
        .select([
          ...SUMMARY,
          SHOWN_STATE,
          PAUSED_BY,
          LIMIT_PATTERN,
          SIGNER,
          HAS_LEFT_UNDONE,
          WAITS_FOR_LOCK,
          'undo_report',
          'initial_inputs',
          'outputs',
          'report',
          'lineage',
          'home_host',
          'last_event_id',
          'final_event_id',
          isLargeRunRow('run').as('isLargeRun'),
        ])
        .where('run.id', '=', runId)
        .executeTakeFirst();
      if (!run) return undefined;
      const { limit, hasMore } = await sizeStepPage(transaction, runId, stepsAfter, run.isLargeRun);
      const steps = await readSteps(transaction, runId, { after: stepsAfter, limit });
      const answers = await readAnswersAt(
        transaction,
        runId,
        steps.map(({ position }) => position),
      );
      return {
        ...summaryOf(run),
        ...(run.undo_report ?? { undone: [], left: [], left_undone: [], broken_rules: [] }),
        inputs: run.initial_inputs,
        outputs: run.outputs,
        report: run.report,
        blocked_by: await readBlocker(transaction, run.lineage),
        waiting_for: hasEnded(run.state) ? null : await readWhyWaiting(transaction, runId),
        home_host: run.home_host,
        steps: steps.map((step) => detailOf(step, answers.get(step.position) ?? [])),
        next_steps_cursor: hasMore ? String(steps.at(-1)?.seq) : null,
        awaiting: await readAwaiting(transaction, run.lineage),
        last_event_id: run.final_event_id ?? run.last_event_id,
      };
    });
}

/** How many steps go on the page. The first always does, however large its result is. */
async function sizeStepPage(
  db: Db,
  runId: string,
  after: number,
  isLargeRun: boolean,
): Promise<{ limit: number; hasMore: boolean }> {
  const bytes = isLargeRun ? sql`coalesce(octet_length(result::text), 0)` : sql`0`;
  const { rows } = await sql<{ found: number; fitting: number }>`
    select count(*) as found, count(*) filter (where bytes_so_far <= ${LIMITS.resultBytesPerPage}) as fitting
    from (
      select sum(${bytes}) over (order by seq) as bytes_so_far from playbook_run_steps
      where run_id = ${runId} and seq > ${after} order by seq limit ${LIMITS.stepsPerPage + 1}
    ) as steps`.execute(db);
  const [{ found, fitting } = { found: 0, fitting: 0 }] = rows;
  const limit = Math.min(Math.max(fitting, 1), LIMITS.stepsPerPage);
  return { limit, hasMore: found > limit };
}

function summaryOf(run: SummaryRow & Pick<RunSummary, 'signer'>): RunSummary {
  return {
    run_id: run.id,
    playbook: `${run.playbook_kind}:${run.playbook_id}`,
    playbook_version: run.playbook_version,
    signer: run.signer,
    state: run.state,
    actor: run.actor,
    parent_run_id: run.parent_run_id,
    rerun_of: run.rerun_of,
    trigger: run.trigger,
    error: run.error,
    overdue: run.is_overdue,
    has_left_undone: run.has_left_undone,
    waits_for_lock: run.waits_for_lock,
    cancel_requested_by: run.cancel_requested_by,
    abandon_requested_by: run.abandon_requested_by,
    pause_requested_by: run.paused_by,
    guided: run.is_guided,
    limit: run.limit_pattern,
    created_at: run.created_at.toISOString(),
    start_at: run.start_at?.toISOString() ?? null,
    started_at: run.started_at?.toISOString() ?? null,
    finished_at: run.finished_at?.toISOString() ?? null,
  };
}

function detailOf(step: StepRecord, answers: StepDetail['answers']): StepDetail {
  return {
    step_id: step.stepId,
    step_index: step.index,
    name: step.about?.name ?? null,
    description: step.about?.description ?? null,
    type: step.type,
    target: step.target,
    state: step.state,
    attempt: step.attempt,
    command: step.about?.command ?? null,
    ...(step.isByHand && { by_hand: true }),
    answers,
    outputs: outputsOf(step),
    subrun_id: step.subrunId,
    usage: step.usage,
    error: step.error,
    started_at: dateOrNull(step.startedAt)?.toISOString() ?? null,
    finished_at: dateOrNull(step.finishedAt)?.toISOString() ?? null,
  };
}
