import { setTimeout as delay } from 'node:timers/promises';

export interface Ticker {
  /** Resolves once a round that is under way has ended. */
  stop(): Promise<void>;
}

/** Calls `runOnce` again and again, with a pause before each round. A round that throws is reported, not fatal. */
export function startTicker(
  pauseMs: number,
  runOnce: () => Promise<unknown>,
  onError: (error: unknown) => void,
): Ticker {
  const stopping = new AbortController();
  const { signal } = stopping;
  const loop = (async () => {
    while (await delay(pauseMs, true, { signal }).catch(() => false)) await runOnce().catch(onError);
  })();
  return {
    stop() {
      stopping.abort();
      return loop;
    },
  };
}
