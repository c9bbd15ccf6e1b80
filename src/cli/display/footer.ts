import type { RunView, StepView } from '../../client/run-view.js';
import { hasEnded } from '../../protocol/states.js';
import { screen } from './screen.js';
import { outputLine, stepTitle } from './transcript.js';
import { dim, elapsed, inColourOf } from './wording.js';

const SPINNER = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';
const FRAME_MS = 100;
/** More than any terminal shows on a row, colour codes included. */
const PARTIAL_LENGTH = 1000;

/** Keeps each live step's unfinished lines and running time below the transcript, until the result is called. */
export function showFooter(current: () => RunView): () => void {
  if (!screen.isTerminal) return () => {};
  const ticker = setInterval(() => screen.refresh(), FRAME_MS);
  screen.setFooter(() => footerLines(current()));
  return () => {
    clearInterval(ticker);
    screen.setFooter(undefined);
  };
}

export function partialLines(view: RunView, step: StepView, length?: number): string[] {
  return (['stdout', 'stderr'] as const).flatMap((stream) => {
    const line = step.partial[stream];
    return line === undefined ? [] : outputLine(view, step.id, stream, line.slice(0, length));
  });
}

function footerLines(view: RunView): string[] {
  if (hasEnded(view.state)) return [];
  const spinner = inColourOf(view.state, SPINNER[Math.floor(Date.now() / FRAME_MS) % SPINNER.length]);
  if (view.state === 'pending') return [`${spinner} ${dim('waiting for a worker')}`];
  if (view.blockedBy && view.live.size === 0) return [`${spinner} ${dim('waiting for the lock')}`];
  return [...view.live.values()].flatMap((step) => {
    const status = `  ${spinner} ${stepTitle(view, step)} ${dim(doingOf(step))}`;
    return [...partialLines(view, step, PARTIAL_LENGTH), status];
  });
}

function doingOf({ prompt, wait, startedAt }: StepView): string {
  if (wait) {
    const left = elapsed(new Date().toISOString(), wait.wakeAt);
    return wait.reason === 'sleep' ? `sleeping, ${left} left` : `next attempt in ${left}`;
  }
  return (prompt ? 'waiting for an answer' : 'running') + (startedAt ? ` ${elapsed(startedAt)}` : '');
}
