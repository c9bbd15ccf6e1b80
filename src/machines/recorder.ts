import { isJsonObject } from '../protocol/json.js';
import type { Changes, Launch, StepRecord } from './decision.js';
import { attemptOf, type Act, type Attempt, type RunFailure } from './effects.js';
import type { Conclusion, Evaluator, Plan, RunFacts } from './evaluator.js';
import { Journal } from './journal.js';
import { recoveryQuestion } from './recovery-question.js';
import type { StepRecords } from './step-records.js';

export interface RecorderParts {
  readonly facts: RunFacts;
  readonly evaluator: Evaluator;
  readonly steps: StepRecords;
  readonly newId: () => string;
}

/** Fills in the charts' acts, which name only positions, as one decision's rows, events, launches and stops. */
export class Recorder {
  readonly launches: Launch[] = [];
  readonly stops: Attempt[] = [];
  /** The evaluator's answers in this decision, of which the charts were told only the gist. */
  readonly plans = new Map<string, Plan>();
  conclusion: Conclusion | undefined;
  readonly #parts: RecorderParts;
  readonly #journal: Journal;

  constructor(parts: RecorderParts, now: number) {
    this.#parts = parts;
    this.#journal = new Journal(now);
  }

  changes(run: Pick<Changes, 'snapshot' | 'state' | 'clock'>): Changes {
    return this.#journal.changes(run);
  }

  record(act: Act): void {
    const { facts, evaluator, steps, newId } = this.#parts;
    const journal = this.#journal;
    switch (act.type) {
      case 'run.started':
        return journal.runStarted(facts);
      case 'run.ended': {
        const { outputs = {}, report = null } = this.conclusion ?? {};
        return journal.runEnded(act.outcome, {
          outputs,
          report,
          error: act.failure && this.#explain(act.failure),
        });
      }
      case 'step.started':
        return steps.update(act, (step) => journal.stepStarted(step));
      case 'step.ended':
        steps.update(act, (step) => journal.stepEnded(this.#withSecretId(step), act, this.#exitCodeOf(step)));
        return evaluator.remember(steps.at(act));
      case 'ask': {
        const { question } = this.#planOf(act, 'ask');
        const secretNames = question.reason === 'secret' ? evaluator.stepAt(act.position).names : [];
        const terms = { promptId: newId(), expiresAt: act.deadline, secretNames };
        return steps.update(act, (step) => journal.asked(step, question, terms));
      }
      case 'askRecovery': {
        const terms = { promptId: newId(), expiresAt: null, secretNames: [] };
        return steps.update(act, (step) => journal.asked(step, recoveryQuestion(step), terms));
      }
      case 'expire':
      case 'withdraw':
        return journal.closePrompt(act.type, act);
      case 'execute': {
        const { resolved } = this.#planOf(act, 'execute');
        return void this.launches.push({ ...attemptOf(act), step: evaluator.stepAt(act.position), resolved });
      }
      case 'startSubrun': {
        const { playbook, inputs } = this.#planOf(act, 'subrun');
        return steps.update(act, (step) => journal.subrunStarted(step, { id: newId(), playbook, inputs }));
      }
      case 'stop': {
        const { subrunId } = steps.at(act);
        return subrunId === null ? void this.stops.push(attemptOf(act)) : journal.subrunCancelled(subrunId);
      }
    }
  }

  #planOf<Action extends Plan['action']>(
    { position }: Attempt,
    action: Action,
  ): Extract<Plan, { action: Action }> {
    const plan = this.plans.get(position);
    if (plan?.action !== action) throw new Error(`Step ${position} has no plan to ${action}.`);
    return plan as Extract<Plan, { action: Action }>;
  }

  #explain({ position, code, message }: RunFailure): RunFailure {
    if (position === undefined) return { code, message };
    return { code, message: `Step ${this.#parts.steps.at({ position }).stepId} failed: ${message}` };
  }

  #withSecretId(record: StepRecord): StepRecord {
    const { evaluator, facts } = this.#parts;
    const { result } = record;
    const { type, sensitive } = evaluator.stepAt(record.position);
    if (result === undefined) return record;
    // A secret answer was sealed when it was accepted. A `default_to` in its place was not.
    if ('ask' in type && type.yieldsSecret) {
      const isId = typeof result === 'string' && facts.secrets.byId(result) !== undefined;
      const secretId = isId ? result : facts.secrets.keep(result);
      return { ...record, result: secretId, secretId };
    }
    return sensitive ? { ...record, secretId: facts.secrets.keep(result) } : record;
  }

  #exitCodeOf({ position, result }: StepRecord): number | undefined {
    const code = isJsonObject(result) ? result.exit_code : undefined;
    return this.#parts.evaluator.stepAt(position).type.startsProcess && typeof code === 'number'
      ? code
      : undefined;
  }
}
