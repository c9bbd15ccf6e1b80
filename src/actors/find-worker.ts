import { setTimeout as delay } from 'node:timers/promises';
import type { Logger } from 'pino';
import type { Db } from '../persistence/database.js';
import { readWhereabouts } from '../persistence/read-runs.js';
import { reapDeadWorkers } from './reaper.js';
import { runNotFound } from './run-id.js';
import { thisProcess } from './this-process.js';

const LOOKS = 40;
const PAUSE_MS = 50;

export interface Placement {
  readonly who: 'here' | 'server' | 'nobody';
  /** A worker is attached to a whole tree of runs. */
  readonly rootRunId: string;
}

/** Who should move a run on: another live process, else this one if the run belongs to this host, else nobody. */
export async function findWorker(db: Db, log: Logger, runId: string): Promise<Placement> {
  const self = thisProcess();
  for (let look = 1; ; look++) {
    const workers = await reapDeadWorkers(db, log, { ...self, mayJudgeSilence: false });
    const run = await readWhereabouts(db, runId);
    if (!run) throw runNotFound(runId);
    const { rootRunId, homeHost, isDue } = run;
    const others = workers.filter(
      ({ silent, host, attachedRunId }) =>
        !silent && (attachedRunId ?? rootRunId) === rootRunId && (homeHost ?? host) === host,
    );
    if (others.length === 0) return { rootRunId, who: homeHost === self.host ? 'here' : 'nobody' };
    // Another command may be just about to leave. In a moment it has either taken the run or gone.
    const isSettled = !isDue || look === LOOKS || others.some(({ attachedRunId }) => attachedRunId === null);
    if (isSettled) return { rootRunId, who: 'server' };
    await delay(PAUSE_MS);
  }
}
