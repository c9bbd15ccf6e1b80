import { sql } from 'kysely';
import type { StepRecord } from '../machines/decision.js';
import { ownerOf } from '../machines/outline.js';
import { stringifyJson } from '../protocol/json.js';
import { dateOrNull, jsonOrNull, type Db } from './database.js';

const MUTABLE = [
  'target',
  'state',
  'attempt',
  'inputs',
  'items',
  'tolerated',
  'result',
  'is_sealed',
  'secret_id',
  'subrun_id',
  'usage',
  'error',
  'started_at',
  'finished_at',
] as const;

// Postgres takes 65,535 parameters in a statement, and a row has 20.
const ROWS_PER_INSERT = 2_000;

/** A record as it is stored: with `isSealed`, its result and items are redacted copies and the real ones are in the vault. */
export type StepRow = StepRecord & { readonly isSealed?: boolean };

export async function writeSteps(db: Db, runId: string, steps: readonly StepRow[]): Promise<void> {
  for (let from = 0; from < steps.length; from += ROWS_PER_INSERT) {
    const rows = steps.slice(from, from + ROWS_PER_INSERT).map((step) => ({
      run_id: runId,
      position: step.position,
      owner: ownerOf(step.position),
      items: jsonOrNull(step.items),
      tolerated: step.tolerated,
      step_id: step.stepId,
      step_index: step.index,
      step_type: step.type,
      target: step.target,
      state: step.state,
      attempt: step.attempt,
      inputs: stringifyJson(step.inputs),
      result: step.result === undefined ? null : stringifyJson(step.result),
      is_sealed: step.isSealed === true,
      secret_id: step.secretId,
      subrun_id: step.subrunId,
      usage: jsonOrNull(step.usage),
      error: jsonOrNull(step.error),
      started_at: dateOrNull(step.startedAt),
      finished_at: dateOrNull(step.finishedAt),
    }));
    await db
      .insertInto('playbook_run_steps')
      .values(rows)
      .onConflict((conflict) =>
        conflict
          .columns(['run_id', 'position'])
          .doUpdateSet(Object.fromEntries(MUTABLE.map((column) => [column, sql.ref(`excluded.${column}`)]))),
      )
      .execute();
  }
}

export async function deleteStepsWithin(db: Db, runId: string, position: string): Promise<void> {
  for (let owners = [position]; owners.length > 0;) {
    const deleted = await db
      .deleteFrom('playbook_run_steps')
      .where('run_id', '=', runId)
      .where('owner', '=', sql<string>`any(${owners})`)
      .returning('position')
      .execute();
    owners = deleted.map((row) => row.position);
  }
}

/** A page of a run's steps, whose cursor is `seq`; or those at some positions and directly within some others. */
export type StepSelection =
  | { readonly after: number; readonly limit: number }
  | { readonly positions: readonly string[]; readonly within: readonly string[] };

/** In the order in which the run reached them. */
export async function readSteps(
  db: Db,
  runId: string,
  only?: StepSelection,
): Promise<(StepRow & { readonly seq: number })[]> {
  let query = db
    .selectFrom('playbook_run_steps')
    .selectAll()
    .select(sql<boolean>`result is not null`.as('has_result'))
    .where('run_id', '=', runId)
    .orderBy('seq');
  if (only && 'after' in only) query = query.where('seq', '>', only.after).limit(only.limit);
  else if (only) {
    query = query.where(sql<boolean>`(owner = any(${only.within}) or position = any(${only.positions}))`);
  }
  return (await query.execute()).map((row) => ({
    seq: row.seq,
    position: row.position,
    attempt: row.attempt,
    stepId: row.step_id,
    index: row.step_index,
    type: row.step_type,
    target: row.target,
    state: row.state,
    inputs: row.inputs,
    result: row.has_result ? row.result : undefined,
    items: row.items,
    tolerated: row.tolerated,
    isSealed: row.is_sealed,
    secretId: row.secret_id,
    subrunId: row.subrun_id,
    usage: row.usage,
    error: row.error,
    startedAt: row.started_at?.getTime() ?? null,
    finishedAt: row.finished_at?.getTime() ?? null,
  }));
}
