import { assign, enqueueActions, setup } from 'xstate';
import type { Failure } from '../protocol/errors.js';
import type { StepOutcome } from '../protocol/states.js';
import { attemptOf, noteEffect, type Attempt, type Effect } from './effects.js';

const MAX_UNASKED_RESUMES = 3;

const TIMED_OUT: Failure = { code: 'timeout', message: 'The step ran past its timeout.' };
const UNANSWERED: Failure = { code: 'timeout', message: 'Nobody answered before the timeout.' };
const CANCELLED: Failure = { code: 'cancelled', message: 'The step was cancelled.' };
const WORKER_LOST: Failure = {
  code: 'interrupted',
  message: 'The worker stopped during this step, so it may or may not have run.',
};

export interface StepChartContext extends Attempt {
  readonly deadline: number | null;
  /** How many more interruptions are resumed without asking. */
  readonly unaskedResumes: number;
  /** Its work is a sub-run, which is rows of its own and so outlives any worker. */
  readonly delegated: boolean;
  readonly failure: Failure | null;
}

/** Events for one attempt: the evaluator's answers, the executor's outcome, and the closing of a prompt. */
export type StepEvent =
  | { type: 'SKIP' }
  | { type: 'EXECUTE'; deadline: number | null; repeatable: boolean }
  | { type: 'ASK' | 'DELEGATE'; deadline: number | null }
  | { type: 'SUBRUN_WORKS' | 'SUBRUN_WAITS' }
  | { type: 'FINISH'; failure: Failure | null }
  | { type: 'INTERRUPT'; failure: Failure }
  | { type: 'EXPIRE' }
  | { type: 'RESUME' }
  | { type: 'ABORT' }
  | { type: 'PASS' }
  | { type: 'TOLERATE' | 'FAIL'; failure: Failure };

type AnyStepEvent = StepEvent | { type: 'CANCEL' } | { type: 'TICK' | 'RECOVER'; now: number };

export interface StepOutput {
  /** Set when the step's block must not go on. */
  readonly failure: Failure | null;
}

type PlainEffect =
  | 'evaluate.start'
  | 'step.started'
  | 'execute'
  | 'startSubrun'
  | 'stop'
  | 'askRecovery'
  | 'expire'
  | 'withdraw';

const step = setup({
  types: {
    context: {} as StepChartContext,
    events: {} as AnyStepEvent,
    input: {} as { position: string },
    output: {} as StepOutput,
    tags: {} as 'working' | 'waiting' | 'asking' | 'recovering' | 'preparing' | 'executing',
  },
  actions: {
    request: (args, type: PlainEffect) => noteEffect(args, { type, ...attemptOf(args.context) }),
    effect: (args, effect: Effect) => noteEffect(args, effect),
    recordEnd: (args, params: { state?: StepOutcome }) => {
      const { failure } = args.context;
      const state = params.state ?? (failure ? (`failed:${failure.code}` as const) : 'completed');
      noteEffect(args, { type: 'step.ended', ...attemptOf(args.context), state, failure });
    },
    takeDeadline: assign(({ event }) => ({ deadline: 'deadline' in event ? event.deadline : null })),
    delegate: assign({ delegated: true }),
    clearDeadline: assign({ deadline: null }),
    takeFailure: assign(({ event }) => ({ failure: 'failure' in event ? event.failure : null })),
    failWith: assign((_, failure: Failure) => ({ failure })),
    // Work that succeeded just before it was told to stop did succeed, and its row says so.
    blameStop: assign(({ event }, reason: Failure) => ({
      failure: event.type === 'FINISH' && event.failure === null ? null : reason,
    })),
    noteInterruption: assign(({ event }) => ({
      failure: event.type === 'INTERRUPT' ? event.failure : WORKER_LOST,
    })),
    allowResumes: enqueueActions(({ context, event, enqueue }) => {
      if (event.type !== 'EXECUTE' || !event.repeatable || context.attempt > 1) return;
      enqueue.assign({ unaskedResumes: MAX_UNASKED_RESUMES });
    }),
    nextAttempt: assign(({ context }) => ({
      attempt: context.attempt + 1,
      unaskedResumes: Math.max(0, context.unaskedResumes - 1),
      failure: null,
    })),
  },
  guards: {
    isOverdue: ({ context, event }) =>
      'now' in event && context.deadline !== null && event.now >= context.deadline,
    isOwnWork: ({ context }) => !context.delegated,
    mayResumeUnasked: ({ context }) => context.unaskedResumes > 0,
  },
});

const request = <Type extends PlainEffect>(params: Type): { type: 'request'; params: Type } => ({
  type: 'request',
  params,
});
const recordEnd = { type: 'recordEnd', params: {} } as const;
const WORK_ENDS = {
  FINISH: { target: 'judging', actions: 'takeFailure' },
  TICK: { guard: 'isOverdue', target: 'timingOut', actions: request('stop') },
  CANCEL: { target: 'cancelling', actions: request('stop') },
} as const;
const cancelPrompt = {
  target: 'cancelled',
  actions: [request('withdraw'), { type: 'failWith', params: CANCELLED }, recordEnd],
} as const;

/** One step, from its `when` to its verdict. It decides only: what it wants done leaves as effects. */
export const stepMachine = step.createMachine({
  id: 'step',
  context: ({ input }) => ({
    ...input,
    attempt: 1,
    deadline: null,
    unaskedResumes: 0,
    delegated: false,
    failure: null,
  }),
  output: ({ event }) => ({ failure: null, ...(event as { output?: StepOutput }).output }),
  initial: 'preparing',
  states: {
    preparing: {
      description: 'Waits for `when` and the templates. A worker that is shutting down parks the run here.',
      tags: ['working', 'preparing'],
      entry: request('evaluate.start'),
      on: {
        SKIP: 'skipped',
        EXECUTE: { target: 'executing', actions: [request('step.started'), 'takeDeadline', 'allowResumes'] },
        ASK: { target: 'awaitingInput', actions: [request('step.started'), 'takeDeadline'] },
        DELEGATE: { target: 'inSubrun', actions: [request('step.started'), 'takeDeadline', 'delegate'] },
        FINISH: { target: 'judging', actions: [request('step.started'), 'takeFailure'] },
        CANCEL: 'cancelled',
        RECOVER: { target: 'preparing', reenter: true },
      },
    },
    executing: {
      tags: ['working', 'executing'],
      entry: request('execute'),
      exit: 'clearDeadline',
      on: { ...WORK_ENDS, INTERRUPT: 'interrupted', RECOVER: 'interrupted' },
    },
    inSubrun: {
      entry: request('startSubrun'),
      exit: 'clearDeadline',
      on: WORK_ENDS,
      initial: 'working',
      states: {
        working: { tags: 'working', on: { SUBRUN_WAITS: 'waiting' } },
        waiting: { tags: 'waiting', on: { SUBRUN_WORKS: 'working' } },
      },
    },
    timingOut: {
      tags: ['working', 'executing'],
      on: {
        FINISH: { target: 'judging', actions: { type: 'blameStop', params: TIMED_OUT } },
        CANCEL: 'cancelling',
        INTERRUPT: 'interrupted',
        RECOVER: { guard: 'isOwnWork', target: 'interrupted' },
      },
    },
    cancelling: {
      description: 'However the work ends from here, nobody is asked and nothing is run again.',
      tags: ['working', 'executing'],
      on: {
        FINISH: { target: 'cancelled', actions: [{ type: 'blameStop', params: CANCELLED }, recordEnd] },
        INTERRUPT: { target: 'cancelled', actions: ['noteInterruption', recordEnd] },
        RECOVER: { guard: 'isOwnWork', target: 'cancelled', actions: ['noteInterruption', recordEnd] },
      },
    },
    interrupted: {
      entry: ['noteInterruption', recordEnd],
      always: [{ guard: 'mayResumeUnasked', target: 'preparing', actions: 'nextAttempt' }, 'recovering'],
    },
    recovering: {
      description: 'The outcome is unknown, so the operator chooses.',
      tags: 'recovering',
      entry: request('askRecovery'),
      on: {
        RESUME: { target: 'preparing', actions: 'nextAttempt' },
        SKIP: 'skipped',
        ABORT: 'failed',
        CANCEL: { target: 'cancelled', actions: request('withdraw') },
      },
    },
    awaitingInput: {
      tags: 'asking',
      entry: {
        type: 'effect',
        params: ({ context }) => ({ type: 'ask', ...attemptOf(context), deadline: context.deadline }),
      },
      exit: 'clearDeadline',
      on: {
        FINISH: { target: 'judging', actions: 'takeFailure' },
        TICK: { guard: 'isOverdue', target: 'expiring', actions: request('expire') },
        CANCEL: cancelPrompt,
      },
    },
    expiring: {
      description: 'The prompt is a row, so the database says whether the expiry or an answer came first.',
      tags: 'asking',
      on: {
        EXPIRE: { target: 'judging', actions: { type: 'failWith', params: UNANSWERED } },
        FINISH: { target: 'judging', actions: 'takeFailure' },
        CANCEL: cancelPrompt,
      },
    },
    judging: {
      description: 'Waits for `on_error`.',
      tags: 'working',
      entry: {
        type: 'effect',
        params: ({ context }) => ({
          type: 'evaluate.verdict',
          ...attemptOf(context),
          failure: context.failure,
        }),
      },
      on: {
        PASS: { target: 'completed', actions: recordEnd },
        TOLERATE: { target: 'completed', actions: ['takeFailure', recordEnd] },
        FAIL: { target: 'failed', actions: ['takeFailure', recordEnd] },
      },
    },
    completed: { type: 'final' },
    cancelled: { type: 'final' },
    skipped: { type: 'final', entry: { type: 'recordEnd', params: { state: 'skipped' } } },
    failed: { type: 'final', output: ({ context }) => ({ failure: context.failure }) },
  },
});
