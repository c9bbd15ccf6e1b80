import { readFile } from 'node:fs/promises';
import { setTimeout as delay } from 'node:timers/promises';
import { query, unshareRow } from '../support/database.js';
import type { Cluster } from './cluster.js';
import type { Errand } from './operator.js';

export type Evidence = Awaited<ReturnType<typeof gatherEvidence>>;

/** The three accounts of a round: the ledger's, the database's and the clients'. Rows are read without the product. */
export async function gatherEvidence(cluster: Cluster, errands: Errand[]) {
  const read = (text: string) => query(cluster.databaseUrl, text);
  // A guard may still be on its way out.
  for (let looks = 0; looks < 50 && cluster.stepProcesses().length > 0; looks++) await delay(100);
  const lines = (await readFile(cluster.ledger, 'utf8')).split('\n').filter(Boolean);
  const rows = await read(
    'select log_id, first_id::int, lineage, kind, body from playbook_run_events order by log_id, last_id',
  );
  return {
    errands,
    ledger: lines.map((line) => {
      const [what, runId, stepId, pid, note] = line.split(' ');
      return { what, runId, stepId, pid, note };
    }),
    runs: await read(
      `select id, root_run_id, playbook_id, state, error, undo_report, worker_id, wake_at, initial_inputs->>'n' as n from playbook_runs`,
    ),
    steps: await read(
      'select run_id, step_id, step_type, state, result, error, subrun_id from playbook_run_steps',
    ),
    events: rows
      .flatMap(unshareRow)
      .flatMap(({ log_id, first_id, lineage, kind, body: { lines: printed = [undefined], ...body } }) =>
        printed.map((line, at) => ({
          ...body,
          log_id,
          run_id: lineage?.at(-1) ?? log_id,
          id: first_id + at,
          event: kind,
          line,
        })),
      ),
    leftovers: await read(`
      select 'a lock' as what, run_id from playbook_locks
      union all select 'unread mail', run_id from playbook_run_inbox
      union all select 'an open prompt', run_id from playbook_prompts where state = 'open'
      union all select 'an owner', id from playbook_runs where worker_id is not null`),
    modelFaults: cluster.model.faults,
    deadlocks: cluster.deadlocks(),
    processes: cluster.stepProcesses(),
    crashes: cluster.replicas.flatMap((replica) => replica.crashes),
  };
}
