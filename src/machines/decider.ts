import { failureOf, StepError, type Failure } from '../protocol/errors.js';
import { isJsonObject, type Json } from '../protocol/json.js';
import { formatTarget } from '../protocol/target.js';
import { ActorTree, type Inspect, type RunSnapshot, type TreeEvent } from './actor-tree.js';
import type { Decision, Launch, Mail, Outcome, StepRecord, Stimulus } from './decision.js';
import { attemptOf, type Act, type Attempt } from './effects.js';
import { Evaluator, type Conclusion, type Plan, type RunFacts } from './evaluator.js';
import { Journal } from './journal.js';
import { recoveryQuestion } from './recovery-question.js';
import type { StepEvent } from './step-machine.js';

/** What the last commit left. */
export interface StoredRun {
  readonly snapshot: RunSnapshot | null;
  readonly steps: readonly StepRecord[];
}

export interface DeciderOptions {
  readonly newId: () => string;
  readonly inspect?: Inspect;
}

/** One call of `decide`. */
interface Turn {
  readonly now: number;
  readonly journal: Journal;
  readonly launches: Launch[];
  readonly stops: Attempt[];
  /** Steps that wait to begin, by position. */
  readonly ready: Map<string, Attempt>;
  readonly plans: Map<string, Plan>;
  conclusion?: Conclusion;
}

const RECOVERY_EVENTS = { resume: 'RESUME', skip: 'SKIP', abort: 'ABORT' } as const;

/**
 * Turns what has happened into what to commit and what to do next, with no I/O and no clock. It passes events
 * to the charts and their questions to the evaluator, until both are quiet.
 */
export class Decider {
  readonly #facts: RunFacts;
  readonly #newId: () => string;
  readonly #tree: ActorTree;
  readonly #evaluator: Evaluator;
  readonly #steps = new Map<string, StepRecord>();

  constructor(facts: RunFacts, stored: StoredRun, { newId, inspect }: DeciderOptions) {
    const { steps, timeoutMs } = facts.procedure;
    this.#facts = facts;
    this.#newId = newId;
    this.#tree = new ActorTree({ stepCount: steps.length, timeoutMs }, stored.snapshot, inspect);
    this.#evaluator = new Evaluator(facts);
    for (const step of stored.steps) {
      this.#steps.set(step.position, step);
      this.#evaluator.remember(step);
    }
  }

  /** With `mayStartSteps` off, the run stops before its next step and is due again at once. */
  decide(stimuli: readonly Stimulus[], now: number, { mayStartSteps = true } = {}): Decision {
    const journal = new Journal(now);
    const turn: Turn = { now, journal, launches: [], stops: [], ready: new Map(), plans: new Map() };
    for (const stimulus of stimuli) this.#deliver(this.#eventOf(stimulus, now), turn);
    // Steps begin only when all the news is in, so a cancel that came with an outcome is in time to stop the next.
    for (const attempt of mayStartSteps ? turn.ready.values() : []) {
      turn.ready.delete(attempt.position);
      if (this.#tree.isLive(attempt))
        this.#deliver({ ...this.#prepare(attempt, turn), to: attempt, now }, turn);
    }
    const { deadline, isExecuting, isHeld } = this.#tree;
    return {
      changes: journal.changes({ snapshot: this.#tree.persist(), state: this.#tree.state }),
      launches: turn.launches,
      stops: turn.stops,
      deadline,
      park: isExecuting ? null : { wakeAt: isHeld ? now : deadline },
    };
  }

  #eventOf(stimulus: Stimulus, now: number): TreeEvent {
    switch (stimulus.type) {
      case 'start':
        return { type: 'START', now };
      case 'recover':
        return { type: 'RECOVER', now };
      case 'tick':
        return { type: 'TICK', now };
      case 'cancel':
        return { type: 'CANCEL', actor: stimulus.actor, now };
      case 'expired':
        return { type: 'EXPIRE', to: attemptOf(stimulus), now };
      case 'recovery':
        return { type: RECOVERY_EVENTS[stimulus.choice], to: attemptOf(stimulus), now };
      case 'answer':
        return { ...this.#finish(this.#outcomeOf(stimulus)), to: attemptOf(stimulus), now };
      case 'outcome':
        return { ...this.#finish(stimulus), to: attemptOf(stimulus), now };
    }
  }

  #outcomeOf(answer: Extract<Mail, { type: 'answer' }>): Outcome {
    const { type } = this.#evaluator.stepAt(answer.position);
    const outcome = { type: 'outcome', ...attemptOf(answer) } as const;
    try {
      return { ...outcome, result: 'accept' in type ? type.accept(answer.replies) : null, failure: null };
    } catch (error) {
      return {
        ...outcome,
        result: error instanceof StepError ? error.result : undefined,
        failure: failureOf(error),
      };
    }
  }

  /** The result waits in the step's record, and only the failure goes to the chart. */
  #finish(outcome: Outcome): StepEvent {
    if (outcome.failure?.code === 'interrupted') return { type: 'INTERRUPT', failure: outcome.failure };
    const { failure, result } = this.#evaluator.admit(outcome.result, outcome.failure);
    if (this.#tree.isLive(outcome)) this.#update(outcome, (step) => ({ ...step, result }));
    return { type: 'FINISH', failure };
  }

  #deliver(event: TreeEvent, turn: Turn): void {
    const effects = this.#tree.advance(event);
    // An answer has effects of its own, which join the end of this list while it is walked.
    for (const effect of effects) {
      if (effect.type === 'evaluate.start') turn.ready.set(effect.position, attemptOf(effect));
      else if (effect.type === 'evaluate.verdict')
        effects.push(...this.#tree.advance(this.#judge(effect, turn)));
      else if (effect.type === 'evaluate.conclusion') {
        turn.conclusion = this.#evaluator.conclude(effect.outcome);
        effects.push(
          ...this.#tree.advance({ type: 'CONCLUDE', failure: turn.conclusion.failure, now: turn.now }),
        );
      } else this.#record(effect, turn);
    }
  }

  #judge(ended: Attempt & { failure: Failure | null }, { now }: Turn): TreeEvent {
    const to = attemptOf(ended);
    const { result, failure, tolerated } = this.#evaluator.judge(this.#stepOf(to), ended.failure);
    this.#update(to, (step) => ({ ...step, result }));
    return failure ? { type: tolerated ? 'TOLERATE' : 'FAIL', failure, to, now } : { type: 'PASS', to, now };
  }

  #prepare(attempt: Attempt, { now, plans }: Turn): StepEvent {
    const step = this.#evaluator.stepAt(attempt.position);
    const plan = this.#evaluator.plan(attempt);
    const resolved = 'resolved' in plan ? plan.resolved : undefined;
    plans.set(attempt.position, plan);
    this.#steps.set(attempt.position, {
      ...attempt,
      stepId: step.id,
      index: Number(attempt.position),
      type: step.type.type,
      target: resolved ? formatTarget(resolved.target) : step.target.written,
      state: 'running',
      inputs: resolved?.with ?? {},
      result: undefined,
      error: null,
      startedAt: null,
      finishedAt: null,
    });
    const deadline = step.timeoutMs === undefined ? null : now + step.timeoutMs;
    switch (plan.action) {
      case 'skip':
        return { type: 'SKIP' };
      case 'fail':
        return { type: 'FINISH', failure: plan.failure };
      case 'ask':
        return { type: 'ASK', deadline };
      case 'execute':
        return { type: 'EXECUTE', deadline, repeatable: 'pure' in step.type && step.type.pure === true };
    }
  }

  #record(act: Act, turn: Turn): void {
    const { journal } = turn;
    const { playbook, procedure, run } = this.#facts;
    const plan = 'position' in act ? turn.plans.get(act.position) : undefined;
    switch (act.type) {
      case 'run.started':
        return journal.runStarted({
          playbook: playbook.ref,
          actor: run.actor,
          title: playbook.title,
          step_count: procedure.steps.length,
        });
      case 'run.ended': {
        const { outputs = {}, report = null } = turn.conclusion ?? {};
        const { position, code, message } = act.failure ?? {};
        const source = position === undefined ? '' : `Step ${this.#evaluator.stepAt(position).id} failed: `;
        return journal.runEnded(act.outcome, {
          outputs,
          report,
          error: code ? { code, message: source + message } : null,
        });
      }
      case 'step.started':
        return this.#update(act, (step) => journal.stepStarted(step));
      case 'step.ended':
        this.#update(act, (step) => journal.stepEnded(step, act.state, act.failure, this.#exitCodeOf(step)));
        return this.#evaluator.remember(this.#stepOf(act));
      case 'ask':
        if (plan?.action !== 'ask') throw new Error(`Step ${act.position} has no question to ask.`);
        return this.#update(act, (step) => journal.asked(step, this.#newId(), plan.question, act.deadline));
      case 'askRecovery':
        return this.#update(act, (step) =>
          journal.asked(step, this.#newId(), recoveryQuestion(step.stepId), null),
        );
      case 'expire':
      case 'withdraw':
        return journal.closePrompt(act.type, act);
      case 'execute':
        if (plan?.action !== 'execute') throw new Error(`Step ${act.position} has nothing to execute.`);
        turn.launches.push({
          ...attemptOf(act),
          step: this.#evaluator.stepAt(act.position),
          resolved: plan.resolved,
        });
        return;
      case 'stop':
        turn.stops.push(attemptOf(act));
    }
  }

  #exitCodeOf({ position, result }: StepRecord): number | undefined {
    const code: Json | undefined = isJsonObject(result) ? result.exit_code : undefined;
    return this.#evaluator.stepAt(position).type.startsProcess && typeof code === 'number' ? code : undefined;
  }

  #stepOf({ position }: Attempt): StepRecord {
    const step = this.#steps.get(position);
    if (!step) throw new Error(`Step ${position} is in the snapshot but has no row.`);
    return step;
  }

  #update(attempt: Attempt, change: (step: StepRecord) => StepRecord): void {
    this.#steps.set(attempt.position, change(this.#stepOf(attempt)));
  }
}
