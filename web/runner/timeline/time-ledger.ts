// Keeps account of where a run's time goes, in constant time for each event.
import type { RunEvent } from '#protocol/events';

/**
 * What time is spent on: executing, waiting for a person, or a delay such as a sleep, a pause between attempts or a
 * lock. A group, loop or sub-run is only `around` the steps that spend it. What an interrupted step did in the silence
 * before that was noticed is `unknown`.
 */
export type Activity = 'work' | 'people' | 'delay' | 'around' | 'unknown';

export interface Span {
  activity: Activity;
  readonly from: number;
  /** Undefined while it lasts. */
  to?: number | undefined;
}

/** A stretch of time, in milliseconds since the epoch. */
export interface Stretch {
  readonly from: number;
  readonly to: number;
}

/** Each moment counts once, as the first of these that applies. `other` is time between steps, or without a worker. */
export type Totals = Record<'work' | 'people' | 'delay' | 'unknown' | 'other', number>;

/** The id under which the wait for a lock is kept. No step can have it. */
export const LOCK = '@lock';

export class TimeLedger {
  readonly #spans = new Map<string, Span[]>();
  readonly #open = new Map<string, Span>();
  readonly #counts = { work: 0, people: 0, delay: 0, around: 0, unknown: 0 };
  readonly #totals: Totals = { work: 0, people: 0, delay: 0, unknown: 0, other: 0 };
  readonly #waits: Stretch[] = [];
  /** When a step was last at work. */
  #workedUntil = 0;
  #start: number | undefined;
  #latest = 0;
  /** The time of the last event before `#latest`. */
  #previous = 0;
  #hasEnded = false;

  /** `parentOf` gives the step around a step. */
  take(event: RunEvent, parentOf: (id: string) => string): void {
    const now = Math.max(Date.parse(event.ts), this.#latest);
    if (this.#start === undefined) this.#start = this.#latest = this.#previous = this.#workedUntil = now;
    this.#totals[this.#prevailing()] += now - this.#latest;
    if (this.#counts.work > 0 && now > this.#latest) {
      if (this.#latest > this.#workedUntil) this.#waits.push({ from: this.#workedUntil, to: this.#latest });
      this.#workedUntil = now;
    }
    if (now > this.#latest) [this.#previous, this.#latest] = [this.#latest, now];
    switch (event.event) {
      case 'awaiting_lock':
        // The step that called a sub-run is not at work while that waits.
        this.#markAround(parentOf(`${event.run_id}/${LOCK}`));
        return this.#begin(LOCK, 'delay');
      case 'step_started':
      case 'awaiting_input':
        this.#end(LOCK);
        this.#markAround(parentOf(event.step_id));
        return this.#begin(event.step_id, event.event === 'step_started' ? 'work' : 'people');
      case 'step_waiting':
        return this.#begin(event.step_id, 'delay');
      case 'input_received':
        return event.approvals_needed ? undefined : this.#end(event.step_id);
      case 'step_completed':
        return event.state === 'failed:interrupted'
          ? this.#interrupt(event.step_id)
          : this.#end(event.step_id);
      case 'step_postponed':
      case 'input_withdrawn':
        return this.#end(event.step_id);
      case 'run_completed':
        this.#hasEnded = true;
        for (const id of this.#open.keys()) this.#end(id);
    }
  }

  spansOf(id: string): readonly Span[] {
    return this.#spans.get(id) ?? [];
  }

  /** From the first event to the last, or to `now` if the run is live. */
  extent(now: number): { from: number; to: number } {
    return { from: this.#start ?? now, to: this.#hasEnded ? this.#latest : Math.max(now, this.#latest) };
  }

  /** The stretches in which no step was at work, in order. */
  waits(now: number): Stretch[] {
    const to = this.#counts.work > 0 ? this.#latest : this.extent(now).to;
    const isOpen = this.#start !== undefined && to > this.#workedUntil;
    return isOpen ? [...this.#waits, { from: this.#workedUntil, to }] : [...this.#waits];
  }

  totals(now: number): Totals {
    const activity = this.#prevailing();
    const since = this.#start === undefined ? 0 : this.extent(now).to - this.#latest;
    return { ...this.#totals, [activity]: this.#totals[activity] + since };
  }

  #prevailing(): keyof Totals {
    return (['work', 'people', 'delay'] as const).find((each) => this.#counts[each] > 0) ?? 'other';
  }

  #begin(id: string, activity: Activity): void {
    this.#end(id);
    const span = { activity, from: this.#latest };
    if (!this.#spans.get(id)?.push(span)) this.#spans.set(id, [span]);
    this.#open.set(id, span);
    this.#counts[activity]++;
  }

  #end(id: string): void {
    const span = this.#open.get(id);
    if (!span) return;
    span.to = this.#latest;
    this.#counts[span.activity]--;
    this.#open.delete(id);
  }

  /** The silence that has just ended was counted as work. It stays so only if another step lived through it. */
  #interrupt(id: string): void {
    const [span, from, to] = [this.#open.get(id), this.#previous, this.#latest];
    this.#end(id);
    if (span?.activity !== 'work' || span.from > from) return;
    span.to = from;
    this.#spans.get(id)?.push({ activity: 'unknown', from, to });
    if (this.#counts.work > 0) return;
    this.#totals.work -= to - from;
    this.#totals.unknown += to - from;
  }

  /** A step turns out to be around others when the first of them begins. */
  #markAround(id: string): void {
    const span = this.#open.get(id);
    if (span?.activity !== 'work') return;
    span.activity = 'around';
    this.#counts.work--;
    this.#counts.around++;
  }
}
