// Decides what of a long flow is folded away at first. A fold always says what it holds.
import type { Flow, FlowStep } from '#protocol/flow';

/** A flow of up to this many steps is drawn whole. */
const WHOLE = 24;
/** Fewer plain steps in a row are not worth a fold. */
const SHORTEST_FOLD = 4;
/** The most parts that a list has before its middle is folded too. */
const MOST_PARTS = 20;

/** One step, or several that are folded together. */
export type FlowPart = FlowStep | FlowStep[];

/** Every step at any depth, less the undo steps. */
function stepsIn(steps: readonly FlowStep[]): FlowStep[] {
  return steps.flatMap((step) => [step, ...stepsIn([...step.steps, ...step.finally])]);
}

export function isLong(flow: Flow): boolean {
  return stepsIn([...flow.steps, ...flow.finally]).length > WHOLE;
}

/** As in `12 steps, 1 approval, 3 destructive`. A group is not a step of its own. */
export function tally(steps: readonly FlowStep[]): string {
  const all = stepsIn(steps);
  const count = (isCounted: (step: FlowStep) => unknown): number => all.filter(isCounted).length;
  const counted = (number: number, noun: string): string => `${number} ${noun}${number === 1 ? '' : 's'}`;
  const approvals = count(({ asks }) => asks === 'approval');
  const destructive = count((step) => step.destructive);
  return [
    counted(
      count(({ type }) => type !== 'group'),
      'step',
    ),
    approvals > 0 && counted(approvals, 'approval'),
    destructive > 0 && `${destructive} destructive`,
  ]
    .filter(Boolean)
    .join(', ');
}

/** Folds each stretch of plain steps, but not the first or the last step, and then the middle of what is left. */
export function foldSteps(steps: readonly FlowStep[]): FlowPart[] {
  const parts: FlowPart[] = [];
  let stretch: FlowStep[] = [];
  for (const [at, step] of steps.entries()) {
    if (at > 0 && at < steps.length - 1 && isPlain(step)) {
      stretch.push(step);
      continue;
    }
    parts.push(...(stretch.length < SHORTEST_FOLD ? stretch : [stretch]), step);
    stretch = [];
  }
  if (parts.length <= MOST_PARTS) return parts;
  // What is left in view ends with a step, so that no fold follows another.
  const head = parts.findLastIndex((part, at) => at < MOST_PARTS - SHORTEST_FOLD && !Array.isArray(part)) + 1;
  return [...parts.slice(0, head), parts.slice(head, -1).flat(), ...parts.slice(-1)];
}

function isPlain({ asks, destructive, loop, calls, steps, undo }: FlowStep): boolean {
  const isDestructive =
    destructive || (undo !== undefined && stepsIn([undo]).some((each) => each.destructive));
  return asks !== 'approval' && !isDestructive && !loop && !calls && steps.length === 0;
}
