import type { StoredRun } from '../machines/decider.js';
import type { JsonObject } from '../protocol/json.js';
import type { PlaybookSource } from '../spec/playbook.js';
import type { Db } from './database.js';
import { readInbox, type Letter } from './inbox.js';
import { readSteps } from './steps.js';

export interface LoadedRun extends StoredRun {
  readonly version: string;
  readonly actor: string;
  readonly inputs: JsonObject;
  readonly homeDir: string | null;
  readonly inbox: readonly Letter[];
}

/** For the run's owner, who is the only one to change what this reads, apart from adding mail. */
export async function loadRun(db: Db, runId: string): Promise<LoadedRun> {
  const run = await db
    .selectFrom('playbook_runs')
    .select([
      'playbook_version as version',
      'actor',
      'initial_inputs as inputs',
      'home_dir as homeDir',
      'snapshot',
    ])
    .where('id', '=', runId)
    .executeTakeFirstOrThrow();
  const steps = run.snapshot ? await readSteps(db, runId) : [];
  return { ...run, steps, inbox: await readInbox(db, runId) };
}

export async function loadSource(db: Db, version: string): Promise<PlaybookSource> {
  const row = await db
    .selectFrom('playbook_sources')
    .select('source')
    .where('version', '=', version)
    .executeTakeFirstOrThrow();
  return row.source;
}
