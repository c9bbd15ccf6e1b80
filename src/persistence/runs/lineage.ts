/** A run's place among sub-runs: the ids from its root down to itself. */
export type Lineage = readonly string[];

/** The root run, whose event log and secrets the whole tree shares. */
export function rootOf(lineage: Lineage): string {
  return lineage[0] as string;
}

export function runIdOf(lineage: Lineage): string {
  return lineage.at(-1) as string;
}
