import { randomUUID } from 'node:crypto';
import type { Logger } from 'pino';
import { commitIfOwned, type Ownership, type Receipt, type Write } from '../persistence/commit.js';
import type { Db } from '../persistence/database.js';
import { keepTrying } from './keep-trying.js';

/** Sends one run's writes one at a time, each until it is known to have landed once or to be fenced out. */
export class RunWriter {
  readonly #db: Db;
  readonly #owner: Ownership;
  readonly #patience: { signal: AbortSignal; log: Logger };
  #last: Promise<unknown> = Promise.resolve();

  constructor(db: Db, owner: Ownership, patience: { signal: AbortSignal; log: Logger }) {
    this.#db = db;
    this.#owner = owner;
    this.#patience = patience;
  }

  commit(write: Write): Promise<Receipt> {
    const id = randomUUID();
    const receipt = this.#last.then(() =>
      keepTrying(() => commitIfOwned(this.#db, this.#owner, id, write), this.#patience),
    );
    this.#last = receipt.then(forget, forget);
    return receipt;
  }
}

function forget(): void {}
