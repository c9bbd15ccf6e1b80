import { hasEnded } from '../../protocol/states.js';
import { withConnection } from '../connection.js';
import { findRunId } from '../find-run.js';
import { takeUp } from '../follow/carry-on.js';
import { followRun } from '../follow/follow-run.js';
import type { GlobalOptions } from '../program.js';
import { canAsk } from '../questions/keyboard.js';

export default function attach(
  typed: string,
  options: GlobalOptions & { readonly json?: boolean },
): Promise<number> {
  const { json } = options;
  return withConnection(options, async (connection) => {
    const run = await connection.api.getRun(await findRunId(connection.api, typed));
    const worksIt = !hasEnded(run.state) && (await takeUp(connection, run.run_id));
    const onInterrupt = worksIt ? 'cancel' : 'leave';
    return followRun(connection, run.run_id, { json, interactive: canAsk() && !json, onInterrupt });
  });
}
