import { readdirSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { allEvents } from '../support/runs.js';

export const RELEASES = readdirSync(new URL('fixtures', import.meta.url));

export const fixtureOf = (release: string, file = '') =>
  fileURLToPath(new URL(`fixtures/${release}/${file}`, import.meta.url));

/** What the API shows of a run while no server is working on it, less what depends on the moment of reading. */
export async function readRun(api, runId: string) {
  const { waiting_for: _, ...run } = await api.getRun(runId);
  return { run, events: run.finished_at ? await allEvents(api, runId) : [] };
}
