import type { KeptStep } from '../../machines/run-facts.js';
import type { JsonObject } from '../../protocol/json.js';
import type { RunState } from '../../protocol/states.js';
import type { Db } from '../database.js';
import { HOME_OF_RUN, type Home } from '../workers/home.js';

/** What a rerun needs of a run's row. */
export interface EarlierRun {
  readonly id: string;
  readonly rootRunId: string;
  readonly state: RunState;
  readonly version: string;
  readonly inputs: JsonObject;
  readonly runGroups: readonly (readonly string[])[];
  readonly usesSecrets: boolean;
  readonly home: Home | null;
  readonly isNamed: boolean;
  readonly kept: readonly KeptStep[] | null;
}

export function readEarlierRun(db: Db, runId: string): Promise<EarlierRun | undefined> {
  return db
    .selectFrom('playbook_runs')
    .select([
      'id',
      'root_run_id as rootRunId',
      'state',
      'kept',
      'playbook_version as version',
      'initial_inputs as inputs',
    ])
    .select([
      'run_groups as runGroups',
      'uses_secrets as usesSecrets',
      'is_named as isNamed',
      HOME_OF_RUN.as('home'),
    ])
    .where('id', '=', runId)
    .executeTakeFirst();
}
