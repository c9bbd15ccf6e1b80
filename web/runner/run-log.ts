export interface LogLine {
  readonly step: string;
  /** A `note` is the console's own: a step's start, a wait, a failure. */
  readonly kind: 'stdout' | 'stderr' | 'start' | 'note' | 'fault';
  readonly text: string;
}

// oxlint-disable-next-line no-control-regex
const ESCAPES = /\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)/g;
const LINES_PER_TURN = 20_000;

export function withoutEscapes(text: string): string {
  return text.includes('\x1b') ? text.replace(ESCAPES, '') : text;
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
