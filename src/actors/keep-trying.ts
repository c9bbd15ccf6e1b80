import { setTimeout as delay } from 'node:timers/promises';
import type { Logger } from 'pino';
import { isRefusal } from '../persistence/database.js';

const FIRST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 1_000;

/** Rides out a database outage. It gives up only on abort, or when Postgres refuses the statement itself. */
export async function keepTrying<Result>(
  query: () => Promise<Result>,
  { signal, log }: { signal: AbortSignal; log: Logger },
): Promise<Result> {
  for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs = Math.min(pauseMs * 2, LONGEST_PAUSE_MS)) {
    signal.throwIfAborted();
    try {
      return await query();
    } catch (err) {
      if (isRefusal(err) || err instanceof TypeError || err instanceof RangeError) throw err;
      if (pauseMs === FIRST_PAUSE_MS)
        log.warn({ err }, 'The database did not answer. Trying again until it does.');
      await delay(pauseMs, undefined, { signal });
    }
  }
}
