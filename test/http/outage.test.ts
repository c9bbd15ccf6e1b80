import { expect, test } from 'vitest';
import { createDatabase, query } from '../support/database.js';
import { serveProject } from './served-project.js';
import { collect } from './serving.js';

const { api, databaseUrl, request, url } = await serveProject();

test('while the database is away a stream is not refused, and a watch goes on when it is back', async () => {
  const name = new URL(databaseUrl).pathname.slice(1);
  const elsewhere = (await createDatabase({ empty: true })).url;
  const readiness = async () => (await fetch(`${url}/readyz`)).status;
  const { run_id } = await api.startRun({ playbook: 'service_runbook:ask' });
  const watched = collect(api.watch(run_id));
  await collect(api.watch(run_id), 'awaiting_input');

  await query(elsewhere, `alter database ${name} allow_connections false`);
  await query(elsewhere, 'select pg_terminate_backend(pid) from pg_stat_activity where datname = $1', [name]);
  await expect.poll(readiness).toBe(503);
  await expect(api.getRun(run_id)).rejects.toMatchObject({ status: 503, code: 'unavailable' });
  const stream = await request(`/playbook-runs/${run_id}/events`);
  expect([stream.status, await stream.text()]).toEqual([200, ': ok\n\n']);

  await query(elsewhere, `alter database ${name} allow_connections true`);
  await expect.poll(readiness).toBe(200);
  await api.answer(run_id, { step_id: 'name' });
  expect((await watched).at(-1)).toMatchObject({ event: 'run_completed', state: 'completed' });
  expect(await watched).toEqual(await collect(api.watch(run_id)));
});
