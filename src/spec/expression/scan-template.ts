import { LONGEST_EXPRESSION } from './expression.js';

/** `offset` is where the text starts: for an expression, just inside its braces. */
export interface Span {
  readonly kind: 'text' | 'expression' | 'unclosed';
  readonly text: string;
  readonly offset: number;
}

/** Cuts a template into text and `{{ … }}`. */
export function scanTemplate(template: string): Span[] {
  const spans: Span[] = [];
  let offset = 0;
  while (offset < template.length) {
    const open = template.indexOf('{{', offset);
    if (open !== offset)
      spans.push({ kind: 'text', text: template.slice(offset, open < 0 ? undefined : open), offset });
    if (open < 0) break;
    const start = open + 2;
    // When quotes or braces do not pair up, the first `}}` is the best guess, and CEL says what is wrong inside.
    const close = findClose(template, start) ?? template.indexOf('}}', start);
    if (close < 0) return [...spans, { kind: 'unclosed', text: template.slice(start), offset: start }];
    spans.push({ kind: 'expression', text: template.slice(start, close), offset: start });
    offset = close + 2;
  }
  return spans;
}

/** The first `}}` that is in no CEL string and closes no CEL map. */
function findClose(template: string, start: number): number | undefined {
  const end = Math.min(template.length, start + LONGEST_EXPRESSION + 1);
  let depth = 0;
  let quote: string | undefined;
  for (let index = start; index < end; index++) {
    const character = template[index]!;
    if (quote !== undefined) {
      if (character === '\\') index++;
      else if (character === '\n' && quote.length === 1) return undefined;
      else if (template.startsWith(quote, index)) [index, quote] = [index + quote.length - 1, undefined];
    } else if (character === '"' || character === "'") {
      quote = template.startsWith(character.repeat(3), index) ? character.repeat(3) : character;
      index += quote.length - 1;
    } else if (character === '{') {
      depth++;
    } else if (character === '}') {
      if (depth === 0) return template[index + 1] === '}' ? index : undefined;
      depth--;
    }
  }
  return undefined;
}
