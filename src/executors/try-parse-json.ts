import { isTooDeep, parseJson, type Json } from '../protocol/json.js';

/** Undefined if the text is not JSON. The parser's own message is dropped, since it quotes a part of the text. */
export function tryParseJson(text: string): Json | undefined {
  try {
    const value = parseJson(text);
    return isTooDeep(value) ? undefined : value;
  } catch {
    return undefined;
  }
}
