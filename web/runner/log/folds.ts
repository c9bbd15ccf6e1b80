// Which steps' output is open until the reader says otherwise.
import type { StepView } from '#client/run-view';
import { hasFailed, isHeld } from '../step-tree';
import type { Section } from './log-index';

/** A `tail` shows a step's last few lines, so that steps which run at once can all be watched. */
export type Fold = 'open' | 'tail' | 'folded';

const SHORT_LOG = 200;

export interface Defaults {
  readonly folds: readonly Fold[];
  /** The step to keep in sight while the log is followed, if that is not just the log's end. */
  readonly followed: string | undefined;
}

/** A short log is all open. In a long one, so is what runs, what has failed, and otherwise the last output. */
export function defaultsFor(
  sections: readonly Section[],
  stepOf: (id: string) => StepView | undefined,
  hasRunFailed: boolean,
): Defaults {
  const views = sections.map(({ step }) => stepOf(step));
  // A group runs or fails because a step within it does, and that step has the output.
  const innermost = views.filter((view) => view?.count === undefined && !view?.subrunId);
  // A failure that the run has gone past is open too, but is not what the reader has come for.
  const blocking = innermost.findLast((view) => isHeld(view) || (hasRunFailed && hasFailed(view)));
  const printing = sections.filter(({ hasOutput }, at) => hasOutput && isRunning(views[at]));
  const last = printing.length > 0 || blocking ? undefined : sections.findLast(({ hasOutput }) => hasOutput);
  const isShort = sections.reduce((sum, { places }) => sum + places.length, 0) <= SHORT_LOG;
  const folds = sections.map((section, at): Fold => {
    if (isShort) return 'open';
    if (isRunning(views[at])) return printing.length > 1 ? 'tail' : 'open';
    return hasFailed(views[at]) || isHeld(views[at]) || section === last ? 'open' : 'folded';
  });
  return { folds, followed: (innermost.findLast(isRunning) ?? blocking)?.id };
}

function isRunning(step: StepView | undefined): boolean {
  return step?.state === 'running';
}
