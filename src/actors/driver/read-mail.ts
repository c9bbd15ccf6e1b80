import type { Outcome, Stimulus, SubrunEnded } from '../../machines/decision.js';
import { attemptOf } from '../../machines/effects.js';
import type { Letter } from '../../persistence/runs/inbox.js';
import { loadEnding } from '../../persistence/runs/load-run.js';
import type { Store } from '../../persistence/store.js';
import { SLOTS } from '../secrets/slots.js';
import type { RestoredRun } from './restore-run.js';

/** Fetches what mail only points to: a sub-run's ending, and the secrets that came with it or with an answer. */
export async function readMail(
  store: Store,
  run: RestoredRun,
  letters: readonly Letter[],
): Promise<Stimulus[]> {
  const { usesSecrets } = run.stored;
  if (usesSecrets && letters.length > 0) await run.secrets.refresh();
  const stimuli: Stimulus[] = [];
  for (const { mail } of letters) {
    stimuli.push(mail.type === 'subrunEnded' ? await outcomeOf(store, mail, usesSecrets) : mail);
  }
  return stimuli;
}

async function outcomeOf({ db, vault }: Store, mail: SubrunEnded, usesSecrets: boolean): Promise<Outcome> {
  const { runId } = mail;
  const { state, outputs, error } = await loadEnding(db, runId);
  const [sealed] = usesSecrets ? await vault.readSealed(db, { runId, slots: [SLOTS.outputs] }) : [];
  const message = `Sub-run ${runId} ${state === 'failed' ? 'failed' : 'was cancelled'}. ${error?.message}`;
  return {
    type: 'outcome',
    ...attemptOf(mail),
    result: sealed?.value ?? outputs,
    failure: state === 'completed' ? null : { code: 'subrun', message, ...(mail.fatal && { fatal: true }) },
  };
}
