import { randomUUID } from 'node:crypto';
import { Journal } from '../machines/journal.js';
import { commitIfOwned, type Ownership } from '../persistence/commit.js';
import type { Db } from '../persistence/database.js';
import { readSteps } from '../persistence/steps.js';
import { messageOf, type Failure } from '../protocol/errors.js';

/** Ends a run that keeps crashing its driver. It goes round the charts, since they may be what crashes. */
export async function failCrashedRun(db: Db, owner: Ownership, cause: unknown, now: number): Promise<void> {
  const error: Failure = {
    code: 'internal',
    message: `The runtime kept failing on this run: ${messageOf(cause)}`,
  };
  const journal = new Journal(now);
  for (const step of await readSteps(db, owner.runId)) {
    if (step.state === 'running' || step.state === 'awaiting_input')
      journal.stepEnded(step, 'failed:internal', error);
  }
  journal.runEnded('failed', { outputs: {}, error, report: null });
  const changes = journal.changes({ snapshot: null, state: 'failed' });
  await commitIfOwned(db, owner, randomUUID(), { changes, consumed: [], park: null });
}
