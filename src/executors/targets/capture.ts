import { StringDecoder } from 'node:string_decoder';
import { LIMITS } from '../../protocol/limits.js';
import { lastBytes } from '../last-bytes.js';

const LONGEST_IN_MESSAGE = 4_000;

export interface Captured {
  readonly text: string;
  readonly truncated: boolean;
}

/** The end of a stream, as a step's result holds it. */
export class Capture {
  readonly #decoder = new StringDecoder('utf8');
  #text = '';

  push(chunk: Buffer): void {
    this.#text += this.#decoder.write(chunk);
    // A UTF-16 unit is at least a byte, so what stays is over the limit even without its newline.
    if (this.#text.length > 2 * LIMITS.capturedBytes) {
      this.#text = this.#text.slice(-LIMITS.capturedBytes - 2);
    }
  }

  end(): Captured {
    const whole = (this.#text + this.#decoder.end()).replaceAll('\0', '\uFFFD');
    const text = whole.endsWith('\n') ? whole.slice(0, -1) : whole;
    if (Buffer.byteLength(text) <= LIMITS.capturedBytes) return { text, truncated: false };
    return { text: lastBytes(Buffer.from(text)).toString(), truncated: true };
  }
}

/** Output for a message: all of it or none, since a secret that is cut in two would not be masked. */
export function forMessage({ text, truncated }: Captured): string {
  if (truncated || text.length > LONGEST_IN_MESSAGE) return '(too much output to show here)';
  return text.trim() || '(no output)';
}
