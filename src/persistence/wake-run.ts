import type { Db } from './database.js';
import { sendHint } from './hints.js';
import { enqueueWakeUp } from './queue.js';

/**
 * Calls for a worker for a run that has none, now or at `at`. The run's `wake_at` is the record, and the sweep
 * honours it if this call goes astray. A run with a home skips the queue, which could hand it to another host.
 */
export async function callForWorker(
  db: Db,
  run: { readonly id: string; readonly home_host: string | null },
  at: Date | null = null,
): Promise<void> {
  if (run.home_host === null) await enqueueWakeUp(db, run.id, at);
  else if (at === null) await sendHint(db, 'due', run.id);
}
