import type { StepView } from '#client/run-view';
import { CONTROL } from '#protocol/control-characters';
import type { OutputStream, RunEvent } from '#protocol/events';
import { rowsOf, visible } from '#protocol/investigation';

export interface LineContent {
  readonly step: string;
  /** A `note` is the console's own: a step's start, a wait, a failure. `said` is a model's. */
  readonly kind: 'stdout' | 'stderr' | 'said' | 'start' | 'note' | 'fault';
  readonly text: string;
}

export interface LogLine extends LineContent {
  /** The event that brought it, whose id is the same for every viewer. */
  readonly eventId: number;
  readonly time: string;
}

// oxlint-disable-next-line no-control-regex
const COLOUR = /^\x1b\[[\d;:]*m$/;
const LINES_PER_TURN = 20_000;

/** The rows of the log have one height, so a model's paragraph is broken into several. */
const SAID_COLUMNS = 80;

export function logLine({ id, ts }: RunEvent, { step, kind, text }: LineContent): LogLine {
  return { step, kind, text, eventId: id, time: ts };
}

export function outputLines(
  step: string,
  part: StepView['part'],
  kind: OutputStream,
  text: string,
): LineContent[] {
  if (part !== 'turn' || kind !== 'stdout') return [{ step, kind, text }];
  return rowsOf(visible(withoutEscapes(text)), SAID_COLUMNS).map((row) => ({
    step,
    kind: 'said',
    text: `model │ ${row}`,
  }));
}

export function withoutEscapes(text: string): string {
  return keepingEscapes(text, () => false);
}

/** Leaves out every escape code that does not set a colour or a style, such as the `ESC ( B` of `tput sgr0`. */
export function withOnlyColours(text: string): string {
  return keepingEscapes(text, (code) => COLOUR.test(code));
}

function keepingEscapes(text: string, isKept: (code: string) => boolean): string {
  if (!text.includes('\x1b')) return text;
  return text.replace(CONTROL, (code) => (!code.startsWith('\x1b') || isKept(code) ? code : ''));
}

/** The lines that pass a test, found a slice at a time so that a long log never holds the page up. */
export class LogFilter {
  readonly found: number[] = [];
  readonly #passes: (line: LogLine) => boolean;
  #looked = 0;

  constructor(search: string, isOfStep: (step: string) => boolean) {
    const wanted = search.toLowerCase();
    this.#passes = ({ step, text }) => isOfStep(step) && withoutEscapes(text).toLowerCase().includes(wanted);
  }

  /** Returns whether it has caught up. */
  advance(lines: readonly LogLine[]): boolean {
    const end = Math.min(lines.length, this.#looked + LINES_PER_TURN);
    for (; this.#looked < end; this.#looked++)
      if (this.#passes(lines[this.#looked] as LogLine)) this.found.push(this.#looked);
    return end === lines.length;
  }
}
