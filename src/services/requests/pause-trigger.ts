import { appendAudit } from '../../persistence/access/audit.js';
import { inTransaction } from '../../persistence/transaction.js';
import { pauseUnlessRepeat, resumeIfPaused } from '../../persistence/trigger-state.js';
import type { Actor } from '../../protocol/actor.js';
import { ApiError } from '../../protocol/errors.js';
import type { TriggerStatus } from '../../protocol/triggers.js';
import { requireMayOperate } from '../../security/permissions.js';
import { parseFutureTime } from '../../spec/written-time.js';
import type { Playbook } from '../../spec/playbook.js';
import { triggerKey, type PlaybookTrigger } from '../triggers/trigger-key.js';
import { statusOf } from './list-triggers.js';
import type { ReaderServices } from './services.js';

interface TriggerRequest {
  readonly actor: Actor;
  readonly playbook: Playbook;
  readonly id: string;
}

/** Once this has returned, the trigger stores no more runs. A later pause replaces the end of an earlier one. */
export async function pauseTrigger(
  services: ReaderServices,
  request: TriggerRequest & { readonly until: string | undefined },
): Promise<TriggerStatus> {
  const { actor, playbook, id } = request;
  const subject = requireTrigger(request);
  const until = request.until === undefined ? null : parseFutureTime('until', request.until);
  await inTransaction(services.db, async (transaction) => {
    if (!(await pauseUnlessRepeat(transaction, triggerKey(services, subject), actor.name, until))) return;
    const detail = { playbook: playbook.ref, trigger: id, ...(until && { until: until.toISOString() }) };
    await appendAudit(transaction, { actor: actor.name, action: 'trigger.paused', detail });
  });
  return statusOf(services, subject);
}

/** For a trigger that is not paused, it is accepted and changes nothing. */
export async function resumeTrigger(
  services: ReaderServices,
  request: TriggerRequest,
): Promise<TriggerStatus> {
  const { actor, playbook, id } = request;
  const subject = requireTrigger(request);
  await inTransaction(services.db, async (transaction) => {
    if (!(await resumeIfPaused(transaction, triggerKey(services, subject)))) return;
    const detail = { playbook: playbook.ref, trigger: id };
    await appendAudit(transaction, { actor: actor.name, action: 'trigger.resumed', detail });
  });
  return statusOf(services, subject);
}

export function requireMayPauseTriggers(actor: Actor, playbook: Playbook): void {
  requireMayOperate(actor, [playbook.runGroups]);
}

function requireTrigger({ actor, playbook, id }: TriggerRequest): PlaybookTrigger {
  requireMayPauseTriggers(actor, playbook);
  const trigger = playbook.triggers.find((each) => each.id === id);
  if (trigger) return { playbook, trigger };
  const known = playbook.triggers.map((each) => each.id).join(', ') || 'none';
  throw new ApiError(
    'trigger_not_found',
    `${playbook.ref} has no trigger ${JSON.stringify(id)}. It has ${known}.`,
  );
}
