/** A run's place among sub-runs: the ids from its root down to itself. */
export type Lineage = readonly string[];

/** The root run, whose event log and secrets the whole tree shares. */
export function rootOf(lineage: Lineage): string {
  return lineage[0] as string;
}

export function runIdOf(lineage: Lineage): string {
  return lineage.at(-1) as string;
}

/** A step's id as the run `seenFrom` names it: a sub-run's step has that sub-run's id in front. */
export function stepIdSeenFrom(seenFrom: string, runId: string, stepId: string): string {
  return runId === seenFrom ? stepId : `${runId}/${stepId}`;
}
