// Works out where each row of the log is without drawing any, so that only those in view need be drawn.
import { shownText, type LineContent } from '../run-log';
import type { Fold } from './folds';
import { firstWhere, positionOf, type Places } from './log-index';

export const ROW = 20;
const TAIL_LINES = 5;

/** A step's header and its lines, or with the empty id, lines of any steps and no header. */
export interface Block {
  readonly step: string;
  readonly places: Places;
  /** The lines that its steps have begun and not ended. */
  readonly unfinished: readonly LineContent[];
  readonly fold: Fold;
}

export type Row = {
  readonly key: string;
  readonly top: number;
  readonly height: number;
  readonly block: Block;
} & (
  | { readonly kind: 'header' }
  | { readonly kind: 'earlier'; readonly count: number }
  | { readonly kind: 'line'; readonly line: LineContent; readonly place: number | undefined }
);

/** A point in the log that stays the same while the rows above it come and go. Without a place it is in the header. */
export interface Anchor {
  readonly step: string;
  readonly place?: number | undefined;
  /** In pixels, from the top of that row. */
  readonly below: number;
}

/** For each log, the lengths of its plain lines, and -1 for the others. They outlast a ruler, so that a resize is quick. */
const plainLengths = new WeakMap<readonly LineContent[], number[]>();
const PLAIN = /^[ -~]*$/;

/** Counts the rows that lines take up in a pane of some width, and remembers what it has counted. */
export class Ruler {
  readonly lines: readonly LineContent[];
  readonly #columns: number | undefined;
  readonly #labelOf: (step: string) => string;
  readonly #labels = new Map<string, string>();
  readonly #lengths: number[];
  readonly #sums = new WeakMap<Places, number[]>();

  /** Without `columns`, no line wraps. `labelOf` gives what stands before each line of a step. */
  constructor(lines: readonly LineContent[], columns?: number, labelOf = (_step: string): string => '') {
    this.lines = lines;
    this.#columns = columns;
    this.#labelOf = labelOf;
    this.#lengths = plainLengths.get(lines) ?? [];
    plainLengths.set(lines, this.#lengths);
  }

  rowsOf(line: LineContent): number {
    return this.#columns ? rowsToHold(this.#label(line.step) + shownText(line.text), this.#columns) : 1;
  }

  /** The rows of the first `count` of these lines. */
  rowsBefore(places: Places, count: number): number {
    if (!this.#columns || count === 0) return count;
    const sums = this.#sums.get(places) ?? [0];
    this.#sums.set(places, sums);
    for (let at = sums.length - 1; at < count; at++)
      sums.push((sums[at] as number) + this.#rowsAt(places[at] as number, this.#columns));
    return sums[count] as number;
  }

  #rowsAt(place: number, columns: number): number {
    while (this.#lengths.length <= place) {
      const text = shownText((this.lines[this.#lengths.length] as LineContent).text);
      this.#lengths.push(PLAIN.test(text) ? text.length : -1);
    }
    const line = this.lines[place] as LineContent;
    const [label, length] = [this.#label(line.step), this.#lengths[place] as number];
    if (length < 0 || (label !== '' && !PLAIN.test(label))) return this.rowsOf(line);
    return Math.max(1, Math.ceil((label.length + length) / columns));
  }

  #label(step: string): string {
    let label = this.#labels.get(step);
    if (label === undefined) this.#labels.set(step, (label = this.#labelOf(step)));
    return label;
  }
}

/** A character that is not in the pane's font has a width of its own, so this errs towards too many rows. */
function rowsToHold(text: string, columns: number): number {
  let [rows, column] = [1, 0];
  for (const character of text) {
    const isNarrow = character < '\u1100' || (character >= '\u2500' && character < '\u25a0');
    const width = character === '\t' ? 8 - (column % 8) : isNarrow ? 1 : 2;
    if (column + width > columns) [rows, column] = [rows + 1, 0];
    column += width;
  }
  return rows;
}

interface PlacedBlock {
  readonly block: Block;
  readonly top: number;
  /** The lines that are shown are those from `from` and before `to`. They begin at `linesTop`. */
  readonly from: number;
  readonly to: number;
  readonly linesTop: number;
  readonly bottom: number;
}

export class Layout {
  readonly height: number;
  readonly #placed: PlacedBlock[] = [];
  readonly #ruler: Ruler;
  readonly #headerHeight: number;

  constructor(blocks: readonly Block[], ruler: Ruler, headerHeight: number) {
    this.#ruler = ruler;
    this.#headerHeight = headerHeight;
    let top = 0;
    for (const block of blocks) {
      const { step, places, unfinished, fold } = block;
      const to = fold === 'folded' ? 0 : places.length;
      const from = fold === 'tail' && to > TAIL_LINES + 1 ? to - TAIL_LINES : 0;
      const linesTop = top + (step === '' ? 0 : headerHeight) + (from > 0 ? ROW : 0);
      let rows = ruler.rowsBefore(places, to) - ruler.rowsBefore(places, from);
      if (fold !== 'folded') for (const line of unfinished) rows += ruler.rowsOf(line);
      const bottom = linesTop + rows * ROW;
      this.#placed.push({ block, top, from, to, linesTop, bottom });
      top = bottom;
    }
    this.height = top;
  }

  /** The rows that are at least partly between these two heights. */
  rowsBetween(start: number, end: number): Row[] {
    const rows: Row[] = [];
    const add = (row: Row): unknown => row.top < end && row.top + row.height > start && rows.push(row);
    for (let at = this.#blockAt(start); (this.#placed[at]?.top ?? end) < end; at++) {
      const placed = this.#placed[at] as PlacedBlock;
      const { block, from, to, linesTop } = placed;
      const { step } = block;
      if (step !== '')
        add({ kind: 'header', key: `header ${step}`, top: placed.top, height: this.#headerHeight, block });
      if (from > 0)
        add({
          kind: 'earlier',
          key: `earlier ${step}`,
          top: linesTop - ROW,
          height: ROW,
          block,
          count: from,
        });
      if (block.fold === 'folded') continue;
      const first = from + firstWhere(to - from, (each) => this.#topOfLine(placed, from + each + 1) > start);
      let top = this.#topOfLine(placed, first);
      for (let position = first; position < to + block.unfinished.length && top < end; position++) {
        const place = position < to ? block.places[position] : undefined;
        const line = (
          place === undefined ? block.unfinished[position - to] : this.#ruler.lines[place]
        ) as LineContent;
        const height = this.#ruler.rowsOf(line) * ROW;
        add({
          kind: 'line',
          key: String(place ?? `${position - to} ${step}`),
          top,
          height,
          block,
          line,
          place,
        });
        top += height;
      }
    }
    return rows;
  }

  anchorAt(height: number): Anchor | undefined {
    const [row] = this.rowsBetween(height, height + 1);
    if (!row) return undefined;
    const anchor = { step: row.block.step, place: row.kind === 'line' ? row.place : undefined, below: 0 };
    return { ...anchor, below: height - (this.heightOf(anchor) ?? 0) };
  }

  /** A line that is not shown is where the next one is, or at its header if that is folded. One that is still to come is nowhere. */
  heightOf({ step, place, below }: Anchor): number | undefined {
    const placed = this.#find(step);
    if (!placed) return undefined;
    if (place === undefined) return placed.top + below;
    if (placed.block.fold === 'folded') return placed.top;
    const position = Math.max(placed.from, positionOf(placed.block.places, place));
    return position < placed.to ? this.#topOfLine(placed, position) + below : undefined;
  }

  boundsOf(step: string): { readonly top: number; readonly bottom: number } | undefined {
    return this.#find(step);
  }

  #find(step: string): PlacedBlock | undefined {
    return this.#placed.find(({ block }) => block.step === step);
  }

  #blockAt(height: number): number {
    return firstWhere(this.#placed.length, (at) => (this.#placed[at] as PlacedBlock).bottom > height);
  }

  #topOfLine({ block: { places }, from, linesTop }: PlacedBlock, position: number): number {
    return linesTop + (this.#ruler.rowsBefore(places, position) - this.#ruler.rowsBefore(places, from)) * ROW;
  }
}
