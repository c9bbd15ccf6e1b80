import type { RunViewStore } from '../../client/run-view.js';
import type { RunEvent } from '../../protocol/events.js';
import { stringifyJson } from '../../protocol/json.js';
import { partialLines, showFooter } from './footer.js';
import { screen } from './screen.js';
import { transcriptOf } from './transcript.js';

/** Puts a run's events on stdout: as JSON lines, as plain text, or on a terminal as text above a live footer. */
export class RunDisplay {
  readonly #store: RunViewStore;
  readonly #json: boolean;
  #hideFooter = (): void => {};

  constructor(store: RunViewStore, options: { readonly json?: boolean | undefined }) {
    this.#store = store;
    this.#json = options.json === true;
    screen.neverBlock();
    this.#showFooter();
  }

  /** The store must have taken the event already. */
  show(event: RunEvent): void {
    if (screen.isClosed) return;
    const text = this.#json ? jsonLine(event) : transcriptOf(event, this.#store.current());
    if (text !== undefined) screen.print(text);
  }

  /** Words for a person, which stay out of a stream of JSON. */
  say(text: string): void {
    if (this.#json || screen.isClosed) screen.note(text);
    else screen.print(text);
  }

  /** Leaves the bottom of the terminal to something else for a while. */
  async aside<Result>(work: () => Promise<Result>): Promise<Result> {
    this.#hideFooter();
    try {
      return await work();
    } finally {
      this.#showFooter();
    }
  }

  /** Lines that are still unfinished are printed as they stand, since nothing will replace them now. */
  close(): void {
    this.#hideFooter();
    if (this.#json) return;
    const view = this.#store.current();
    for (const step of view.live.values()) for (const line of partialLines(view, step)) screen.print(line);
  }

  #showFooter(): void {
    if (!this.#json) this.#hideFooter = showFooter(this.#store.current);
  }
}

function jsonLine(event: RunEvent): string {
  // Nearly every event is a line of output, which holds no bigint and can take the faster native writer.
  return event.event === 'stdout' || event.event === 'stderr' ? JSON.stringify(event) : stringifyJson(event);
}
