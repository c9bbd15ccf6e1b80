import { setTimeout as delay } from 'node:timers/promises';
import type { Logger } from 'pino';
import { isRefusal } from '../persistence/database.js';
import { SetupError } from '../protocol/errors.js';

const FIRST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 1_000;

export type Patiently = <Result>(query: () => Promise<Result>) => Promise<Result>;

/** Rides out a database outage. It gives up only on abort, or on a fault that trying again cannot mend. */
export function patience(signal: AbortSignal, log: Logger): Patiently {
  return async (query) => {
    for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs = Math.min(pauseMs * 2, LONGEST_PAUSE_MS)) {
      signal.throwIfAborted();
      try {
        return await query();
      } catch (err) {
        if (isRefusal(err) || [SetupError, TypeError, RangeError].some((kind) => err instanceof kind))
          throw err;
        if (pauseMs === FIRST_PAUSE_MS)
          log.warn({ err }, 'The database did not answer. Trying again until it does.');
        await delay(pauseMs, undefined, { signal });
      }
    }
  };
}
