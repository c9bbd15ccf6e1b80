import { setTimeout as delay } from 'node:timers/promises';
import { query } from './query.js';

/** A connection that listens reports its counts only after its next probe, 15 s on, and then up to 10 s late. */
const SETTLE_MS = 30_000;
const WINDOW_SECONDS = 20;

/** What a contender costs while nothing happens: its memory after a collection, and its transactions a second. */
export async function idleCost(contender) {
  const counts =
    'select xact_commit + xact_rollback as n from pg_stat_database where datname = current_database()';
  const transactions = async () => Number((await query(contender.url, counts))[0].n);
  await delay(SETTLE_MS);
  const before = await transactions();
  await delay(WINDOW_SECONDS * 1000);
  const perSecond = ((await transactions()) - before) / WINDOW_SECONDS;
  return { perSecond, ...(await contender.call('memory')) };
}
