import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { spawnServer } from '../support/cli.js';
import { createDatabase, query } from '../support/database.js';
import { isAlive } from '../support/processes.js';
import { createProject } from '../support/project.js';
import { allEvents, ended, eventLike, projectFiles, shell, start, statesOf } from '../support/runs.js';

const steps = [
  shell('first', 'echo first >> ledger; echo $$; until [ -e go ]; do sleep 0.02; done'),
  shell('second', 'echo second >> ledger'),
];

async function startFirstStep(runtime: object) {
  const database = await createDatabase();
  const cwd = await createProject(projectFiles({ two: { steps } }, { runtime }));
  onTestFinished(database.drop);
  async function serve() {
    const server = await spawnServer({ cwd, databaseUrl: database.url });
    onTestFinished(() => server.kill('SIGKILL'));
    return server;
  }
  const server = await serve();
  const runId = await start(server.api, 'two');
  const pid = Number((await eventLike(server.api, runId, { event: 'stdout' })).line);
  return {
    server,
    serve,
    runId,
    pid,
    databaseUrl: database.url,
    release: () => writeFile(join(cwd, 'go'), ''),
    ledger: async () => (await readFile(join(cwd, 'ledger'), 'utf8')).trim().split('\n'),
  };
}

test('on SIGTERM the step ends, the next waits for another server, and nobody is asked', async () => {
  const { server, serve, runId, release, ledger } = await startFirstStep({});
  const stopped = server.kill('SIGTERM');
  await expect
    .poll(() =>
      fetch(`${server.url}/readyz`).then(
        ({ ok }) => ok,
        () => false,
      ),
    )
    .toBe(false);
  await release();
  await stopped;
  expect([server.child.exitCode, await ledger()]).toEqual([0, ['first']]);

  const events = await allEvents((await serve()).api, runId);
  expect(events.filter(({ event }) => event === 'awaiting_input')).toEqual([]);
  expect([events.at(-1).state, await ledger()]).toEqual(['completed', ['first', 'second']]);
});

test('a step that outlasts the grace is stopped, and the run asks', async () => {
  const { server, serve, runId, pid } = await startFirstStep({ shutdown_grace: '10ms' });
  await server.kill('SIGTERM');
  expect(isAlive(pid)).toBe(false);
  const run = await (await serve()).api.getRun(runId);
  expect([statesOf(run), run.awaiting[0].reason]).toEqual([{ first: 'failed:interrupted' }, 'recovery']);
});

test('a frozen server loses its step before its run, and writes nothing when it thaws', async () => {
  const { server, serve, runId, pid, ledger } = await startFirstStep({ lease: '5s' });
  server.child.kill('SIGSTOP');
  const { api } = await serve();
  await eventLike(api, runId, { event: 'awaiting_input', reason: 'recovery' });
  expect(isAlive(pid)).toBe(false);
  await api.answer(runId, { step_id: 'first', value: 'skip' });
  const run = await ended(api, runId);

  server.child.kill('SIGCONT');
  await expect.poll(server.stderr).toContain('taken for dead');
  expect(await server.api.getRun(runId)).toEqual(run);
  expect(await ledger()).toEqual(['first', 'second']);
});

test('dropped database connections cost a run nothing', async () => {
  const { server, runId, release, ledger, databaseUrl } = await startFirstStep({});
  await query(
    databaseUrl,
    'select pg_terminate_backend(pid) from pg_stat_activity where datname = current_database() and pid <> pg_backend_pid()',
  );
  await release();
  expect((await allEvents(server.api, runId)).at(-1).state).toBe('completed');
  expect(await ledger()).toEqual(['first', 'second']);
});
