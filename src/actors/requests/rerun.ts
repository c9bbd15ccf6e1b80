import type { KeptStep } from '../../machines/run-facts.js';
import { finallyStepsRun, stepsToKeep } from '../../machines/steps-to-keep.js';
import { readEarlierRun, type EarlierRun } from '../../persistence/runs/read-earlier-run.js';
import type { Store } from '../../persistence/store.js';
import { mayExecute, type Home } from '../../persistence/workers/home.js';
import type { Actor } from '../../protocol/actor.js';
import type { RerunRequest } from '../../protocol/api.js';
import { ApiError } from '../../protocol/errors.js';
import { hasEnded } from '../../protocol/states.js';
import { requireMayOperate } from '../../security/permissions.js';
import type { Playbook, Procedure } from '../../spec/playbook.js';
import { requireRunId, runNotFound } from '../run-id.js';
import { inheritSecrets } from '../secrets/inherit-secrets.js';
import { openSteps } from '../secrets/open-steps.js';
import { SLOTS } from '../secrets/slots.js';
import { requireVaultKey } from './require-vault-key.js';
import type { RequestServices } from './services.js';
import type { StartOrder } from './start-run.js';

interface RerunOrder extends RerunRequest {
  readonly actor: Actor;
  readonly runId: string;
  /** The playbook as it is now. */
  find(pinned: Playbook, earlier: EarlierRun): Promise<Playbook>;
}

/** The order for a new run that takes over an ended one's inputs and results. */
export async function orderRerun(
  services: RequestServices,
  { actor, runId, find, from, force }: RerunOrder,
): Promise<StartOrder> {
  const run = await readEarlierRun(services.db, requireRunId(runId));
  if (!run) throw runNotFound(runId);
  requireMayOperate(actor, run.runGroups);
  refuseUnlessRepeatable(run, services.home);
  if (run.usesSecrets) await requireVaultKey(services);

  const pinned = await services.playbooks.get(run.version);
  const playbook = await find(pinned, run);
  const earlier = {
    run,
    procedure: pinned.runtime as Procedure,
    steps: await openSteps(services, run.id),
    kept: await openKept(services, run),
  };
  // A run that succeeded has no place to go on from.
  const keeps = playbook.runtime && (from !== undefined || run.state !== 'completed');
  const kept = keeps ? stepsToKeep(earlier, playbook.runtime, from) : [];
  if (!force) refuseIfResultsMayBeStale(finallyStepsRun(earlier), playbook.version !== run.version);

  const { inputs, secrets } = run.usesSecrets
    ? await inheritSecrets(services, earlier, kept)
    : { ...run, secrets: undefined };
  const declared = new Set(playbook.runtime?.inputs.map(({ name }) => name));
  return {
    actor,
    playbook,
    inputs: Object.fromEntries(Object.entries(inputs).filter(([name]) => declared.has(name))),
    rerun: { of: run.id, kept, secrets },
  };
}

async function openKept({ db, vault }: Store, run: EarlierRun): Promise<Map<string, KeptStep>> {
  const [sealed] = run.usesSecrets ? await vault.readSealed(db, { runId: run.id, slots: [SLOTS.kept] }) : [];
  const kept = (sealed?.value as readonly KeptStep[] | undefined) ?? run.kept ?? [];
  return new Map(kept.map((step) => [step.stepId, step]));
}

function refuseUnlessRepeatable({ id, rootRunId, state, home }: EarlierRun, here: Home): void {
  if (id !== rootRunId)
    throw new ApiError(
      'invalid_request',
      `That is a sub-run. Rerun the run that it is part of, ${rootRunId}.`,
    );
  if (!hasEnded(state))
    throw new ApiError('run_not_ended', 'The run has not ended. Wait for it, or cancel it.');
  if (home && !mayExecute(here, home)) {
    const message = `The run belongs to the project in ${home.dir} on ${home.host}, whose hosts it used. Rerun it there.`;
    throw new ApiError('invalid_request', message);
  }
}

function refuseIfResultsMayBeStale(cleanedUp: readonly string[], hasChanged: boolean): void {
  const named = `${cleanedUp.slice(0, 3).join(', ')}${cleanedUp.length > 3 ? ', …' : ''}`;
  const reasons = [
    ...(cleanedUp.length > 0 ? [`\`finally\` steps ran (${named}), and may have undone earlier ones.`] : []),
    ...(hasChanged ? ['The playbook has changed since that run.'] : []),
  ];
  if (reasons.length > 0)
    throw new ApiError(
      'force_needed',
      `${reasons.join(' ')} If the earlier results still hold, rerun with force.`,
    );
}
