import type { Actor } from '../../protocol/actor.js';
import type { StartedRun } from '../../protocol/api.js';
import { ApiError, StepError } from '../../protocol/errors.js';
import type { JsonObject } from '../../protocol/json.js';
import type { Playbook, Procedure, Trigger } from '../../spec/playbook.js';
import { Scope } from '../../spec/scope.js';
import type { RequestServices } from '../requests/services.js';
import { startRun } from '../requests/start-run.js';

export interface Occasion {
  readonly playbook: Playbook;
  readonly trigger: Trigger;
  /** Occasions with the same cause start one run between them. */
  readonly cause: string;
  /** The actor who reported it, if there is one. */
  readonly sender?: string;
  /** What the trigger's expressions see. */
  readonly values?: JsonObject;
}

/** Starts the run, unless the trigger's `when` is false. */
export async function fire(services: RequestServices, occasion: Occasion): Promise<StartedRun | undefined> {
  const { project, homeOfNewRuns: home } = services;
  const { playbook, trigger, cause, sender } = occasion;
  // It may run its own playbook, whose author wrote it, and no sub-playbook that those groups could not.
  const actor: Actor = { name: `trigger:${trigger.id}`, role: 'agent', groups: playbook.runGroups };
  const run = { id: '', url: '', actor: actor.name };
  const scope = new Scope({
    procedure: playbook.runtime as Procedure,
    inputs: {},
    run,
    hosts: project.hosts,
  });
  const inputs = inputsFor(trigger, scope.withCause(occasion.values ?? {}));
  const firing = { id: trigger.id, type: trigger.type, cause, ...(sender && { sender }) };
  return inputs && startRun(services, project, { actor, playbook, home, inputs, trigger: firing });
}

function inputsFor({ id, when, inputs }: Trigger, scope: Scope): JsonObject | undefined {
  try {
    return when?.render(scope) === false ? undefined : inputs.render(scope);
  } catch (cause) {
    if (!(cause instanceof StepError)) throw cause;
    throw new ApiError('invalid_inputs', `Trigger ${id}: ${cause.message}`, { cause });
  }
}
