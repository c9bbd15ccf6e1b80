import type { Logger } from 'pino';
import type { Pool } from '../persistence/connection/pool.js';
import { startQueue, type Tasks } from '../persistence/workers/queue.js';
import { startTicker, type Ticker } from './ticker.js';

const CHECK_MS = 1_000;

/** Works these tasks, and starts the queue again whenever an outage has made it give up. */
export async function keepQueue(pool: Pool, log: Logger, tasks: Tasks): Promise<Ticker> {
  let queue = await startQueue(pool, log, tasks);
  const keeper = startTicker(
    CHECK_MS,
    async () => queue.hasStopped() && (queue = await startQueue(pool, log, tasks)),
    (err) => log.warn({ err }, 'Could not start the queue again.'),
  );
  return { stop: () => keeper.stop().then(() => queue.stop()) };
}
