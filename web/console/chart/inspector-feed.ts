import type { createInspector } from '@statelyai/inspect';
import type { Chart, ChartName, Frame } from '#protocol/console';
import type { AnyActorRef } from 'xstate';

type Inspector = Pick<ReturnType<typeof createInspector>, 'actor' | 'event' | 'snapshot'>;

/** Tells a Stately inspector of a run's actors and transitions. Frames hold names only, so no secret or output can pass. */
export class InspectorFeed {
  readonly #inspector: Inspector;
  readonly #charts: Readonly<Record<ChartName, Chart>>;
  /** As much of an actor as the inspector reads. */
  readonly #actors = new Map<string, AnyActorRef>();
  #sent = 0;

  constructor(inspector: Inspector, charts: Readonly<Record<ChartName, Chart>>) {
    this.#inspector = inspector;
    this.#charts = charts;
  }

  /** Takes all of the run's frames so far, and sends those that are new. */
  update(frames: readonly Frame[]): void {
    for (const frame of frames.slice(this.#sent)) {
      const snapshot = {
        status: frame.isDone ? 'done' : 'active',
        value: frame.value,
        context: {},
        children: {},
      } as const;
      const actor = this.#actorOf(frame, frames);
      this.#inspector.event(actor, { type: frame.event });
      this.#inspector.snapshot(actor, snapshot, { event: { type: frame.event } });
    }
    this.#sent = Math.max(this.#sent, frames.length);
  }

  #actorOf({ id, parent, chart, step, value }: Frame, frames: readonly Frame[]): AnyActorRef {
    const known = this.#actors.get(id);
    if (known) return known;
    const above = this.#actors.get(parent ?? '') ?? frames.find((frame) => frame.id === parent);
    const _parent = above && ('chart' in above ? this.#actorOf(above, frames) : above);
    const logic = { config: this.#charts[chart].definition };
    const actor = { sessionId: `${chart} ${step}`.trim(), logic, _parent } as unknown as AnyActorRef;
    this.#actors.set(id, actor);
    this.#inspector.actor(actor, { status: 'active', value, context: {} });
    return actor;
  }
}
