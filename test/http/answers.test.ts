import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { spawnServer } from '../support/cli.js';
import { createDatabase } from '../support/database.js';
import { createProject } from '../support/project.js';
import { FILES } from './playbooks.js';
import { serveProject } from './served-project.js';
import { collect } from './serving.js';

const { api, as, request } = await serveProject();

test('of two answers sent the instant the question arrives, one is taken and the run goes on', async () => {
  const race = async () => {
    const { run_id } = await api.startRun({ playbook: 'service_runbook:ask' });
    await collect(api.watch(run_id), 'awaiting_input');
    const values = ['first', 'second'];
    const statuses = await Promise.all(
      values.map(async (value) => {
        const body = JSON.stringify({ step_id: 'name', value });
        return (await request(`/playbook-runs/${run_id}/input`, { method: 'POST', body })).status;
      }),
    );
    expect(statuses.toSorted()).toEqual([204, 409]);
    const events = await collect(api.watch(run_id));
    expect(events.filter(({ event }) => event === 'input_received')).toHaveLength(1);
    expect(events.at(-1)).toMatchObject({
      state: 'completed',
      outputs: { name: values[statuses.indexOf(204)] },
    });
  };
  await Promise.all(Array.from({ length: 10 }, race));
});

test('no value takes the default, and null is a value', async () => {
  const { run_id } = await api.startRun({ playbook: 'service_runbook:ask' });
  await collect(api.watch(run_id), 'awaiting_input');
  await expect(api.answer(run_id, { step_id: 'name', value: null })).rejects.toMatchObject({ status: 400 });
  await api.answer(run_id, { step_id: 'name' });
  expect((await collect(api.watch(run_id))).at(-1).outputs).toEqual({ name: 'nobody' });
});

test('under allow_self: false neither the initiator, an agent nor a viewer approves, but another operator does', async () => {
  const { run_id } = await api.startRun({ playbook: 'service_runbook:approve' });
  await collect(api.watch(run_id), 'awaiting_input');
  const approval = { step_id: 'confirm', value: 'approve', comment: 'Looks right.' };

  for (const actor of ['initiator', 'agent', 'viewer']) {
    await expect(as(actor).answer(run_id, approval)).rejects.toMatchObject({
      status: 403,
      code: 'forbidden',
    });
  }
  expect((await api.getRun(run_id)).state).toBe('awaiting_input');

  await as('approver').answer(run_id, approval);
  const events = await collect(api.watch(run_id));
  expect(events).toContainEqual(expect.objectContaining({ event: 'input_received', actor: 'approver' }));
  expect(events.at(-1).state).toBe('completed');
});

test('an earlier answer, replayed at a later prompt of the same step, is refused by its prompt_id', async () => {
  const [cwd, database] = await Promise.all([
    createProject({ ...FILES, 'playbook.config.yaml': `${FILES['playbook.config.yaml']}  lease: 2s\n` }),
    createDatabase(),
  ]);
  let server = await spawnServer({ cwd, databaseUrl: database.url });
  onTestFinished(() => server.kill('SIGKILL'));
  const inputs = { gate: join(cwd, 'never') };
  const { run_id } = await server.api.startRun({ playbook: 'service_runbook:gated', inputs });

  /** A step is asked about again each time that it is interrupted. */
  async function interrupt(after: number) {
    await collect(server.api.watch(run_id, { after }), 'stdout');
    await server.kill('SIGKILL');
    server = await spawnServer({ cwd, databaseUrl: database.url });
    return (await collect(server.api.watch(run_id, { after }), 'awaiting_input')).at(-1);
  }

  const first = await interrupt(0);
  const resume = { step_id: 'print', value: 'resume', prompt_id: first.prompt_id };
  await server.api.answer(run_id, resume);
  const second = await interrupt(first.id);

  await expect(server.api.answer(run_id, resume)).rejects.toMatchObject({
    status: 409,
    code: 'stale_prompt',
  });
  await server.api.answer(run_id, { ...resume, value: 'skip', prompt_id: second.prompt_id });
  expect((await collect(server.api.watch(run_id))).at(-1).state).toBe('completed');
});
