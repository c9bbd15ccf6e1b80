import stringWidth from 'string-width';
import { screen } from './screen.js';
import { dim } from './wording.js';

/** Lines up cells in columns under a heading row. The cells must already be safe to print. */
export function table(heading: readonly string[], rows: readonly (readonly string[])[]): string {
  const all = [heading.map(dim), ...rows];
  const widths: number[] = [];
  for (const row of all)
    row.forEach((cell, at) => (widths[at] = Math.max(widths[at] ?? 0, stringWidth(cell))));
  const padded = (cell: string, at: number): string => cell + ' '.repeat(widths[at]! - stringWidth(cell));
  return all.map((row) => row.map(padded).join('  ').trimEnd()).join('\n');
}

export function noteNextPage({ next_cursor }: { next_cursor: string | null }): void {
  if (next_cursor) screen.note(`There are more. Raise --limit, or add --cursor ${next_cursor}`);
}
