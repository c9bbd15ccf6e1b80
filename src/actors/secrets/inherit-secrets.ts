import type { StepRecord } from '../../machines/decision.js';
import { ownerOf } from '../../machines/outline.js';
import type { KeptStep } from '../../machines/run-facts.js';
import type { SealedEntry } from '../../persistence/runs/insert-run.js';
import type { EarlierRun } from '../../persistence/runs/read-earlier-run.js';
import type { Store } from '../../persistence/store.js';
import { isJsonObject, type Json, type JsonObject } from '../../protocol/json.js';
import type { Procedure } from '../../spec/playbook.js';
import { SLOTS, type RunSecret } from './slots.js';

interface Earlier {
  readonly run: EarlierRun;
  readonly procedure: Procedure;
  readonly steps: readonly StepRecord[];
}

/**
 * An earlier run's real inputs, and all the secrets of its tree, since a kept result may hold any of them. Only the
 * answer to a prompt that is kept stays readable by name.
 */
export async function inheritSecrets(
  { db, vault }: Store,
  { run, procedure, steps }: Earlier,
  kept: readonly KeptStep[],
): Promise<{ inputs: JsonObject; secrets: SealedEntry[] }> {
  const rows = await vault.readSealed(db, { rootRunId: run.id, slotPrefix: SLOTS.secret('') });
  const bySlot = new Map(rows.map(({ slot, value }) => [slot, value as RunSecret]));
  const secretOf = (id: Json | undefined): RunSecret | undefined => bySlot.get(SLOTS.secret(String(id)));
  const [sealed] = await vault.readSealed(db, { runId: run.id, slots: [SLOTS.inputs] });
  const inputs = { ...((sealed?.value as JsonObject | undefined) ?? run.inputs) };
  const sensitive = procedure.inputs.filter((input) => input.sensitive).map(({ name }) => name);
  for (const name of sensitive) {
    const shown = inputs[name];
    inputs[name] = (isJsonObject(shown) ? secretOf(shown.secret_id)?.value : undefined) ?? null;
  }

  const keptIds = new Set(kept.flatMap((step) => ('state' in step ? step.stepId : [])));
  const keptAt = new Set(steps.flatMap(({ stepId, position }) => (keptIds.has(stepId) ? position : [])));
  const isKept = (position: string): boolean =>
    position !== '' && (keptAt.has(position) || isKept(ownerOf(position)));
  const askedAgain = steps.flatMap(({ position, secretId }) =>
    isKept(position) ? [] : (secretOf(secretId)?.names ?? []),
  );
  const unnamed = new Set([...sensitive, ...askedAgain]);
  const secrets = rows.map(({ runId, slot, value }) => {
    const { names, value: secret } = value as RunSecret;
    return {
      slot,
      value: { value: secret, names: names.filter((name) => runId === run.id && !unnamed.has(name)) },
    };
  });
  return { inputs, secrets };
}
