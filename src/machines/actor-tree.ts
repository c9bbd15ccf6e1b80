import {
  createActor,
  type Actor,
  type AnyActorRef,
  type AnyMachineSnapshot,
  type InspectionEvent,
} from 'xstate';
import type { RunState } from '../protocol/states.js';
import type { Clock, RunSnapshot } from './decision.js';
import { takeEffects, type Attempt, type Effect } from './effects.js';
import { runMachine, type Activity, type RunChartEvent, type RunInput } from './run-machine.js';
import type { StepChartContext, StepEvent } from './step-machine.js';

/** Raise it when a stored snapshot would mean something else to these charts. */
export const SNAPSHOT_FORMAT = 1;

export type TreeEvent = (RunChartEvent | (StepEvent & { readonly to: Attempt })) & { readonly now: number };

export type Inspect = (event: InspectionEvent) => void;

/** A run's live actors. Creating or restoring one runs nothing. */
export class ActorTree {
  readonly #run: Actor<typeof runMachine>;

  constructor(input: RunInput, snapshot: RunSnapshot | null, inspect?: Inspect) {
    this.#run = createActor(runMachine, { input, snapshot: snapshot ?? undefined, inspect });
    // With no observer XState rethrows from a timer, which would end the process and every other run.
    this.#run.subscribe({ error: () => undefined });
    this.#run.start();
    this.#throwIfErrored();
  }

  /** Delivers one event and returns the effects that it caused, in order. An event for a past attempt is dropped. */
  advance(event: TreeEvent): Effect[] {
    if ('to' in event) this.#actorOf(event.to)?.send(event);
    // The run forgives the time since its last event only if it was left with work in hand.
    else if (event.type !== 'RECOVER' || this.isExecuting || this.isHeld) this.#tell(event);
    if (event.type === 'TICK' || event.type === 'RECOVER') {
      for (const step of this.#steps()) if (step.getSnapshot().status === 'active') step.send(event);
    }
    const activity = this.#activity();
    if (activity) this.#tell({ type: activity, now: event.now });
    this.#throwIfErrored();
    return takeEffects(this.#run.system);
  }

  isLive(attempt: Attempt): boolean {
    return this.#actorOf(attempt) !== undefined;
  }

  persist(): RunSnapshot {
    return this.#run.getPersistedSnapshot();
  }

  /** The chart's state, as one of the six that the API shows. */
  get state(): RunState {
    const snapshot = this.#run.getSnapshot();
    for (const state of ['pending', 'completed', 'failed', 'cancelled'] as const) {
      if (snapshot.matches(state)) return state;
    }
    return this.#hasTag('asking') || this.#hasTag('recovering') ? 'awaiting_input' : 'running';
  }

  /** Whether an executor's outcome is still to come. If not, the run needs no worker. */
  get isExecuting(): boolean {
    return this.#steps()
      .map(snapshotOf)
      .some((step) => step.hasTag('executing') && !(step.context as StepChartContext).delegated);
  }

  get clock(): Clock {
    const run = this.#run.getSnapshot();
    return run.matches('active') && !run.matches({ active: 'working' }) ? 'stopped' : 'running';
  }

  /** Whether a step is ready to begin and has not been told how. */
  get isHeld(): boolean {
    return this.#hasTag('preparing');
  }

  /** When the next `TICK` is due. Deadlines are data, since a restored actor has lost its timers. */
  get deadline(): number | null {
    const deadlines = [this.#run, ...this.#steps()].flatMap(
      (actor) => (snapshotOf(actor).context as { deadline: number | null }).deadline ?? [],
    );
    return deadlines.length > 0 ? Math.min(...deadlines) : null;
  }

  #tell(event: RunChartEvent | { type: Activity; now: number }): void {
    if (this.#run.getSnapshot().status === 'active') this.#run.send(event);
  }

  #activity(): Activity | undefined {
    if (this.#hasTag('working')) return 'WORKING';
    if (this.#hasTag('recovering')) return 'RECOVERING';
    if (this.#hasTag('asking')) return 'ASKING';
    return this.#hasTag('waiting') ? 'WAITING' : undefined;
  }

  #hasTag(tag: string): boolean {
    return this.#steps().some((step) => snapshotOf(step).hasTag(tag));
  }

  #actorOf({ position, attempt }: Attempt): AnyActorRef | undefined {
    return this.#steps().find(
      (step) => step.id === position && (snapshotOf(step).context as Attempt).attempt === attempt,
    );
  }

  #steps(): AnyActorRef[] {
    return stepsUnder(this.#run);
  }

  #throwIfErrored(): void {
    const snapshot = this.#run.getSnapshot();
    if (snapshot.status === 'error') throw snapshot.error;
  }
}

function snapshotOf(actor: AnyActorRef): AnyMachineSnapshot {
  return actor.getSnapshot() as AnyMachineSnapshot;
}

/** Blocks and steps alternate down the tree: the children of a run or a step are blocks. */
function stepsUnder(owner: AnyActorRef): AnyActorRef[] {
  return childrenOf(owner)
    .flatMap(childrenOf)
    .flatMap((step) => [step, ...stepsUnder(step)]);
}

function childrenOf(actor: AnyActorRef): AnyActorRef[] {
  return Object.values(snapshotOf(actor).children as Record<string, AnyActorRef>);
}
