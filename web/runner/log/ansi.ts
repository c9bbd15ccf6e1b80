// Cuts a line into spans that each have one look, by its escape codes and by what a search has found in it.
import { CONTROL, lastFrameOf } from '#protocol/control-characters';
import { cssOf, type Colour, type Colouring } from './colours';
import { matchesIn } from './search';

export interface Span {
  readonly text: string;
  readonly color?: string;
  readonly background?: string;
  /** Of `bold`, `italic`, `underline` and `struck`. */
  readonly classes: readonly string[];
  readonly isMatch: boolean;
}

interface Style extends Colouring {
  readonly bold?: boolean;
  readonly italic?: boolean;
  readonly underline?: boolean;
  readonly struck?: boolean;
}

/** A line can be 64 KiB, and an element for each colour in a screenful of those would freeze the page. */
const MOST_STYLES = 200;
// oxlint-disable-next-line no-control-regex
const SETS_STYLE = /^\x1b\[([\d;:]*)m$/;
const CLASSES = ['bold', 'italic', 'underline', 'struck'] as const;

/** Blinking and hiding are left out, so that all output can be read. */
const CHANGES: Readonly<Record<number, Style>> = {
  1: { bold: true },
  2: { isDim: true },
  3: { italic: true },
  4: { underline: true },
  7: { isInverse: true },
  9: { struck: true },
  22: { bold: false, isDim: false },
  23: { italic: false },
  24: { underline: false },
  27: { isInverse: false },
  29: { struck: false },
  39: { ink: undefined },
  49: { ground: undefined },
};

export function spansOf(line: string, search = ''): Span[] {
  const pieces = piecesOf(lastFrameOf(line).replaceAll('\n', ' '));
  // The places at which a match begins and ends, by turns. A match may cross a change of colour.
  const edges = matchesIn(pieces.map(({ text }) => text).join(''), search).flat();
  const spans: Span[] = [];
  let [start, edge] = [0, 0];
  for (const { text, style } of pieces) {
    const look = { ...cssOf(style), classes: CLASSES.filter((name) => style[name]) };
    for (let from = 0; from < text.length;) {
      while (edges[edge] === start + from) edge++;
      const to = Math.min(text.length, (edges[edge] ?? Infinity) - start);
      spans.push({ ...look, text: text.slice(from, to), isMatch: edge % 2 === 1 });
      from = to;
    }
    start += text.length;
  }
  return spans;
}

function piecesOf(line: string): { text: string; style: Style }[] {
  let piece = { text: '', style: {} as Style };
  const pieces = [piece];
  let from = 0;
  for (const { 0: code, index } of line.matchAll(CONTROL)) {
    piece.text += line.slice(from, index);
    from = index + code.length;
    const parameters = pieces.length <= MOST_STYLES ? SETS_STYLE.exec(code)?.[1] : undefined;
    if (parameters === undefined) continue;
    piece = { text: '', style: pieces.length < MOST_STYLES ? restyled(piece.style, parameters) : {} };
    pieces.push(piece);
  }
  piece.text += line.slice(from);
  return pieces.filter(({ text }) => text !== '');
}

function restyled(before: Style, parameters: string): Style {
  let style = before;
  const codes = parameters.split(';');
  for (let at = 0; at < codes.length; at++) {
    const [code = 0, ...parts] = (codes[at] as string).split(':').map(Number);
    if (code === 0) style = {};
    else if (code === 38 || code === 48 || code === 58) {
      // The colour follows after colons, or else takes up the next codes. 58 is that of an underline.
      const length = parts.length > 0 ? 0 : codes[at + 1] === '5' ? 2 : 4;
      const colour = colourOf([...parts, ...codes.slice(at + 1, at + 1 + length).map(Number)]);
      at += length;
      if (code !== 58) style = { ...style, [code === 38 ? 'ink' : 'ground']: colour };
    } else if (code === 4 && parts[0] === 0) style = { ...style, underline: false };
    else style = { ...style, ...(CHANGES[code] ?? standardColour(code)) };
  }
  return style;
}

/** 30 to 37 are inks and 40 to 47 grounds. Their bright forms are 60 higher. */
function standardColour(code: number): Style {
  const [plain, brightness] = code >= 90 ? [code - 60, 8] : [code, 0];
  if (plain < 30 || plain > 47 || plain % 10 > 7) return {};
  return { [plain < 40 ? 'ink' : 'ground']: (plain % 10) + brightness };
}

function colourOf([mode, ...values]: number[]): Colour | undefined {
  if (!values.every((value) => value <= 255)) return undefined;
  if (mode === 5) return values[0];
  return mode === 2 && values.length >= 3 ? (values.slice(-3) as [number, number, number]) : undefined;
}
