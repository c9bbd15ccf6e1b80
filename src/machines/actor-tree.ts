import {
  createActor,
  type Actor,
  type AnyActorRef,
  type AnyMachineSnapshot,
  type InspectionEvent,
} from 'xstate';
import type { RunOutcome, RunState } from '../protocol/states.js';
import type { BlockContext } from './block-machine.js';
import type { Clock, RunSnapshot } from './decision.js';
import { attemptOf, takeEffects, type Attempt, type Effect } from './effects.js';
import { runMachine, type Activity, type RunChartEvent, type RunInput } from './run-machine.js';
import type { StepChartContext, StepEvent } from './step-setup.js';

/** Raise it when a stored snapshot would mean something else to these charts. */
export const SNAPSHOT_FORMAT = 1;

export type TreeEvent = (
  Exclude<RunChartEvent, { type: 'RECOVER' }> | { type: 'RECOVER' } | (StepEvent & { readonly to: Attempt })
) & {
  readonly now: number;
};

export type Inspect = (event: InspectionEvent) => void;

/** A run's live actors. Creating or restoring one runs nothing. */
export class ActorTree {
  readonly #run: Actor<typeof runMachine>;
  /** By position, outer steps first. Found again after each event. */
  #steps = new Map<string, AnyActorRef>();
  #reported: { activity: Activity; now: number; snapshot: unknown } | undefined;

  constructor(input: RunInput, snapshot: RunSnapshot | null, inspect?: Inspect) {
    this.#run = createActor(runMachine, { input, snapshot: snapshot ?? undefined, inspect });
    // With no observer XState rethrows from a timer, which would end the process and every other run.
    this.#run.subscribe({ error: () => undefined });
    this.#run.start();
    this.#settle();
  }

  /** Delivers one event and returns the effects that it caused, in order. An event for a past attempt is dropped. */
  advance(event: TreeEvent): Effect[] {
    const { now } = event;
    if ('to' in event) this.#actorOf(event.to)?.send(event);
    else this.#tell(event.type === 'RECOVER' ? { type: 'RECOVER', lostMs: this.#lostMs(now) } : event);
    if (event.type === 'TICK' || event.type === 'RECOVER') {
      for (const step of this.#steps.values()) {
        const { status, context } = snapshotOf(step);
        const isConcerned =
          event.type === 'RECOVER' || ((context as StepChartContext).deadline ?? Infinity) <= now;
        if (status === 'active' && isConcerned) step.send(event);
      }
    }
    this.#settle();
    this.#reportActivity(now);
    return takeEffects(this.#run.system);
  }

  /** The same as a `TICK` before any deadline, for less. */
  passTime(now: number): Effect[] {
    this.#reportActivity(now);
    return takeEffects(this.#run.system);
  }

  has(position: string): boolean {
    return this.#steps.has(position);
  }

  isLive(attempt: Attempt): boolean {
    return this.#actorOf(attempt) !== undefined;
  }

  persist(): RunSnapshot {
    return this.#run.getPersistedSnapshot();
  }

  /** The chart's state, as one of the six that the API shows. */
  get state(): RunState {
    const { value } = this.#run.getSnapshot();
    if (value === 'pending' || value === 'completed' || value === 'failed' || value === 'cancelled')
      return value;
    return this.#hasTag('asking') || this.#hasTag('recovering') ? 'awaiting_input' : 'running';
  }

  /** Whether this worker has something of the run's in hand. If not, the run needs no worker. */
  get isExecuting(): boolean {
    return this.#hasTag('collecting') || this.#hasTag('busy', ({ work }) => work === 'executor');
  }

  /** Whether a step is ready to begin and has not been told how. */
  get isHeld(): boolean {
    return this.#hasTag('preparing');
  }

  /** The steps that are ready to begin and have not been told how. */
  get held(): Attempt[] {
    return [...this.#steps.values()]
      .map(snapshotOf)
      .flatMap((step) => (step.hasTag('preparing') ? attemptOf(step.context as Attempt) : []));
  }

  get clock(): Clock {
    const { value } = this.#run.getSnapshot();
    const waits = typeof value === 'string' ? value === 'awaitingLock' : value.active.activity !== 'working';
    return waits ? 'stopped' : 'running';
  }

  /** When the next `TICK` is due. Deadlines are data, since a restored actor has lost its timers. */
  get deadline(): number | null {
    const deadline = Math.min(this.#run.getSnapshot().context.deadline ?? Infinity, this.#stepDeadline());
    return deadline === Infinity ? null : deadline;
  }

  blocksInFinally(): { owner: string; outcome: RunOutcome }[] {
    return [this.#run, ...this.#steps.values()]
      .flatMap(childrenOf)
      .map(snapshotOf)
      .filter((block) => block.matches('finally'))
      .map(({ context }) => ({
        owner: (context as BlockContext).owner,
        outcome: (context as BlockContext).outcome,
      }));
  }

  #stepDeadline(): number {
    return Math.min(
      ...Array.from(
        this.#steps.values(),
        (step) => (snapshotOf(step).context as StepChartContext).deadline ?? Infinity,
      ),
    );
  }

  /** How long the run has had something to do and no worker: since its last event, or since a step fell due. */
  #lostMs(now: number): number | null {
    if (this.isExecuting || this.isHeld) return null;
    const due = this.#stepDeadline();
    return due === this.deadline ? Math.max(0, now - due) : 0;
  }

  #tell(event: RunChartEvent | { type: Activity; now: number }): void {
    if (this.#run.getSnapshot().status === 'active') this.#run.send(event);
  }

  /** Telling the run the same again, at the same time and in the same state, would change nothing. */
  #reportActivity(now: number): void {
    const [activity, last] = [this.#activity(), this.#reported];
    if (!activity) return;
    if (last?.activity === activity && last.now === now && last.snapshot === this.#run.getSnapshot()) return;
    this.#tell({ type: activity, now });
    this.#reported = { activity, now, snapshot: this.#run.getSnapshot() };
  }

  /** A group or a loop does what the steps in it do, and nothing of its own. */
  #activity(): Activity | undefined {
    if (this.#hasTag('working') || this.#hasTag('busy', ({ work }) => work !== 'block')) return 'WORKING';
    if (this.#hasTag('recovering')) return 'RECOVERING';
    if (this.#hasTag('asking')) return 'ASKING';
    return this.#hasTag('waiting') ? 'WAITING' : undefined;
  }

  #hasTag(tag: string, where: (context: StepChartContext) => boolean = () => true): boolean {
    for (const step of this.#steps.values()) {
      const snapshot = snapshotOf(step);
      if (snapshot.hasTag(tag) && where(snapshot.context as StepChartContext)) return true;
    }
    return false;
  }

  #actorOf({ position, attempt }: Attempt): AnyActorRef | undefined {
    const step = this.#steps.get(position);
    return step && (snapshotOf(step).context as Attempt).attempt === attempt ? step : undefined;
  }

  #settle(): void {
    const snapshot = this.#run.getSnapshot();
    if (snapshot.status === 'error') throw snapshot.error;
    this.#steps = new Map(stepsUnder(this.#run).map((step) => [step.id, step]));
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
