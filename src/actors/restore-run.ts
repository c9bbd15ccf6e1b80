import { randomUUID } from 'node:crypto';
import type { Inspect } from '../machines/actor-tree.js';
import { Decider } from '../machines/decider.js';
import type { Ownership, Store } from '../persistence/commit.js';
import { loadRun, type LoadedRun } from '../persistence/load-run.js';
import type { Json, JsonObject } from '../protocol/json.js';
import type { Playbook } from '../spec/playbook.js';
import type { Project } from '../spec/project.js';
import type { Patiently } from './keep-trying.js';
import type { PinnedPlaybooks } from './pinned-playbooks.js';
import { RunSecrets } from './secrets/run-secrets.js';
import { SLOTS } from './secrets/slots.js';

export interface RestoreServices extends Store {
  readonly project: Project;
  readonly playbooks: PinnedPlaybooks;
  readonly inspect?: Inspect;
}

export interface RestoredRun {
  readonly stored: LoadedRun;
  readonly playbook: Playbook;
  readonly secrets: RunSecrets;
  readonly decider: Decider;
}

/** Brings a run back from its rows, with its sealed values opened. Nothing runs. */
export async function restoreRun(
  services: RestoreServices,
  { runId, lineage }: Ownership,
  patiently: Patiently,
): Promise<RestoredRun> {
  const { db, vault, project, playbooks, inspect } = services;
  const stored = await patiently(() => loadRun(db, runId));
  const playbook = await playbooks.get(stored.version, patiently);
  if (!playbook.runtime) throw new Error(`${playbook.ref} has no runtime section.`);

  const secrets = new RunSecrets(services, lineage);
  const sealed = new Map<string, Json>();
  if (stored.usesSecrets) {
    await patiently(async () => {
      await vault.requireKey(db);
      await secrets.fetch([...playbook.secrets.required, ...playbook.secrets.optional]);
      await secrets.refresh();
      for (const { slot, value } of await vault.readSealed(db, { runId })) sealed.set(slot, value);
    });
  }
  const facts = {
    playbook,
    procedure: playbook.runtime,
    inputs: (sealed.get(SLOTS.inputs) as JsonObject | undefined) ?? stored.inputs,
    run: { id: runId, url: `${project.publicUrl ?? ''}/runs/${runId}`, actor: stored.actor },
    parent: stored.caller ? { runId: lineage.at(-2) as string, stepId: stored.caller.stepId } : undefined,
    hosts: project.hosts,
    secrets,
  };
  const steps = stored.steps.map((step) =>
    step.isSealed ? { ...step, result: sealed.get(SLOTS.result(step.position)) } : step,
  );
  const decider = new Decider(facts, { snapshot: stored.snapshot, steps }, { newId: randomUUID, inspect });
  return { stored, playbook, secrets, decider };
}
