import { randomUUID } from 'node:crypto';
import { createRunUnlessRepeat, type Home } from '../../persistence/create-run.js';
import type { Db } from '../../persistence/database.js';
import type { Actor } from '../../protocol/actor.js';
import { API_PREFIX, type StartedRun, type StartRunRequest } from '../../protocol/api.js';
import { ApiError } from '../../protocol/errors.js';
import { fingerprint } from '../../security/fingerprint.js';
import { requireMayOperate } from '../../security/permissions.js';
import { resolveInputs } from '../../spec/inputs.js';
import { localExecutionRefusal } from '../../spec/local-gate.js';
import type { Playbook } from '../../spec/playbook.js';
import type { Project } from '../../spec/project.js';

export interface StartOrder extends Omit<StartRunRequest, 'playbook'> {
  readonly actor: Actor;
  readonly playbook: Playbook;
  /** From a command line: where the run belongs, and the id that its worker is already attached to. */
  readonly here?: { readonly home: Home; readonly runId: string };
}

/** Every way of starting a run comes through here. */
export async function startRun(db: Db, project: Project, order: StartOrder): Promise<StartedRun> {
  const { actor, playbook, here, idempotency_key: key } = order;
  requireMayOperate(actor, playbook.runGroups);
  if (!playbook.runtime) {
    throw new ApiError(
      'not_runnable',
      `${playbook.ref} is a guide: it has no runtime section, so it cannot be run.`,
    );
  }
  const refusal = localExecutionRefusal(playbook, project, { named: here !== undefined });
  if (refusal) throw new ApiError('local_execution_refused', refusal);
  const inputs = resolveInputs(playbook.runtime, order.inputs ?? {}, project.hosts);

  const id = here?.runId ?? randomUUID();
  const run = await createRunUnlessRepeat(db, {
    id,
    playbook,
    actor: actor.name,
    inputs,
    idempotencyHash: key === undefined ? null : fingerprint([actor.name, playbook.ref, inputs, key]),
    home: here?.home ?? null,
  });
  return {
    run_id: run.id,
    state: run.state,
    events_url: `${API_PREFIX}/playbook-runs/${run.id}/events`,
    created: run.id === id,
  };
}
