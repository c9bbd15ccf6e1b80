import { setTimeout as delay } from 'node:timers/promises';
import { messageOf } from '../protocol/errors.js';

export interface Ticker {
  /** Resolves once a round that is under way has ended. */
  stop(): Promise<void>;
}

/**
 * Calls `runOnce` again and again, with a pause before each round, which is `retryMs` after one that threw. That is
 * reported, unless the round before it failed in the same way.
 */
export function startTicker(
  pauseMs: number,
  runOnce: () => Promise<unknown>,
  onError: (error: unknown) => void,
  { retryMs = pauseMs } = {},
): Ticker {
  const stopping = new AbortController();
  const { signal } = stopping;
  const loop = (async () => {
    let failure: string | undefined;
    while (await delay(failure === undefined ? pauseMs : retryMs, true, { signal }).catch(() => false)) {
      try {
        await runOnce();
        failure = undefined;
      } catch (error) {
        if (messageOf(error) !== failure) onError(error);
        failure = messageOf(error);
      }
    }
  })();
  return {
    stop() {
      stopping.abort();
      return loop;
    },
  };
}
