import { ApiError } from '../../protocol/errors.js';
import { withConnection } from '../connection.js';
import { UsageError } from '../exit-codes.js';
import { findRunId } from '../find-run.js';
import { followRun } from '../follow/follow-run.js';
import type { GlobalOptions } from '../program.js';
import { canAsk } from '../questions/keyboard.js';
import { flagPairs } from '../start/flag-pairs.js';

interface RerunOptions extends GlobalOptions {
  readonly from?: string;
  readonly force?: boolean;
  readonly answer?: readonly string[];
  readonly defaults?: boolean;
  readonly json?: boolean;
}

export default function rerun(typed: string, options: RerunOptions): Promise<number> {
  const { from, force, defaults, json } = options;
  const answers = { given: flagPairs('--answer', options.answer), defaults, interactive: canAsk() && !json };
  return withConnection(options, async (connection) => {
    const { api, core } = connection;
    const runId = await findRunId(api, typed);
    const starting = core
      ? core.rerunHere(connection.actor, runId, { from, force })
      : api.rerun(runId, { from, force });
    const started = await starting.catch((error: unknown) => {
      if (!(error instanceof ApiError) || error.code !== 'force_needed') throw error;
      const command = connection.command('rerun', runId, ...(from ? ['--from', from] : []), '--force');
      throw new UsageError(`${error.message}\n  ${command}`);
    });
    return followRun(connection, started.run_id, { ...answers, json });
  });
}
