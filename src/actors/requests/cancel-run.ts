import { appendAudit } from '../../persistence/access/audit.js';
import type { Db } from '../../persistence/database.js';
import { postMail } from '../../persistence/runs/inbox.js';
import { withLockedRun } from '../../persistence/runs/locked-run.js';
import type { Actor } from '../../protocol/actor.js';
import { ApiError } from '../../protocol/errors.js';
import { hasEnded } from '../../protocol/states.js';
import { requireMayOperate } from '../../security/permissions.js';
import { requireRunId, runNotFound } from '../run-id.js';

/** Asks the run to stop. It ends once its owner has stopped its steps. */
export async function cancelRun(db: Db, actor: Actor, runId: string): Promise<void> {
  await withLockedRun(db, requireRunId(runId), async (transaction, run) => {
    if (!run) throw runNotFound(runId);
    requireMayOperate(actor, run.run_groups);
    if (hasEnded(run.state)) throw new ApiError('run_ended', `The run has already ended as ${run.state}.`);
    await postMail(transaction, run, { type: 'cancel', actor: actor.name });
    await appendAudit(transaction, { actor: actor.name, action: 'run.cancelled', run_id: run.id });
  });
}
