import type { StepErrorCode } from './errors.js';

export const RUN_STATES = [
  'pending',
  'running',
  'awaiting_input',
  'completed',
  'failed',
  'cancelled',
] as const;

export type RunState = (typeof RUN_STATES)[number];

/** How a run ended. */
export type RunOutcome = Extract<RunState, 'completed' | 'failed' | 'cancelled'>;

/** How a step ended. A failure that `on_error` tolerates is still `failed:<code>`. */
export type StepOutcome = 'completed' | 'skipped' | `failed:${StepErrorCode}`;

export type StepState = 'running' | 'awaiting_input' | StepOutcome;

export function hasEnded(state: RunState): state is RunOutcome {
  return state === 'completed' || state === 'failed' || state === 'cancelled';
}
