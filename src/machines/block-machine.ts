import { assign, enqueueActions, setup } from 'xstate';
import type { RunFailure } from './effects.js';
import { stepMachine, type StepOutput } from './step-machine.js';

export interface BlockInput {
  /** What comes before a step's index in its position: nothing for the run's body. */
  readonly prefix: string;
  readonly size: number;
}

export interface BlockContext extends BlockInput {
  readonly next: number;
  readonly failure: RunFailure | null;
}

export interface BlockOutput {
  readonly failure: RunFailure | null;
}

type BlockEvent = { type: 'CANCEL' } | { type: 'xstate.done.actor.*'; actorId: string; output: StepOutput };

/** A list of steps. It spawns each as a child actor, named by its position, and forgets it once it is done. */
export const blockMachine = setup({
  types: {
    context: {} as BlockContext,
    events: {} as BlockEvent,
    input: {} as BlockInput,
    output: {} as BlockOutput,
  },
  actors: { step: stepMachine },
  actions: {
    spawnNext: enqueueActions(({ context, enqueue }) => {
      const position = `${context.prefix}${context.next}`;
      enqueue.spawnChild('step', { id: position, input: { position } });
      enqueue.assign({ next: context.next + 1 });
    }),
    release: enqueueActions(({ event, enqueue }) => {
      if ('actorId' in event) enqueue.stopChild(event.actorId);
    }),
    keepFailure: assign(({ event }) => ({
      failure:
        'output' in event && event.output.failure
          ? { ...event.output.failure, position: event.actorId }
          : null,
    })),
    cancelSteps: enqueueActions(({ self, enqueue }) => {
      for (const id of Object.keys(self.getSnapshot().children)) enqueue.sendTo(id, { type: 'CANCEL' });
    }),
  },
  guards: {
    stepFailed: ({ event }) => 'output' in event && event.output.failure !== null,
    hasMore: ({ context }) => context.next < context.size,
  },
}).createMachine({
  id: 'block',
  context: ({ input }) => ({ ...input, next: 0, failure: null }),
  output: ({ context }) => ({ failure: context.failure }),
  initial: 'choosing',
  states: {
    choosing: {
      always: [{ guard: 'hasMore', target: 'running', actions: 'spawnNext' }, 'done'],
    },
    running: {
      on: {
        'xstate.done.actor.*': [
          { guard: 'stepFailed', target: 'done', actions: ['release', 'keepFailure'] },
          { target: 'choosing', actions: 'release' },
        ],
        CANCEL: { target: 'cancelling', actions: 'cancelSteps' },
      },
    },
    cancelling: {
      on: { 'xstate.done.actor.*': { target: 'done', actions: 'release' } },
    },
    done: { type: 'final' },
  },
});
