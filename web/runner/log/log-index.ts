// Sorts a run's lines by step as they arrive, and finds those that a search or a link names.
import type { LogLine } from '../run-log';
import type { StepTree } from '../step-tree';

const LINES_PER_TURN = 20_000;

/** Lines by their places in the log, in rising order. */
export type Places = readonly number[];

export interface Section {
  readonly step: string;
  readonly places: Places;
  /** It has more than the console's own notes. */
  readonly hasOutput: boolean;
}

/** The log as one section for each step, in the order in which the steps began. It grows in place. */
export class LogIndex {
  readonly #lines: readonly LogLine[];
  readonly #steps: StepTree;
  readonly #sections = new Map<string, number[]>();
  readonly #printers = new Set<string>();
  #read = 0;

  constructor(lines: readonly LogLine[], steps: StepTree) {
    this.#lines = lines;
    this.#steps = steps;
  }

  /** Takes in the lines that have arrived, up to this many in all. */
  readTo(count: number): void {
    for (; this.#read < count; this.#read++) {
      const { step, kind } = this.#lines[this.#read] as LogLine;
      if (kind === 'stdout' || kind === 'stderr' || kind === 'said') this.#printers.add(step);
      const places = this.#sections.get(step);
      if (places) {
        places.push(this.#read);
        continue;
      }
      // The header says what the line of a step's first start would.
      this.#sections.set(step, kind === 'start' ? [] : [this.#read]);
      // A group, a loop or a call has a section only once it has something of its own to say.
      const parent = this.#steps.parentOf(step);
      if (this.#sections.get(parent)?.length === 0 && !this.#steps.isInUndo(step))
        this.#sections.delete(parent);
    }
  }

  /** Those of this step and the steps within it. The empty id gives all. */
  sectionsWithin(outer: string): Section[] {
    const all = Array.from(this.#sections, ([step, places]) => ({
      step,
      places,
      hasOutput: this.#printers.has(step),
    }));
    return outer === '' ? all : all.filter(({ step }) => this.#steps.isWithin(step, outer));
  }

  /** Its number among its step's lines, from 1. A line that a header stands for has none. */
  numberOf(place: number): number | undefined {
    const places = this.#sections.get(this.#lines[place]?.step ?? '') ?? [];
    const at = positionOf(places, place);
    return places[at] === place ? at + 1 : undefined;
  }
}

/** The lines that pass a test, found a slice at a time so that a long log never holds the page up. */
export class LogFilter {
  readonly found: number[] = [];
  readonly foundByStep = new Map<string, number[]>();
  readonly #passes: (line: LogLine, place: number) => boolean;
  #looked = 0;

  constructor(passes: (line: LogLine, place: number) => boolean) {
    this.#passes = passes;
  }

  /** Returns whether it has caught up with `count`. */
  advance(lines: readonly LogLine[], count: number): boolean {
    const end = Math.min(count, this.#looked + LINES_PER_TURN);
    for (; this.#looked < end; this.#looked++) {
      const line = lines[this.#looked] as LogLine;
      if (!this.#passes(line, this.#looked)) continue;
      this.found.push(this.#looked);
      if (!this.foundByStep.get(line.step)?.push(this.#looked))
        this.foundByStep.set(line.step, [this.#looked]);
    }
    return end === count;
  }
}

/** A line goes by its event, as in `L412`. The later lines of one event are `L412.1` and so on. */
export function fragmentOf(lines: readonly LogLine[], place: number): string {
  const { eventId } = lines[place] as LogLine;
  const offset = place - firstOfEvent(lines, eventId);
  return offset === 0 ? `L${eventId}` : `L${eventId}.${offset}`;
}

export function isLineFragment(fragment: string): boolean {
  return /^L\d+(?:\.\d+)?$/.test(fragment);
}

/** Undefined if the line has not arrived, or never will. */
export function placeOfFragment(lines: readonly LogLine[], fragment: string): number | undefined {
  const [eventId = 0, offset = 0] = fragment.slice(1).split('.').map(Number);
  const place = firstOfEvent(lines, eventId) + offset;
  return lines[place]?.eventId === eventId ? place : undefined;
}

function firstOfEvent(lines: readonly LogLine[], eventId: number): number {
  return firstWhere(lines.length, (at) => (lines[at] as LogLine).eventId >= eventId);
}

/** Where this place is among these, or would be. */
export function positionOf(places: Places, place: number): number {
  return firstWhere(places.length, (at) => (places[at] as number) >= place);
}

/** A binary search for the first number below `count` that passes a test which all later ones pass too. */
export function firstWhere(count: number, passes: (at: number) => boolean): number {
  let [low, high] = [0, count];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (passes(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}
