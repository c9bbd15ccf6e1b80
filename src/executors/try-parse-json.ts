import { parseJson, type Json } from '../protocol/json.js';

/** Storing, masking and reading a result all recurse, and what a server or a script sends must not overflow their stack. */
const DEEPEST = 200;

/** Undefined if the text is not JSON. The parser's own message is dropped, since it quotes a part of the text. */
export function tryParseJson(text: string): Json | undefined {
  try {
    const value = parseJson(text);
    return isWithin(DEEPEST, value) ? value : undefined;
  } catch {
    return undefined;
  }
}

function isWithin(levels: number, value: Json): boolean {
  if (typeof value !== 'object' || value === null) return true;
  return levels > 0 && Object.values(value).every((member) => isWithin(levels - 1, member));
}
