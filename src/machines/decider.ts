import type { Failure } from '../protocol/errors.js';
import { formatTarget } from '../protocol/target.js';
import { ActorTree, type Inspect, type TreeEvent } from './actor-tree.js';
import type { Decision, Outcome, RunSnapshot, StepRecord, Stimulus } from './decision.js';
import { attemptOf, type Attempt } from './effects.js';
import { Evaluator, type RunFacts } from './evaluator.js';
import { Recorder, type RecorderParts } from './recorder.js';
import type { StepEvent } from './step-machine.js';
import { StepRecords } from './step-records.js';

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
  readonly recorder: Recorder;
  /** Steps that wait to begin, by position. */
  readonly ready: Map<string, Attempt>;
}

const RECOVERY_EVENTS = { resume: 'RESUME', skip: 'SKIP', abort: 'ABORT' } as const;

/**
 * Turns what has happened into what to commit and what to do next, with no I/O and no clock. It passes events
 * to the charts and their questions to the evaluator, until both are quiet.
 */
export class Decider {
  readonly #parts: RecorderParts;
  readonly #tree: ActorTree;

  constructor(facts: RunFacts, stored: StoredRun, { newId, inspect }: DeciderOptions) {
    const { steps, timeoutMs } = facts.procedure;
    this.#tree = new ActorTree({ stepCount: steps.length, timeoutMs }, stored.snapshot, inspect);
    this.#parts = { facts, newId, evaluator: new Evaluator(facts), steps: new StepRecords() };
    for (const step of stored.steps) {
      this.#parts.steps.put(step);
      this.#parts.evaluator.remember(step);
    }
  }

  /** With `mayStartSteps` off, the run stops before its next step and is due again at once. */
  decide(stimuli: readonly Stimulus[], now: number, { mayStartSteps = true } = {}): Decision {
    const tree = this.#tree;
    const clockBefore = tree.clock;
    const recorder = new Recorder(this.#parts, now);
    const turn: Turn = { now, recorder, ready: new Map() };
    for (const stimulus of stimuli) this.#deliver(this.#eventOf(stimulus, now), turn);
    // Steps begin only when all the news is in, so a cancel that came with an outcome is in time to stop the next.
    for (const attempt of mayStartSteps ? turn.ready.values() : []) {
      turn.ready.delete(attempt.position);
      if (tree.isLive(attempt)) this.#deliver({ ...this.#prepare(attempt, turn), to: attempt, now }, turn);
    }
    const { deadline, clock, state } = tree;
    return {
      changes: recorder.changes({
        snapshot: tree.persist(),
        state,
        clock: clock === clockBefore ? null : clock,
      }),
      launches: recorder.launches,
      stops: recorder.stops,
      deadline,
      park: tree.isExecuting ? null : { wakeAt: tree.isHeld ? now : deadline },
    };
  }

  #eventOf(stimulus: Stimulus, now: number): TreeEvent {
    if (stimulus.type === 'cancel') return { type: 'CANCEL', actor: stimulus.actor, now };
    if (!('position' in stimulus)) {
      return { type: ({ start: 'START', recover: 'RECOVER', tick: 'TICK' } as const)[stimulus.type], now };
    }
    const to = attemptOf(stimulus);
    switch (stimulus.type) {
      case 'expired':
        return { type: 'EXPIRE', to, now };
      case 'recovery':
        return { type: RECOVERY_EVENTS[stimulus.choice], to, now };
      case 'subrunClock':
        return { type: stimulus.clock === 'running' ? 'SUBRUN_WORKS' : 'SUBRUN_WAITS', to, now };
      case 'answer':
        return { ...this.#finish({ ...to, ...this.#parts.evaluator.accept(to, stimulus.replies) }), to, now };
      case 'outcome':
        return { ...this.#finish(stimulus), to, now };
    }
  }

  /** The result waits in the step's record, and only the failure goes to the chart. */
  #finish(outcome: Omit<Outcome, 'type'>): StepEvent {
    const { evaluator, steps } = this.#parts;
    if (outcome.failure?.code === 'interrupted') return { type: 'INTERRUPT', failure: outcome.failure };
    const { failure, result } = evaluator.admit(outcome.result, outcome.failure);
    const usage = outcome.usage ?? null;
    if (this.#tree.isLive(outcome)) steps.update(outcome, (step) => ({ ...step, result, usage }));
    return { type: 'FINISH', failure };
  }

  #deliver(event: TreeEvent, turn: Turn): void {
    const { now, recorder } = turn;
    const effects = this.#tree.advance(event);
    // An answer has effects of its own, which join the end of this list while it is walked.
    const answer = (reply: TreeEvent): number => effects.push(...this.#tree.advance(reply));
    for (const effect of effects) {
      if (effect.type === 'evaluate.start') turn.ready.set(effect.position, attemptOf(effect));
      else if (effect.type === 'evaluate.verdict')
        answer({ ...this.#judge(effect), to: attemptOf(effect), now });
      else if (effect.type === 'evaluate.conclusion') {
        recorder.conclusion = this.#parts.evaluator.conclude(effect.outcome);
        answer({ type: 'CONCLUDE', failure: recorder.conclusion.failure, now });
      } else recorder.record(effect);
    }
  }

  #judge(ended: Attempt & { failure: Failure | null }): StepEvent {
    const { evaluator, steps } = this.#parts;
    const { result, failure, tolerated } = evaluator.judge(steps.at(ended), ended.failure);
    steps.update(ended, (step) => ({ ...step, result }));
    return failure ? { type: tolerated ? 'TOLERATE' : 'FAIL', failure } : { type: 'PASS' };
  }

  #prepare(attempt: Attempt, { now, recorder }: Turn): StepEvent {
    const { evaluator, steps } = this.#parts;
    const step = evaluator.stepAt(attempt.position);
    const plan = evaluator.plan(attempt);
    const resolved = 'resolved' in plan ? plan.resolved : undefined;
    recorder.plans.set(attempt.position, plan);
    steps.put({
      ...attempt,
      stepId: step.id,
      index: Number(attempt.position),
      type: step.type.type,
      target: resolved ? formatTarget(resolved.target) : step.target.written,
      state: 'running',
      inputs: resolved?.with ?? {},
      result: undefined,
      secretId: null,
      subrunId: null,
      usage: null,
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
      case 'subrun':
        return { type: 'DELEGATE', deadline };
      case 'execute':
        return { type: 'EXECUTE', deadline, repeatable: 'pure' in step.type && step.type.pure === true };
    }
  }
}
