import type { Caller, Changes, Mail } from '../machines/decision.js';
import { attemptOf } from '../machines/effects.js';
import { hasEnded } from '../protocol/states.js';
import type { Db } from './database.js';
import { appendEvents } from './event-log.js';
import { insertMail, postMail } from './inbox.js';
import { insertRun, type NewRun, type SealedEntry } from './insert-run.js';
import { rootOf, type Lineage } from './lineage.js';
import type { LockedRun } from './locked-run.js';
import { closePromptIfOpen, openPrompt } from './prompts.js';
import { writeSteps, type StepRow } from './steps.js';
import type { Vault } from './vault/vault.js';

/** A decision's changes with every secret taken out and put in `sealed`. Nothing else may be committed. */
export interface StorableChanges extends Omit<Changes, 'steps' | 'startSubruns'> {
  readonly steps: readonly StepRow[];
  readonly startSubruns: readonly (NewRun & { readonly caller: Caller })[];
  readonly sealed: readonly SealedEntry[];
}

/** The other runs that these changes send mail to. They must be locked first. */
export function addresseesOf(lineage: Lineage, changes: StorableChanges): string[] {
  const parent = changes.ending || changes.clock ? lineage.slice(-2, -1) : [];
  return [...parent, ...changes.cancelSubruns];
}

/** Writes all but the run's own row, and returns the id of the last event if there were any. */
export async function writeChanges(
  { db, vault }: { db: Db; vault: Vault },
  { run, others }: { run: LockedRun; others: readonly LockedRun[] },
  changes: StorableChanges,
): Promise<number | undefined> {
  const { id: runId, lineage, caller } = run;
  async function send(to: string | undefined, mail: Mail): Promise<void> {
    const addressee = others.find(({ id }) => id === to);
    if (addressee && !hasEnded(addressee.state)) await postMail(db, addressee, mail);
  }

  await writeSteps(db, runId, changes.steps);
  if (changes.sealed.length > 0)
    await vault.writeSealed(db, { runId, rootRunId: rootOf(lineage) }, changes.sealed);
  for (const subrun of changes.startSubruns)
    await insertRun(db, vault, subrun, { ...run, caller: subrun.caller });
  for (const id of changes.cancelSubruns) {
    const mail = { type: 'cancel', actor: 'its parent run' } as const;
    if (changes.startSubruns.some((subrun) => subrun.id === id)) await insertMail(db, id, mail);
    else await send(id, mail);
  }
  if (caller && changes.ending)
    await send(lineage.at(-2), { type: 'subrunEnded', ...attemptOf(caller), runId });
  else if (caller && changes.clock) {
    await send(lineage.at(-2), { type: 'subrunClock', ...attemptOf(caller), clock: changes.clock });
  }

  for (const prompt of changes.openPrompts) await openPrompt(db, lineage, prompt);
  for (const attempt of changes.withdrawPrompts) await closePromptIfOpen(db, runId, 'withdrawn', attempt);
  for (const attempt of changes.expirePrompts) {
    if (await closePromptIfOpen(db, runId, 'expired', attempt))
      await insertMail(db, runId, { type: 'expired', ...attempt });
  }
  const ts = new Date(changes.now).toISOString();
  return appendEvents(
    db,
    lineage,
    changes.events.map((event) => ({ ...event, ts })),
  );
}
