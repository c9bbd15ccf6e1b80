import { expect, test } from 'vitest';
import { createStepTypes } from '../../src/executors/registry.js';
import { openCore } from '../../src/services/core.js';
import { loadProject } from '../../src/spec/project.js';
import { runtimeWith } from '../flow/project.js';
import { logger, serve } from '../http/serving.js';
import { query } from '../support/database.js';
import { allEvents, eventLike, prompt, set, start } from '../support/runs.js';

const { api, core, run, dir, databaseUrl } = await runtimeWith({
  small: { steps: [set('a', 'kept')], report: 'Done.' },
  waits: { steps: [prompt('a')] },
});

test('in batches, leaving rows, recent runs and waiting ones, and a stream then answers 410', async () => {
  const [old, recent, waiting] = [await run('small'), await run('small'), await start(api, 'waits')];
  await eventLike(api, waiting, { event: 'awaiting_input' });
  const sql = (text, ...values) => query(databaseUrl, text, values);
  await sql(`update playbook_runs set created_at = now() - interval '40 days'`);
  await sql(`update playbook_runs set finished_at = now() - interval '31 days' where id = $1`, old.run_id);
  await sql(`update playbook_runs set finished_at = now() - interval '29 days' where id = $1`, recent.run_id);
  // More rows than one batch takes.
  await sql(
    `insert into playbook_run_events (log_id, first_id, last_id, kind, body, bytes, ts)
     select $1, -n, -n, 'stdout', '{}', 2, now() from generate_series(1, 4500) n`,
    old.run_id,
  );
  const before = await api.getRun(old.run_id);

  const project = await loadProject({ cwd: dir });
  const other = await openCore({
    project,
    env: { DATABASE_URL: databaseUrl },
    stepTypes: createStepTypes(),
    logger,
  });
  await other.serve();
  const rowsOfOld = () => sql('select kind from playbook_run_events where log_id = $1', old.run_id);
  await expect.poll(rowsOfOld).toEqual([{ kind: 'run_completed' }]);
  await other.stop();

  const response = await (await serve(core)).request(`/playbook-runs/${old.run_id}/events`);
  expect([response.status, (await response.json()).code]).toEqual([410, 'events_expired']);
  expect(await api.getRun(old.run_id)).toEqual(before);
  expect(await allEvents(api, recent.run_id)).toHaveLength(4);
  expect((await eventLike(api, waiting, {})).id).toBe(1);
});
