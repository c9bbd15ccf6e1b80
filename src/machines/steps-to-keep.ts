import type { StepOutcome } from '../protocol/states.js';
import type { Procedure, Step } from '../spec/playbook.js';
import type { StepRecord } from './decision.js';
import { holdsBlock, ownerOf, placeAt, placeOfPath, typeAt, type Place } from './outline.js';
import { refuseToEnter, refuseToPass, relationOf, startOf, stepsBefore } from './rerun-start.js';
import type { KeptStep } from './run-facts.js';

interface Earlier {
  readonly procedure: Procedure;
  readonly steps: readonly StepRecord[];
  /** What that run was to take over, if it was a rerun itself. */
  readonly kept: ReadonlyMap<string, KeptStep>;
}

/** Whether the run went on past it. */
function isSettled({ state, tolerated }: StepRecord): boolean {
  return state === 'completed' || state === 'skipped' || tolerated;
}

export function finallyStepsRun({ procedure, steps, kept }: Earlier): string[] {
  return steps.flatMap(({ position, state, stepId }) =>
    state !== 'skipped' && !kept.has(stepId) && placeAt(procedure, position).inFinally ? stepId : [],
  );
}

/**
 * What a rerun under `procedure` takes over: the settled steps before `from`, or without it, all the settled steps.
 * Approvals are not kept, and nor is a group that must start again, unless `from` is in that group.
 */
export function stepsToKeep(earlier: Earlier, procedure: Procedure, from: string | undefined): KeptStep[] {
  const byOwner = new Map<string, StepRecord[]>();
  for (const record of earlier.steps) {
    const owner = ownerOf(record.position);
    if (!byOwner.get(owner)?.push(record)) byOwner.set(owner, [record]);
  }
  const reached = new Set(earlier.steps.map(({ stepId }) => stepId));
  const start = from === undefined ? undefined : startOf(from, procedure);
  const mustBeSettled = from !== undefined && !reached.has(from);
  /** The groups and loops that the rerun goes on inside. */
  const resumed = new Set<string>();

  /** Where the step is now, unless it is to run again whatever became of it. */
  function locate(stepId: string): { place: Place; relation: 'before' | 'around' } | undefined {
    const [place, was] = [placeOfPath(procedure, stepId), placeOfPath(earlier.procedure, stepId)];
    if (!place || !was || typeAt(place) !== typeAt(was) || place.inFinally !== was.inFinally)
      return undefined;
    const relation = start ? relationOf(place, start) : 'before';
    return relation === 'again' || typeAt(place) === 'approval' ? undefined : { place, relation };
  }

  function keep(record: StepRecord): KeptStep[] {
    const { stepId, items } = record;
    const { place, relation } = locate(stepId) ?? {};
    if (!place || place.inFinally) return [];
    const within = byOwner.get(record.position) ?? [];
    const isBehind = relation === 'before' && isSettled(record);
    if (isBehind && !mayGate(place)) return [keptWhole(record)];
    if (relation === 'before' && mustBeSettled && !isBehind) refuseToPass(stepId);
    if (relation === 'around' && record.state === 'completed' && within.length === 0 && !items)
      refuseToEnter(stepId);

    const startsAgain = relation === 'before' && !isBehind && mustStartAgain(earlier, place, record, within);
    if (!holdsBlock(place) || startsAgain) return [];
    if (record.attempt === 1) resumed.add(stepId);
    // A group that was settled does not clean up a second time.
    const cleanUp = isBehind ? within.flatMap(keepCleanUp) : [];
    return [...(items ? [{ stepId, items }] : []), ...within.flatMap(keep), ...cleanUp];
  }

  function keepCleanUp(record: StepRecord): KeptStep[] {
    const place = locate(record.stepId)?.place;
    if (!place?.inFinally) return [];
    return mayGate(place) ? (byOwner.get(record.position) ?? []).flatMap(keepCleanUp) : [keptWhole(record)];
  }

  /** A rerun that ended early, as at a refused approval, has no rows of the results that it had yet to take over. */
  function passOn(step: KeptStep): KeptStep[] {
    const { place, relation } = locate(step.stepId) ?? {};
    if (!place || (reached.has(step.stepId) && !place.inFinally)) return [];
    for (let around = place.parent; around; around = around.parent)
      if (reached.has(around.path) && !resumed.has(around.path)) return [];
    if ('state' in step && relation === 'around') refuseToEnter(step.stepId);
    return mayGate(place) ? [] : [step];
  }

  const kept = [...(byOwner.get('') ?? []).flatMap(keep), ...[...earlier.kept.values()].flatMap(passOn)];
  const byId = new Map(kept.map((step) => [step.stepId, step]));
  if (start && mustBeSettled) {
    const requireDone = (place: Place): void => {
      if (reached.has(place.path) || byId.has(place.path) || !locate(place.path)) return;
      if (!mayGate(place)) refuseToPass(place.path);
      for (const index of place.step.group?.steps.keys() ?? [])
        requireDone(placeAt(procedure, `${place.position}.${index}`));
    };
    stepsBefore(procedure, start, byId).forEach(requireDone);
  }
  return [...byId.values()];
}

function keptWhole({ stepId, state, target, result, shown, secretId, error }: StepRecord): KeptStep {
  return { stepId, state: state as StepOutcome, target, result, shown, secretId, error };
}

/** Its `finally` may have undone its work, or its own condition would only judge the same results again. */
function mustStartAgain(
  earlier: Earlier,
  { role, step }: Place,
  { state }: StepRecord,
  within: readonly StepRecord[],
): boolean {
  const isJudged = step.poll !== undefined || (state === 'failed:assertion' && within.every(isSettled));
  return (role !== 'loop' && isJudged) || finallyStepsRun({ ...earlier, steps: within }).length > 0;
}

/** Whether it is, or holds, an approval that a later step could rely on. */
function mayGate({ role, step }: Place): boolean {
  const gates = ({ type, group, loop, onError }: Step): boolean =>
    type.type === 'approval' ||
    (!loop &&
      onError.action === 'fail' &&
      group !== undefined &&
      [...group.steps, ...group.finally].some(gates));
  return (role === 'step' || role === 'loop') && gates(step);
}
