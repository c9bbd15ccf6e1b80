import { randomUUID } from 'node:crypto';
import pg from 'pg';
import pgUtils from 'pg/lib/utils.js';
import { beforeAll, expect, test } from 'vitest';
import { DatabaseAddress } from '../../src/persistence/connection/address.js';
import { createPool, queryWith } from '../../src/persistence/connection/pool.js';
import { mayPrepare } from '../../src/persistence/connection/preparing-client.js';
import { readEventsAfter, readEventRange } from '../../src/persistence/events/read-events.js';
import { loadRun } from '../../src/persistence/runs/load-run.js';
import { readRunPage } from '../../src/persistence/runs/read-runs.js';
import { claimDueRuns, readOwnedRuns } from '../../src/persistence/workers/claim-runs.js';
import { registerWorker } from '../../src/persistence/workers/workers.js';
import { startCore } from '../support/core.js';
import { query } from '../support/database.js';
import { projectFiles, prompt, start } from '../support/runs.js';

/** A page is 50 runs or 200 rows of events, and the tables have 10,000 of each sort. */
const MOST_ROWS = 450;

/** The readership of all the seeded runs. They are newer than the one real run, which has another. */
const HIDDEN = randomUUID();

const SEED = `
  insert into playbook_runs (id, playbook_kind, playbook_id, playbook_version, state, root_run_id, lineage, actor,
    run_groups, uses_secrets, step_types, is_named, initial_inputs, snapshot_format, events_after, wake_at, readership)
  select fresh, 'journey', 'past', playbook_version, sort::playbook_run_state, fresh, array[fresh], actor, run_groups,
    false, step_types, false, '{}', snapshot_format, 0, case when sort = 'awaiting_input' then now() + '1 day' end,
    '${HIDDEN}'
  from playbook_runs, (
    select gen_random_uuid() as fresh, case when n <= 10000 then 'awaiting_input' else 'completed' end as sort
    from generate_series(1, 20000) as n) as copies;
  insert into playbook_run_heads (id) select id from playbook_runs on conflict do nothing;
  insert into playbook_run_words select seq, 'journey past' from playbook_runs on conflict do nothing;
  insert into playbook_prompts (id, run_id, lineage, position, attempt, reason, prompt, secret_names)
  select id, id, lineage, '0', 1, 'prompt', '{}', '{}' from playbook_runs where state = 'awaiting_input';
  insert into playbook_run_events (log_id, first_id, last_id, kind, body, bytes, ts)
  select id, n, n, 'stdout', '{"lines":["x"]}', 15, now()
  from playbook_runs, generate_series(1, 10000) as n where state = 'pending';
  analyze`;

const home = { host: 'h', dir: '/', config: 'c' };
const claimant = { workerId: randomUUID(), home, stepTypes: ['prompt'], serves: true };
let pool, runId, readable;

beforeAll(async () => {
  const started = await startCore({
    files: projectFiles({ ask: { steps: [prompt('name')] } }),
    serve: false,
  });
  runId = await start(started.core.as({ name: 'operator', role: 'operator' }), 'ask');
  await query(started.databaseUrl, SEED);
  readable = (await query(started.databaseUrl, 'select id from playbook_readerships')).map(({ id }) => id);
  pool = createPool(
    { address: new DatabaseAddress(started.databaseUrl), idleInTransactionMs: 60_000, onError() {} },
    1,
  );
  const worker = { home, processSpace: 'p', pid: 1, leaseMs: 60_000, attachedRunId: null };
  await registerWorker(queryWith(pool), claimant.workerId, { ...worker, ...claimant, concurrency: 1 });
  return () => pool.end().then(started.stop);
});

function rowsReadBy(plan) {
  const own = /Scan/.test(plan['Node Type'])
    ? (plan['Actual Rows'] + (plan['Rows Removed by Filter'] ?? 0)) * plan['Actual Loops']
    : 0;
  return Math.max(own, ...(plan.Plans ?? []).map(rowsReadBy));
}

/** The most rows that any scan reads, by EXPLAIN ANALYZE of each statement that `ask` sends. Nothing is changed. */
async function mostRowsRead(ask) {
  const client = await pool.connect();
  const counts: number[] = [];
  const explaining = {
    async query(text, values) {
      const literals = values.map((value) =>
        value === null ? 'null' : pg.escapeLiteral(pgUtils.prepareValue(value)),
      );
      await client.query(`deallocate all; prepare asked as ${text}; savepoint before`);
      // From its sixth run on, a prepared statement may get a plan that was made without its values.
      for (let run = 1; run <= (mayPrepare(text) ? 7 : 1); run++) {
        const { rows } = await client.query(`explain (analyze, format json) execute asked (${literals})`);
        counts.push(rowsReadBy(rows[0]['QUERY PLAN'][0].Plan));
        await client.query('rollback to before');
      }
      return { rows: [] };
    },
    release() {},
  };
  await client.query('begin');
  await ask(queryWith({ connect: async () => explaining } as any)).finally(() =>
    client.query('rollback').then(() => client.release()),
  );
  expect(counts).not.toHaveLength(0);
  return Math.max(...counts);
}

const list = (filter) => (db) => readRunPage(db, { limit: 50, ...filter });
const listReadable = (filter) => (db) => list({ readerships: readable, ...filter })(db);

test.each([
  ['listing all runs', list({})],
  ['listing an old page', list({ before: 500 })],
  ['listing a rare kind', list({ kind: 'service_runbook' })],
  ['listing a rare playbook', list({ playbook: { kind: 'service_runbook', id: 'ask' } })],
  ['listing completed runs', list({ state: 'completed' })],
  ['listing failed runs', list({ state: 'failed' })],
  ['listing waiting runs', list({ state: 'awaiting_input' })],
  ['listing running runs', list({ state: 'running' })],
  ['listing past hidden runs', listReadable({})],
  ['listing past hidden completed runs', listReadable({ state: 'completed' })],
  ['listing past hidden waiting runs', listReadable({ state: 'awaiting_input' })],
  [
    'listing a playbook whose runs are all hidden',
    listReadable({ playbook: { kind: 'journey', id: 'past' } }),
  ],
  ['listing as a reader of many runs', (db) => list({ readerships: [...readable, HIDDEN] })(db)],
  ['listing an old page as a reader of many', (db) => list({ readerships: [HIDDEN], before: 500 })(db)],
  [
    'listing waiting runs as a reader of many',
    (db) => list({ readerships: [...readable, HIDDEN], state: 'awaiting_input' })(db),
  ],
  [
    'listing failed runs as a reader of many',
    (db) => list({ readerships: [...readable, HIDDEN], state: 'failed' })(db),
  ],
  ['listing a rare actor', list({ actor: 'nobody' })],
  ['listing a rare trigger past hidden runs', listReadable({ trigger: 'tick' })],
  ['finding where a period begins and ends', list({ period: { since: new Date(0), until: new Date() } })],
  ['searching for a rare word', list({ terms: ['ask'] })],
  ['claiming what is due', (db) => claimDueRuns(db, claimant, { limit: 50 })],
  ['claiming what is urgent', (db) => claimDueRuns(db, claimant, { limit: 50, urgentOnly: true })],
  ['claiming one run', (db) => claimDueRuns(db, claimant, { runIds: [runId], limit: 1 })],
  ['finding its own runs', (db) => readOwnedRuns(db, claimant.workerId)],
  ['loading a run', (db) => loadRun(db, runId)],
  ['opening a stream', (db) => readEventRange(db, runId)],
  ['replaying from the start', (db) => readEventsAfter(db, { logId: runId, after: 0 })],
  ['replaying from the middle', (db) => readEventsAfter(db, { logId: runId, after: 5_000 })],
])('%s reads no more than a page', async (_, ask) => {
  expect(await mostRowsRead(ask)).toBeLessThan(MOST_ROWS);
});

test('a query that reads every run is caught', async () => {
  const byHost = (db) =>
    db.selectFrom('playbook_runs').select('id').where('home_host', '=', 'nobody').execute();
  expect(await mostRowsRead(byHost)).toBeGreaterThan(20_000);
});
