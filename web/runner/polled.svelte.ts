import { onMount } from 'svelte';
import { nextContact } from './outage';

/**
 * Something that the server says, read again every few seconds. It is made in a component's script. If it cannot be
 * read, what was known stays.
 */
export class Polled<Answer> {
  current = $state.raw<Answer>();
  /** The first read has ended, well or not. Buttons wait for that, so that none is offered and then taken back. */
  isSettled = $state(false);
  readonly #read: () => Promise<Answer>;
  readonly #gapMs: number;
  #isReading = false;
  #isStale = false;

  /** With `isLive: false` it is read once, as suits one of many on a page. `gapMs` is the least time between two reads. */
  constructor(read: () => Promise<Answer>, { isLive = true, gapMs = 0 } = {}) {
    [this.#read, this.#gapMs] = [read, gapMs];
    onMount(() => {
      const leaving = new AbortController();
      void (isLive ? this.#follow(leaving.signal) : this.reload());
      return () => leaving.abort();
    });
  }

  /** There is one request at a time, however fast a run moves. */
  readonly reload = async (): Promise<void> => {
    this.#isStale = true;
    if (this.#isReading) return;
    this.#isReading = true;
    while (this.#isStale) {
      this.#isStale = false;
      this.current = await this.#read().catch(() => this.current);
      this.isSettled = true;
      if (this.#gapMs > 0) await new Promise((resolve) => setTimeout(resolve, this.#gapMs));
    }
    this.#isReading = false;
  };

  async #follow(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      await this.reload();
      await nextContact();
    }
  }
}
