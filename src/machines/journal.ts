import type { Failure } from '../protocol/errors.js';
import type { EventBody } from '../protocol/events.js';
import type { Question } from '../protocol/step-type.js';
import type { RunOutcome, StepOutcome } from '../protocol/states.js';
import type { Changes, PromptRecord, RunEnding, StepRecord } from './decision.js';
import type { Attempt } from './effects.js';
import { outputsOf } from './step-outputs.js';

/** Collects one decision's rows and the events that tell of them, so that the two cannot disagree. */
export class Journal {
  readonly #now: number;
  readonly #steps = new Map<string, StepRecord>();
  readonly #events: EventBody[] = [];
  readonly #openPrompts: PromptRecord[] = [];
  readonly #expirePrompts: Attempt[] = [];
  readonly #withdrawPrompts: Attempt[] = [];
  #ending: RunEnding | null = null;

  constructor(now: number) {
    this.#now = now;
  }

  runStarted(run: { playbook: string; actor: string; title: string; step_count: number }): void {
    this.#events.push({ event: 'run_started', ...run });
  }

  runEnded(state: RunOutcome, ending: RunEnding): void {
    const { outputs, error, report } = ending;
    this.#ending = ending;
    this.#events.push({
      event: 'run_completed',
      state,
      outputs,
      error: error ?? undefined,
      report: report ?? undefined,
    });
  }

  stepStarted(step: StepRecord): StepRecord {
    const { stepId, index, type, target, attempt } = step;
    this.#events.push({ event: 'step_started', step_id: stepId, step_index: index, type, target, attempt });
    return this.#write({ ...step, state: 'running', startedAt: this.#now });
  }

  stepEnded(step: StepRecord, state: StepOutcome, error: Failure | null, exitCode?: number): StepRecord {
    this.#events.push({
      event: 'step_completed',
      step_id: step.stepId,
      state,
      outputs: outputsOf(step.result),
      exit_code: exitCode,
      error: error ?? undefined,
    });
    return this.#write({ ...step, state, error, finishedAt: this.#now });
  }

  /** A recovery prompt leaves its step `failed:interrupted`. Any other makes it `awaiting_input`. */
  asked(step: StepRecord, promptId: string, question: Question, expiresAt: number | null): StepRecord {
    const { approval = null, ...asked } = question;
    const prompt = { step_id: step.stepId, prompt_id: promptId, ...asked };
    this.#events.push({ event: 'awaiting_input', ...prompt });
    this.#openPrompts.push({ position: step.position, attempt: step.attempt, prompt, approval, expiresAt });
    return question.reason === 'recovery' ? step : this.#write({ ...step, state: 'awaiting_input' });
  }

  closePrompt(how: 'expire' | 'withdraw', { position, attempt }: Attempt): void {
    (how === 'expire' ? this.#expirePrompts : this.#withdrawPrompts).push({ position, attempt });
  }

  changes(run: Pick<Changes, 'snapshot' | 'state'>): Changes {
    return {
      ...run,
      now: this.#now,
      ending: this.#ending,
      steps: [...this.#steps.values()],
      events: this.#events,
      openPrompts: this.#openPrompts,
      expirePrompts: this.#expirePrompts,
      withdrawPrompts: this.#withdrawPrompts,
    };
  }

  #write(step: StepRecord): StepRecord {
    this.#steps.set(step.position, step);
    return step;
  }
}
