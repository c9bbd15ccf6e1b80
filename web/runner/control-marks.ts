// A command is shown to someone who decides whether it runs, so no character in it may be invisible or move others.

/** Control and format characters, spaces other than the plain one, and whatever else a font draws as nothing. */
const HIDDEN = /((?:(?![\n\t ])[\p{Cc}\p{Cf}\p{Z}\p{Default_Ignorable_Code_Point}])+)/u;
/** Past this many pieces the codes are still written out, but no longer highlighted one by one. */
const MOST_PIECES = 400;

/** The text in pieces. Each odd one is the codes of characters that would not show, such as `\x1b` or `\u202e`. */
export function withControlMarks(text: string): string[] {
  const pieces = text.split(HIDDEN).map((piece, at) => (at % 2 ? Array.from(piece, codeOf).join('') : piece));
  return pieces.length > MOST_PIECES
    ? [...pieces.slice(0, MOST_PIECES), pieces.slice(MOST_PIECES).join('')]
    : pieces;
}

function codeOf(character: string): string {
  const point = character.codePointAt(0) ?? 0;
  const hex = point.toString(16);
  if (character === '\r') return '\\r';
  if (point < 0x80) return `\\x${hex.padStart(2, '0')}`;
  return point > 0xffff ? `\\u{${hex}}` : `\\u${hex.padStart(4, '0')}`;
}
