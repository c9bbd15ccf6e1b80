// Transactions take their locks in one order, so none should deadlock. One that does has left nothing behind, and is repeated.
import { ApiError } from '../protocol/errors.js';
import { isDeadlock } from './connection/faults.js';
import type { Db } from './database.js';

const MOST_TRIES = 3;

/** Runs `work` in a transaction, and again if that loses a deadlock. So it must change nothing outside the database. */
export function inTransaction<Result>(db: Db, work: (transaction: Db) => Promise<Result>): Promise<Result> {
  return retryOnDeadlock(() => db.transaction().execute(work));
}

/** For work that opens its own transaction. A second try needs no pause, since it waits for the winner's locks. */
export async function retryOnDeadlock<Result>(work: () => Promise<Result>): Promise<Result> {
  for (let tries = 1; ; tries++) {
    try {
      return await work();
    } catch (error) {
      if (!isDeadlock(error)) throw error;
      if (tries === MOST_TRIES) throw lostDeadlock(error);
    }
  }
}

export function lostDeadlock(cause: unknown): ApiError {
  const message = 'The request met another one in the database, and was not carried out. Try again.';
  return new ApiError('unavailable', message, { cause });
}
