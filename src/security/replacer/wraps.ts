import { Queue } from './queue.js';

/** `xxd -p` wraps at 60 columns, `openssl base64` at 64 and `base64` at 76. */
export const WRAP_WIDTH = 60;
export const WRAP_STARTS = [...'\r\n\\'].map((character) => character.charCodeAt(0));

const FULL_LINE = new RegExp(`^[\\w+/-]{${WRAP_WIDTH}}$`);
/** A line break, real or escaped, and the next line's indentation; or as much of that as has come. */
const WRAP = /^(?:\r|\\|(?:\r?\n|\\n)[ \t]{0,32})$/;

/**
 * Finds the line breaks at which an encoder may have wrapped its output, and remembers where they were. Only a
 * break after a full line of encoded text counts, so that ordinary lines are never held back for one.
 */
export class Wraps {
  /** Each wrap's place in the text as it reads without them, and the characters left out up to its end. */
  readonly #passed = new Queue<{ readonly at: number; skipped: number }>();
  #skippedBeforeFirst = 0;
  #skipped = 0;
  #open = '';

  /** Whether `text[index]` is part of a wrap. `before` came before `text`, which begins at `offset` in the stream. */
  takes(text: string, index: number, before: string, offset: number): boolean {
    if (this.#open !== '' && WRAP.test(this.#open + text[index])) {
      this.#open += text[index];
      this.#passed.last!.skipped = ++this.#skipped;
      return true;
    }
    this.#open = '';
    if (!WRAP_STARTS.includes(text.charCodeAt(index))) return false;
    const line = index < WRAP_WIDTH ? before + text.slice(0, index) : text.slice(index - WRAP_WIDTH, index);
    if (!FULL_LINE.test(line.slice(-WRAP_WIDTH))) return false;
    this.#open = text[index]!;
    this.#passed.push({ at: offset + index - this.#skipped, skipped: ++this.#skipped });
    return true;
  }

  /** Where in the stream the last `length` characters that are not wraps begin, when it was read up to `end`. */
  startOf(length: number, end: number): number {
    const at = end - this.#skipped - length;
    let [low, high] = [0, this.#passed.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (this.#passed.at(middle)!.at <= at) low = middle + 1;
      else high = middle;
    }
    return at + (low === 0 ? this.#skippedBeforeFirst : this.#passed.at(low - 1)!.skipped);
  }

  forgetBefore(position: number): void {
    for (
      let wrap;
      (wrap = this.#passed.at(0)) && wrap.at + wrap.skipped < position;
      this.#passed.dropFirst()
    ) {
      this.#skippedBeforeFirst = wrap.skipped;
    }
  }
}
