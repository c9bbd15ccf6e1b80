import { assign, sendTo, setup, spawnChild, stopChild } from 'xstate';
import type { Failure } from '../protocol/errors.js';
import type { RunOutcome } from '../protocol/states.js';
import { blockMachine, type BlockOutput } from './block-machine.js';
import { noteEffect, type Effect, type RunFailure } from './effects.js';

export interface RunInput {
  readonly stepCount: number;
  readonly timeoutMs: number;
}

interface RunContext {
  readonly stepCount: number;
  /** What was left of the run's timeout at the last event. */
  readonly remainingMs: number;
  /** Null while the clock is stopped. */
  readonly deadline: number | null;
  readonly outcome: RunOutcome;
  readonly failure: RunFailure | null;
}

export type RunChartEvent =
  | { type: 'START' | 'TICK' | 'RECOVER'; now: number }
  | { type: 'CANCEL'; actor: string }
  | { type: 'CONCLUDE'; failure: Failure | null };

/** What the steps are doing, taken together. The run is told after every event. */
export type Activity = 'WORKING' | 'WAITING' | 'ASKING' | 'RECOVERING';

type AnyRunEvent =
  RunChartEvent | { type: Activity; now: number } | { type: 'xstate.done.actor.body'; output: BlockOutput };

const nowOf = (event: AnyRunEvent): number => ('now' in event ? event.now : 0);

/** A whole run. It spawns its body as a block, keeps the run's clock, and decides how the run ends. */
export const runMachine = setup({
  types: { context: {} as RunContext, events: {} as AnyRunEvent, input: {} as RunInput },
  actors: { block: blockMachine },
  actions: {
    effect: (args, effect: Effect) => noteEffect(args, effect),
    recordEnd: (args, outcome: RunOutcome) =>
      noteEffect(args, { type: 'run.ended', outcome, failure: args.context.failure }),
    startClock: assign(({ context, event }) => ({ deadline: nowOf(event) + context.remainingMs })),
    readClock: assign(({ context: { deadline }, event }) =>
      deadline !== null && 'now' in event ? { remainingMs: deadline - event.now } : {},
    ),
    stopClock: assign({ deadline: null }),
    noteCancel: assign(({ event }) => ({
      outcome: 'cancelled' as const,
      failure:
        event.type === 'CANCEL'
          ? { code: 'cancelled' as const, message: `Cancelled by ${event.actor}.` }
          : {
              code: 'timeout' as const,
              message: 'The run went past its timeout. `runtime.timeout` sets it.',
            },
    })),
    noteFailure: assign(({ context, event }) => {
      const failure = 'output' in event ? event.output.failure : 'failure' in event ? event.failure : null;
      return failure && !context.failure ? { outcome: 'failed' as const, failure } : {};
    }),
  },
  guards: {
    isOverdue: ({ context, event }) => context.deadline !== null && nowOf(event) >= context.deadline,
    endsAs: ({ context }, outcome: RunOutcome) => context.outcome === outcome,
  },
}).createMachine({
  id: 'run',
  context: ({ input }) => ({
    stepCount: input.stepCount,
    remainingMs: input.timeoutMs,
    deadline: null,
    outcome: 'completed',
    failure: null,
  }),
  initial: 'pending',
  states: {
    pending: {
      on: {
        START: { target: 'active', actions: { type: 'effect', params: { type: 'run.started' } } },
        CANCEL: { target: 'concluding', actions: 'noteCancel' },
      },
    },
    active: {
      entry: spawnChild('block', {
        id: 'body',
        input: ({ context }) => ({ prefix: '', size: context.stepCount }),
      }),
      on: {
        'xstate.done.actor.body': { target: 'concluding', actions: [stopChild('body'), 'noteFailure'] },
        CANCEL: 'cancelling',
      },
      initial: 'working',
      states: {
        working: {
          entry: 'startClock',
          exit: ['readClock', 'stopClock'],
          on: {
            WORKING: { actions: 'readClock' },
            WAITING: 'waiting',
            ASKING: 'awaitingInput',
            RECOVERING: 'recovering',
            TICK: { guard: 'isOverdue', target: '#run.cancelling' },
            // Time with no worker is not the run's fault, or a long outage would cancel it on `resume`.
            RECOVER: { actions: 'startClock' },
          },
        },
        waiting: { description: 'For a sub-run that is itself waiting.', on: { WORKING: 'working' } },
        awaitingInput: { on: { WORKING: 'working' } },
        recovering: { on: { WORKING: 'working' } },
      },
    },
    cancelling: {
      entry: ['noteCancel', sendTo('body', { type: 'CANCEL' })],
      on: { 'xstate.done.actor.body': { target: 'concluding', actions: stopChild('body') } },
    },
    concluding: {
      description: 'Waits for `outputs` and `report`. A fault in them never hides an earlier failure.',
      entry: {
        type: 'effect',
        params: ({ context }) => ({ type: 'evaluate.conclusion', outcome: context.outcome }),
      },
      on: { CONCLUDE: { target: 'ending', actions: 'noteFailure' } },
    },
    ending: {
      always: [
        { guard: { type: 'endsAs', params: 'completed' }, target: 'completed' },
        { guard: { type: 'endsAs', params: 'cancelled' }, target: 'cancelled' },
        'failed',
      ],
    },
    completed: { type: 'final', entry: { type: 'recordEnd', params: 'completed' } },
    failed: { type: 'final', entry: { type: 'recordEnd', params: 'failed' } },
    cancelled: { type: 'final', entry: { type: 'recordEnd', params: 'cancelled' } },
  },
});
