import { deadlinesIn } from '../../machines/deadlines.js';
import { readLiveSnapshots } from '../../persistence/runs/load-run.js';
import type { Deadline, RunDeadlines } from '../../protocol/console.js';
import type { Procedure } from '../../spec/playbook.js';
import type { RequestServices } from './services.js';

/** The deadlines of a run and of its live sub-runs. An ended run has none. */
export async function listDeadlines(
  { db, playbooks }: RequestServices,
  runId: string,
): Promise<RunDeadlines> {
  const deadlines: Deadline[] = [];
  for (const { id, version, snapshot } of await readLiveSnapshots(db, runId)) {
    if (!snapshot) continue;
    const procedure = (await playbooks.get(version)).runtime as Procedure;
    const isSubrun = id !== runId.toLowerCase();
    for (const deadline of deadlinesIn(procedure, snapshot)) {
      const step_id = isSubrun ? [id, deadline.step_id].filter(Boolean).join('/') : deadline.step_id;
      deadlines.push({ ...deadline, step_id });
    }
  }
  return { deadlines };
}
