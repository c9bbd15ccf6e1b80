import type { Db } from './database.js';
import { sendHint } from './hints.js';
import { enqueueWakeUp } from './queue.js';

/**
 * Calls for a worker for a run that has none, now or at `at`. The run's `wake_at` is the record, and the sweep
 * honours it if this call goes astray. A job may reach the server of another project, so a run with a home gets a
 * hint too, which all workers hear. A command's run gets only that, since there may be no server to take the job.
 */
export async function callForWorker(
  db: Db,
  run: { readonly id: string; readonly home_host: string | null; readonly is_named: boolean },
  at: Date | null = null,
): Promise<void> {
  if (!run.is_named) await enqueueWakeUp(db, run.id, at);
  if (run.home_host !== null && at === null) await sendHint(db, 'due', run.id);
}
