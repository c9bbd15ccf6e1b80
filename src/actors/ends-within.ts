import { setTimeout as delay } from 'node:timers/promises';

/** Whether the work is done in time. It is not stopped if it is not. */
export function endsWithin(ms: number, work: Promise<unknown>): Promise<boolean> {
  const timer = new AbortController();
  const late = delay(ms, false, { signal: timer.signal }).catch(() => false);
  return Promise.race([work.then(() => true), late]).finally(() => timer.abort());
}
