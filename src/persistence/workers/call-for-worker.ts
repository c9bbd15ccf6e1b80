import type { Db } from '../database.js';
import { sendHint } from './hints.js';
import { enqueueWakeUp } from './queue.js';

/**
 * Calls for a worker for runs that have none, now or at `at`. A run's `wake_at` is the record, and the sweep
 * honours it if this call goes astray. A job may reach the server of another project, so a run with a home gets a
 * hint too, which all workers hear. A command's run gets only that, since there may be no server to take the job.
 */
export async function callForWorker(
  db: Db,
  runs: readonly { readonly id: string; readonly home_host: string | null; readonly is_named: boolean }[],
  at: Date | null = null,
): Promise<void> {
  const queued = runs.flatMap(({ id, is_named }) => (is_named ? [] : id));
  if (queued.length > 0) await enqueueWakeUp(db, queued, at);
  for (const { id, home_host } of runs) if (home_host !== null && at === null) await sendHint(db, 'due', id);
}
