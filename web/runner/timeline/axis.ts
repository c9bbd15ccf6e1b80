// Places moments on the timeline. Long waits are drawn short, so that the work has most of the width.
import type { Stretch } from './time-ledger';

/** A shorter wait is always drawn to scale. */
const SHORTEST_WAIT_MS = 2_000;
/** The share of the width that a shortened wait has, and the most that they have together. */
const BREAK_WIDTH = 0.1;
const ALL_BREAKS_WIDTH = 0.4;
/** More could not be told apart, as those of a step that has polled for hours. The axis then stays linear. */
const MOST_BREAKS = 100;

/** A wait that is drawn shorter than it was. `left` and `width` are shares of the axis. */
export interface Break extends Stretch {
  readonly left: number;
  readonly width: number;
}

export interface Axis {
  readonly breaks: readonly Break[];
  /** From 0 at the run's start to 1 at its end. */
  positionOf(moment: number): number;
}

/** `waits` are the stretches of `extent` in which nothing worked, in order. */
export function axisOf(extent: Stretch, waits: readonly Stretch[]): Axis {
  const length = Math.max(1, lengthOf(extent));
  const longerThan = (ms: number): Stretch[] =>
    waits.filter((wait) => lengthOf(wait) >= Math.max(SHORTEST_WAIT_MS, ms));
  // A wait is long beside the work, and also beside the short waits, which stay to scale with it.
  const candidates = longerThan((length - totalOf(waits)) / 2);
  const long = longerThan((length - totalOf(candidates)) / 2);
  const width = Math.min(BREAK_WIDTH, ALL_BREAKS_WIDTH / long.length);
  const toScale = length - totalOf(long);
  const perMs = (1 - width * long.length) / toScale;
  // A run that has only waited has nothing to make room for.
  if (long.length > MOST_BREAKS || toScale <= 0)
    return { breaks: [], positionOf: (moment) => (moment - extent.from) / length };

  const breaks: Break[] = [];
  const positionOf = (moment: number): number => {
    const last = breaks.findLast(({ from }) => from <= moment);
    if (!last) return (moment - extent.from) * perMs;
    if (moment < last.to) return last.left + (width * (moment - last.from)) / lengthOf(last);
    return last.left + width + (moment - last.to) * perMs;
  };
  for (const wait of long) breaks.push({ ...wait, left: positionOf(wait.from), width });
  return { breaks, positionOf };
}

function lengthOf({ from, to }: Stretch): number {
  return to - from;
}

function totalOf(stretches: readonly Stretch[]): number {
  return stretches.reduce((sum, each) => sum + lengthOf(each), 0);
}
