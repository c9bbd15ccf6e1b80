// In the plan of a rerun, the steps that will execute may be far down among those that are kept.
import type { PlannedStep } from '#protocol/console';
import { lastPartOf } from '#protocol/step-path';

const SHORTEST_FOLD = 5;

export function keepsAny(steps: readonly PlannedStep[]): boolean {
  return steps.some(({ kept, steps: within }) => kept !== undefined || keepsAny(within));
}

/** The ids of the steps that would do something. A `set` only works out a value. */
export function toExecute(steps: readonly PlannedStep[]): string[] {
  return steps.flatMap(({ kept, runs, type, step_id, steps: within }) => {
    if (kept || runs === 'no' || type === 'set') return [];
    return within.length > 0 ? toExecute(within) : step_id;
  });
}

/** Makes one line of each long stretch of kept steps, with the age of its oldest. One with an undo stays, since that may run. */
export function withKeptFolded(steps: readonly PlannedStep[]): PlannedStep[] {
  const stretches: PlannedStep[][] = [];
  for (const step of steps) {
    const last = stretches.at(-1);
    if (last && isInert(last[0]!) && isInert(step)) last.push(step);
    else stretches.push([step]);
  }
  return stretches.flatMap((stretch): PlannedStep | PlannedStep[] => {
    if (stretch.length < SHORTEST_FOLD)
      return stretch.map((step) => ({ ...step, steps: withKeptFolded(step.steps) }));
    const [first, last] = [stretch[0]!, stretch.at(-1)!];
    const [oldest] = stretch.map(({ kept }) => kept?.finished_at ?? '').sort();
    return {
      ...first,
      step_id: `${lastPartOf(first.step_id)} to ${lastPartOf(last.step_id)}`,
      name: undefined,
      description: undefined,
      kept: { finished_at: oldest || null },
      notes: [`${stretch.length.toLocaleString()} steps`],
    };
  });
}

function isInert({ kept, undo }: PlannedStep): boolean {
  return kept !== undefined && undo === undefined;
}
