import type { StepErrorCode } from './errors.js';

export const RUN_STATES = [
  'pending',
  'running',
  'awaiting_input',
  'completed',
  'failed',
  'cancelled',
] as const;

/**
 * Where a run stands.
 *
 * @example
 * const needsSomeone = run.state === 'awaiting_input';
 */
export type RunState = (typeof RUN_STATES)[number];

/**
 * How a run ended.
 *
 * @example
 * const exitCodes: Record<RunOutcome, number> = { completed: 0, failed: 1, cancelled: 130 };
 */
export type RunOutcome = Extract<RunState, 'completed' | 'failed' | 'cancelled'>;

/**
 * How a step ended. A failure that `on_error` tolerates is still `failed:<code>`.
 *
 * @example
 * if (event.event === 'step_completed' && event.state === 'failed:timeout') console.log(event.step_id);
 */
export type StepOutcome = 'completed' | 'skipped' | `failed:${StepErrorCode}`;

/**
 * Where a step stands.
 *
 * @example
 * const failed = run.steps.filter(({ state }) => state.startsWith('failed:'));
 */
export type StepState = 'running' | 'awaiting_input' | StepOutcome;

export function hasEnded(state: RunState): state is RunOutcome {
  return state === 'completed' || state === 'failed' || state === 'cancelled';
}
