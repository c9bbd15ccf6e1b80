import type { Connection } from '../connection.js';
import { screen } from '../display/screen.js';
import { EXIT } from '../exit-codes.js';
import { canAsk } from '../questions/keyboard.js';
import { followRun, type FollowOptions } from './follow-run.js';

/** Offers this process as the run's worker. Resolves to whether it is one, and says so if nobody is. */
export async function takeUp({ core }: Connection, runId: string): Promise<boolean> {
  const worker = await core?.attach(runId);
  if (worker === 'nobody') screen.note('No server is running. The run goes on once `playbook serve` runs.');
  return worker === 'here';
}

/** After an answer or a cancel: if it falls to this process to move the run on, stays and shows it. */
export async function carryOn(
  connection: Connection,
  runId: string,
  options: Pick<FollowOptions, 'json' | 'shownAfter' | 'answered' | 'cancelled'>,
): Promise<number> {
  if (!(await takeUp(connection, runId))) return EXIT.completed;
  return followRun(connection, runId, {
    ...options,
    interactive: canAsk() && !options.json,
  });
}
