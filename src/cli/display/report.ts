import { styleText } from 'node:util';
import { plainText } from './safe-text.js';
import { screen } from './screen.js';
import { bold, indented } from './wording.js';

type SetTable = typeof import('./table.js').table;

/** Only a terminal needs it, and the widths of characters take 40 ms to load. */
const setTable = screen.isTerminal ? (await import('./table.js')).table : undefined;

/** A report's Markdown: as written when piped, and with headings, emphasis and tables set on a terminal. */
export function reportText(markdown: string): string {
  const text = plainText(markdown).trimEnd();
  if (!setTable) return text;
  // The pieces at odd indexes are fenced code.
  const pieces = text.split(/^```.*(?:\n|$)/m);
  const set = pieces.map((piece, at) => (at % 2 === 1 ? `${indented(piece)}\n` : prose(piece, setTable)));
  return set.join('').trimEnd();
}

function prose(text: string, table: SetTable): string {
  return text.replace(
    /^(\|.*)\n\|[-:| ]+((?:\n\|.*)*)$|^#{1,6} (.*)$|^.+$/gm,
    (line, head, body, heading) => {
      if (head) return table(cells(head), (body as string).split('\n').slice(1).map(cells));
      return heading ? styleText('underline', bold(heading)) : inline(line);
    },
  );
}

function cells(row: string): string[] {
  const inner = row.trim().replace(/^\||\|$/g, '');
  return inner.split(/(?<!\\)\|/).map((cell) => inline(cell.trim().replaceAll('\\|', '|')));
}

function inline(text: string): string {
  return text.replace(/`([^`]+)`|\*\*([^*]+)\*\*/g, (_, code?: string, strong?: string) =>
    code === undefined ? bold(strong!) : styleText('cyan', code),
  );
}
