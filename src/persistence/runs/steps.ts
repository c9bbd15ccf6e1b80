import { sql } from 'kysely';
import { ownerOf } from '../../machines/outline.js';
import type { StepRecord } from '../../machines/step-records.js';
import type { ReportRow } from '../../machines/undo.js';
import type { Db } from '../database.js';

/** A record as it is stored: with `isSealed`, its result and items are redacted copies and the real ones are in the vault. */
export type StepRow = StepRecord & { readonly isSealed?: boolean };

/** The live sub-run, at any depth, and its own step that a path such as `release/push` names after their callers. */
export async function findInSubruns(
  db: Db,
  runId: string,
  path: string,
): Promise<{ subrunId: string; ownId: string } | undefined> {
  const caller = await db
    .selectFrom('playbook_run_steps')
    .select(['step_id', 'subrun_id'])
    .where('run_id', '=', runId)
    .where('subrun_id', 'is not', null)
    .where('finished_at', 'is', null)
    .where(sql<boolean>`starts_with(${path}, step_id || '/')`)
    .executeTakeFirst();
  if (!caller?.subrun_id) return undefined;
  const ownId = path.slice(`${caller.step_id}/`.length);
  return (await findInSubruns(db, caller.subrun_id, ownId)) ?? { subrunId: caller.subrun_id, ownId };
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

/** A page of steps after a `seq`, the unfinished steps, or the steps at `positions` and directly inside `within`. */
export type StepSelection =
  | { readonly after: number; readonly limit: number }
  | { readonly unfinished: true }
  | { readonly positions: readonly string[]; readonly within: readonly string[] };

/** In the order in which the run reached them. */
export async function readSteps(
  db: Db,
  runId: string,
  only?: StepSelection,
): Promise<(StepRow & { readonly seq: number })[]> {
  let query = db
    .selectFrom('playbook_run_steps')
    .select(['seq', 'position', 'attempt', 'step_id', 'step_index', 'step_type', 'target', 'state', 'inputs'])
    .select(['result', 'items', 'tolerated', 'is_sealed', 'secret_id', 'subrun_id', 'usage', 'error'])
    .select(['started_at', 'finished_at', 'undo_items', 'is_by_hand'])
    // Only a page is shown to anyone.
    .$if(only !== undefined && 'after' in only, (page) => page.select('about'))
    .select(sql<boolean>`result is not null`.as('has_result'))
    .where('run_id', '=', runId)
    .orderBy('seq');
  if (only && 'after' in only) query = query.where('seq', '>', only.after).limit(only.limit);
  else if (only && 'unfinished' in only) query = query.where('finished_at', 'is', null);
  else if (only) {
    const { within, positions } = only;
    query = query.where(
      sql<boolean>`(owner = any(${within}) or (owner = any(${positions.map(ownerOf)}) and position = any(${positions})))`,
    );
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
    isByHand: row.is_by_hand || undefined,
    isSealed: row.is_sealed,
    secretId: row.secret_id,
    subrunId: row.subrun_id,
    usage: row.usage,
    error: row.error,
    startedAt: row.started_at?.getTime() ?? null,
    finishedAt: row.finished_at?.getTime() ?? null,
    about: row.about ?? undefined,
    undoItems: row.undo_items ?? undefined,
  }));
}

/** Every step of the run, without its result. */
export async function readReportRows(db: Db, runId: string): Promise<ReportRow[]> {
  const rows = await db
    .selectFrom('playbook_run_steps as step')
    .select(['position', 'state', 'error', 'tolerated', 'started_at', 'undo_items'])
    .select(
      sql<ReportRow['ofSubrun']>`(select undo_report from playbook_runs where id = step.subrun_id)`.as(
        'ofSubrun',
      ),
    )
    .where('run_id', '=', runId)
    .execute();
  return rows.map(({ started_at, undo_items, ...row }) => ({
    startedAt: started_at?.getTime() ?? null,
    undoItems: undo_items ?? undefined,
    ...row,
  }));
}

/**
 * The failed steps that `on_error` tolerated, by their ids in this run's events. Those in a group, loop or sub-run that
 * has completed are left out.
 */
export async function readToleratedSteps(db: Db, runId: string): Promise<string[]> {
  const ids: string[] = [];
  for (let runIds = [runId]; runIds.length > 0;) {
    const rows = await db
      .selectFrom('playbook_run_steps as step')
      .leftJoin('playbook_run_steps as owner', (join) =>
        join.onRef('owner.run_id', '=', 'step.run_id').onRef('owner.position', '=', 'step.owner'),
      )
      .select(['step.run_id', 'step.step_id', 'step.tolerated', 'step.subrun_id'])
      .where((is) => is('step.run_id', '=', is.fn.any(is.val(runIds))))
      .where((is) => is('step.tolerated', '=', true).or('step.subrun_id', 'is not', null))
      .where('step.state', '!=', 'completed')
      .where('owner.state', 'is distinct from', 'completed')
      .execute();
    for (const { run_id, step_id, tolerated } of rows)
      if (tolerated) ids.push(run_id === runId ? step_id : `${run_id}/${step_id}`);
    runIds = rows.flatMap(({ tolerated, subrun_id }) => (tolerated ? [] : (subrun_id ?? [])));
  }
  return ids;
}
