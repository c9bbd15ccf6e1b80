import { ApiError } from '../protocol/errors.js';
import type { StepOutcome } from '../protocol/states.js';
import type { Procedure, Step } from '../spec/playbook.js';
import type { StepRecord } from './decision.js';
import { holdsBlock, ownerOf, placeAt, placeOfPath, type Place } from './outline.js';
import type { KeptStep } from './run-facts.js';

interface Earlier {
  readonly procedure: Procedure;
  readonly steps: readonly StepRecord[];
}

/** Whether the run went on past it. */
function isSettled({ state, tolerated }: StepRecord): boolean {
  return state === 'completed' || state === 'skipped' || tolerated;
}

export function finallyStepsRun({ procedure, steps }: Earlier): string[] {
  return steps.flatMap(({ position, state, stepId }) =>
    state !== 'skipped' && placeAt(procedure, position).inFinally ? stepId : [],
  );
}

/**
 * What a rerun under `procedure` takes over: the settled steps before `from`, or without it, all the settled steps.
 * Approvals are not kept, and nor is what a failed group's `finally` may have undone, unless `from` is in that group.
 */
export function stepsToKeep(earlier: Earlier, procedure: Procedure, from: string | undefined): KeptStep[] {
  const byOwner = new Map<string, StepRecord[]>();
  for (const record of earlier.steps) {
    const owner = ownerOf(record.position);
    if (!byOwner.get(owner)?.push(record)) byOwner.set(owner, [record]);
  }
  const start = from === undefined ? undefined : startOf(from, procedure);
  const isReached = earlier.steps.some(({ stepId }) => stepId === from);

  function keep(record: StepRecord): KeptStep[] {
    const { stepId, items, type } = record;
    const place = placeOfPath(procedure, stepId);
    const sameType = type === (place?.role === 'loop' ? 'for_each' : place?.step.type.type);
    if (!place || !sameType || place.inFinally || type === 'approval') return [];
    const relation = start ? relationOf(place, start) : 'before';
    if (relation === 'again') return [];

    const within = byOwner.get(record.position) ?? [];
    if (relation === 'before' && isSettled(record) && !(place.role === 'step' && mayGate(place.step))) {
      const { state, target, result, shown, secretId, error } = record;
      return [{ stepId, state: state as StepOutcome, target, result, shown, secretId, error }];
    }
    if (relation === 'before' && start && !isReached && !isSettled(record))
      refuse(
        `Step ${stepId} did not succeed, so a rerun cannot start after it. Start from it, or from an earlier step.`,
      );
    if (relation === 'around' && within.length === 0 && record.state === 'completed')
      refuse(
        `That run took ${stepId} over whole, and has no results of the steps in it. Start from ${stepId}.`,
      );

    const wasUndone = !isSettled(record) && finallyStepsRun({ ...earlier, steps: within }).length > 0;
    if (!holdsBlock(place) || (wasUndone && relation === 'before')) return [];
    // A group that was settled does not clean up a second time.
    const cleanUp = relation === 'before' && isSettled(record) ? within.flatMap(keepCleanUp) : [];
    return [...(items ? [{ stepId, items }] : []), ...within.flatMap(keep), ...cleanUp];
  }

  function keepCleanUp({ stepId, state, target, result, shown, secretId, error }: StepRecord): KeptStep[] {
    const place = placeOfPath(procedure, stepId);
    if (!place?.inFinally || mayGate(place.step)) return [];
    return [{ stepId, state: state as StepOutcome, target, result, shown, secretId, error }];
  }

  return (byOwner.get('') ?? []).flatMap(keep);
}

/** Whether it is, or holds, an approval that a later step could rely on. */
function mayGate({ type, group, loop, onError }: Step): boolean {
  const holdsOne =
    onError.action === 'fail' && group !== undefined && [...group.steps, ...group.finally].some(mayGate);
  return loop === undefined && (type.type === 'approval' || holdsOne);
}

function startOf(from: string, procedure: Procedure): Place {
  const start = placeOfPath(procedure, from);
  const ids = procedure.steps.map(({ id }) => id).join(', ');
  if (!start)
    refuse(
      `There is no step ${from}. The steps are ${ids}. One inside another is named like roll[3]/restart.`,
    );
  if (start.inFinally) refuse(`Step ${from} is in \`finally\`, where a rerun cannot start.`);
  return start;
}

/** The other steps of a parallel group do not follow `start`, so they count as before it. */
function relationOf(place: Place, start: Place): 'before' | 'around' | 'again' {
  let beside: Place | undefined = start;
  while (beside && ownerOf(beside.position) !== ownerOf(place.position)) beside = beside.parent;
  if (!beside) return 'before';
  if (beside.index === place.index) return beside === start ? 'again' : 'around';
  const isParallel = place.role !== 'item' && place.parent?.step.group?.parallel === true;
  return place.index < beside.index || isParallel ? 'before' : 'again';
}

function refuse(message: string): never {
  throw new ApiError('invalid_request', message);
}
