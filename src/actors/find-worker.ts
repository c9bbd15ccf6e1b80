import type { Logger } from 'pino';
import type { Db } from '../persistence/database.js';
import { readHomeHost } from '../persistence/read-runs.js';
import { reapDeadWorkers } from './reaper.js';
import { runNotFound } from './run-id.js';
import { thisProcess } from './this-process.js';

/** Who should move a run on: another live process, else this one if the run belongs to this host, else nobody. */
export async function findWorker(db: Db, log: Logger, runId: string): Promise<'here' | 'server' | 'nobody'> {
  const home = await readHomeHost(db, runId);
  if (home === undefined) throw runNotFound(runId);
  const self = thisProcess();
  const workers = await reapDeadWorkers(db, log, { ...self, mayJudgeSilence: false });
  const hasOne = workers.some(
    ({ silent, host, attachedRunId }) =>
      !silent && (attachedRunId ?? runId) === runId && (home ?? host) === host,
  );
  if (hasOne) return 'server';
  return home === self.host ? 'here' : 'nobody';
}
