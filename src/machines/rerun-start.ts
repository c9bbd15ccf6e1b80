// The step that `--from` names, and where the others stand to it.
import { ApiError } from '../protocol/errors.js';
import type { Procedure } from '../spec/playbook.js';
import { ownerOf, placeAt, placeOfPath, type Place } from './outline.js';
import type { KeptStep } from './run-facts.js';

export function startOf(from: string, procedure: Procedure): Place {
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
export function relationOf(place: Place, start: Place): 'before' | 'around' | 'again' {
  let beside: Place | undefined = start;
  while (beside && ownerOf(beside.position) !== ownerOf(place.position)) beside = beside.parent;
  if (!beside) return 'before';
  if (beside.index === place.index) return beside === start ? 'again' : 'around';
  const isParallel = place.role !== 'item' && place.parent?.step.group?.parallel === true;
  return place.index < beside.index || isParallel ? 'before' : 'again';
}

/** Those that come before `start` in its own list, and in each list around it. */
export function stepsBefore(
  procedure: Procedure,
  start: Place,
  kept: ReadonlyMap<string, KeptStep>,
): Place[] {
  const { parent, index, role } = start;
  const loop = parent && kept.get(parent.path);
  if (loop && 'items' in loop && index >= loop.items.length)
    refuse(`There is no step ${start.path}. The loop has ${loop.items.length} items, numbered from 0.`);
  // With no list, the loop never began, which its first item shows as well as all of them would.
  const count = role === 'item' && !loop ? Math.min(index, 1) : index;
  const before = Array.from({ length: count }, (_, at) =>
    placeAt(procedure, parent ? `${parent.position}.${at}` : `${at}`),
  );
  return [...(parent ? stepsBefore(procedure, parent, kept) : []), ...before];
}

export function refuseToPass(stepId: string): never {
  refuse(
    `Step ${stepId} did not succeed, so a rerun cannot start after it. Start from it, or from an earlier step.`,
  );
}

export function refuseToEnter(stepId: string): never {
  refuse(`That run took ${stepId} over whole, and has no results of the steps in it. Start from ${stepId}.`);
}

function refuse(message: string): never {
  throw new ApiError('invalid_request', message);
}
