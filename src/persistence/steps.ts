import { sql } from 'kysely';
import type { StepRecord } from '../machines/decision.js';
import { stringifyJson } from '../protocol/json.js';
import { dateOrNull, jsonOrNull, type Db } from './database.js';

const MUTABLE = [
  'target',
  'state',
  'attempt',
  'inputs',
  'result',
  'is_sealed',
  'secret_id',
  'subrun_id',
  'usage',
  'error',
  'started_at',
  'finished_at',
] as const;

// Postgres takes 65,535 parameters in a statement, and a row has 17.
const ROWS_PER_INSERT = 2_000;

/** A record as it is stored: with `isSealed`, its result is a redacted copy and the real one is in the vault. */
export type StepRow = StepRecord & { readonly isSealed?: boolean };

export async function writeSteps(db: Db, runId: string, steps: readonly StepRow[]): Promise<void> {
  for (let from = 0; from < steps.length; from += ROWS_PER_INSERT) {
    const rows = steps.slice(from, from + ROWS_PER_INSERT).map((step) => ({
      run_id: runId,
      position: step.position,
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

/** A run's steps in the order in which it reached them. `seq` is the cursor for the next page. */
export async function readSteps(
  db: Db,
  runId: string,
  page?: { readonly after: number; readonly limit: number },
): Promise<(StepRow & { readonly seq: number })[]> {
  let query = db
    .selectFrom('playbook_run_steps')
    .selectAll()
    .select(sql<boolean>`result is not null`.as('has_result'))
    .where('run_id', '=', runId)
    .orderBy('seq');
  if (page) query = query.where('seq', '>', page.after).limit(page.limit);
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
    isSealed: row.is_sealed,
    secretId: row.secret_id,
    subrunId: row.subrun_id,
    usage: row.usage,
    error: row.error,
    startedAt: row.started_at?.getTime() ?? null,
    finishedAt: row.finished_at?.getTime() ?? null,
  }));
}
