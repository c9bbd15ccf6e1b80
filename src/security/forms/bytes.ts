/** Past this many bytes, nine more copies of a text are too much to pay for masking its last four bits. */
const MOST_WITH_ENDINGS = 64 * 1024;

/** The text's bytes in hex and base64, wherever in a longer encoded text they stand. */
export function byteForms(text: string): string[] {
  const bytes = Buffer.from(text);
  const hex = bytes.toString('hex');
  const base64 = [0, 1, 2].flatMap((offset) => base64Forms(bytes, offset));
  const base64url = base64.map((form) => form.replaceAll('+', '-').replaceAll('/', '_'));
  return [hex, hex.toUpperCase(), ...base64, ...base64url];
}

/** Base64 takes three bytes at a time, so the same bytes read in three ways, by how many come before them. */
function base64Forms(bytes: Buffer, offset: number): string[] {
  // A character holds six bits, and one at either edge may share them with a neighbouring byte.
  const first = Math.ceil((offset * 8) / 6);
  const last = Math.floor(((offset + bytes.length) * 8) / 6);
  const endingIn = (ending: string): string =>
    Buffer.concat([Buffer.alloc(offset), bytes, Buffer.from(ending)]).toString('base64');
  const alone = endingIn('');
  const inner = alone.slice(first, last);
  if (bytes.length > MOST_WITH_ENDINGS) return [inner];
  const ended = [alone, endingIn('\n')].map((form) => form.slice(first));
  return [inner, ...ended, ...ended.map((form) => form.replaceAll('=', ''))];
}
