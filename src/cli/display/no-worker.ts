import type { Placement } from '../../actors/find-worker.js';
import type { Connection } from '../connection.js';
import { plainLine } from './safe-text.js';

/** For a run that nobody is there to move on: what would. */
export function noWorkerText(
  { command }: Connection,
  runId: string,
  { home, isOnThisHost }: Placement,
): string {
  if (home === null) return 'No server is running. The run goes on once `playbook serve` runs.';
  if (isOnThisHost) return `The run has no worker. To take it up: ${command('attach', runId)}`;
  return [
    `The run has no worker, and goes on only in ${plainLine(home.dir)} on ${plainLine(home.host)}.`,
    `  To take it up there: playbook attach ${runId}`,
    `  If that machine is gone: ${command('cancel', runId)}`,
  ].join('\n');
}

/** That text, if the run has something to do now and nobody to do it. A server's API does not tell. */
export async function stallText(connection: Connection, runId: string): Promise<string | undefined> {
  const placement = await connection.core?.locate(runId);
  return placement?.isDue && !placement.hasWorker ? noWorkerText(connection, runId, placement) : undefined;
}
