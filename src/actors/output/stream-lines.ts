import { StringDecoder } from 'node:string_decoder';
import { LineSplitter } from './line-splitter.js';

/** One stream's way from bytes to lines: decode, then split. */
export class StreamLines {
  readonly #decoder = new StringDecoder('utf8');
  readonly #splitter = new LineSplitter();

  get unfinished(): string {
    return this.#splitter.unfinished;
  }

  push(chunk: string | Uint8Array): string[] {
    // A string goes through bytes too, which turns a lone surrogate into U+FFFD.
    return this.#split(this.#decoder.write(typeof chunk === 'string' ? Buffer.from(chunk) : chunk));
  }

  end(): string[] {
    return [...this.#split(this.#decoder.end()), ...this.#splitter.end()];
  }

  /** All of the stream's text passes here, decoded and not yet cut. Postgres cannot store NUL. */
  #split(text: string): string[] {
    return this.#splitter.push(text.replaceAll('\0', '\uFFFD'));
  }
}
