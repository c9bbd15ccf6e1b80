import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { readFile, rm } from 'node:fs/promises';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { beforeAll, describe, expect, test } from 'vitest';
import { cleanEnv, CLI, runCli, spawnServer } from '../support/cli.js';
import { createDatabase, query } from '../support/database.js';
import { createProject } from '../support/project.js';
import { ended, projectFiles, prompt, shell } from '../support/runs.js';

const tidy = [shell('tidy', 'echo tidy >> ledger')];
const playbooks = {
  ask: { steps: [prompt('name'), shell('note', 'echo note >> ledger')] },
  tidy: { steps: [prompt('name')], finally: tidy },
  nested: {
    steps: [{ id: 'call', type: 'subplaybook', target: 'local', playbook: 'service_runbook:tidy' }],
    finally: tidy,
  },
  hang: {
    steps: [
      shell('before', 'echo before >> ledger'),
      shell('work', 'echo work >> ledger; [ ! -e once ] || exit 0; touch once; echo hanging; sleep 300'),
    ],
  },
};

let env, elsewhere;

beforeAll(async () => {
  const database = await createDatabase();
  env = { DATABASE_URL: database.url };
  elsewhere = await createProject(projectFiles(playbooks, { runtime: { lease: '4s' } }));
  return database.drop;
});

const playbook = (cwd: string, ...args: string[]) => runCli(args, { cwd, env });
const ledgerIn = (dir: string) => readFile(join(dir, 'ledger'), 'utf8');
const rowOf = async (runId: string) =>
  (await query(env.DATABASE_URL, 'select * from playbook_runs where id = $1', [runId]))[0];
const moveToAnotherHost = (runId: string) =>
  query(env.DATABASE_URL, `update playbook_runs set home_host = 'gone' where root_run_id = $1`, [runId]);

/** A run in a new project, which its command has left at a question. */
async function leaveWaiting(id: string) {
  const home = await createProject(projectFiles(playbooks));
  const { code, stdout } = await playbook(home, 'run', `playbooks/${id}.yaml`, '--json');
  expect(code).toBe(3);
  return { home, runId: JSON.parse(stdout.split('\n')[0]).run_id };
}

test('`playbook answer` takes up a run whose `playbook run` was killed, from any folder', async () => {
  const home = await createProject(projectFiles(playbooks));
  const args = [CLI, 'run', 'playbooks/hang.yaml', '--json'];
  const child = spawn(process.execPath, args, { cwd: home, env: cleanEnv(home, env) });
  let event;
  for await (const line of createInterface(child.stdout)) if ((event = JSON.parse(line)).line) break;
  child.kill('SIGKILL');
  await once(child, 'exit');

  expect(await playbook(elsewhere, 'answer', event.run_id, 'work', 'resume')).toMatchObject({ code: 0 });
  expect(await rowOf(event.run_id)).toMatchObject({ state: 'completed' });
  expect(await ledgerIn(home)).toBe('before\nwork\nwork\n');
});

test.each([
  ['ask', 'folder'],
  ['tidy', 'folder'],
  ['nested', 'machine'],
])('`playbook cancel` ends the run of %s when its %s is gone', async (id, what) => {
  const { home, runId } = await leaveWaiting(id);
  await (what === 'folder' ? rm(home, { recursive: true }) : moveToAnotherHost(runId));
  expect(await playbook(elsewhere, 'cancel', runId)).toMatchObject({ code: 0 });
  const { state, error, epoch } = await rowOf(runId);
  expect([state, error.message.includes('`finally` was given up')]).toEqual(['cancelled', id !== 'ask']);
  expect(Number(epoch)).toBeLessThan(20);
  expect([home, elsewhere].filter((dir) => existsSync(join(dir, 'ledger')))).toEqual([]);
});

describe("beside another project's server", () => {
  let api;
  beforeAll(async () => {
    const server = await spawnServer({ cwd: elsewhere, databaseUrl: env.DATABASE_URL });
    api = server.api;
    return () => server.kill();
  });

  test('that server takes the answer, and leaves the steps to the project', async () => {
    const { home, runId } = await leaveWaiting('ask');
    const before = await rowOf(runId);
    expect(before).toMatchObject({ home_host: hostname(), home_dir: home });
    await api.answer(runId, { step_id: 'name', value: 'x' });
    // A later run that it has taken to its end shows that it has had its chance.
    const later = await leaveWaiting('ask');
    await api.cancel(later.runId);
    expect((await ended(api, later.runId)).state).toBe('cancelled');
    expect(await rowOf(runId)).toMatchObject({ epoch: before.epoch, worker_id: null });

    expect(await playbook(elsewhere, 'attach', runId)).toMatchObject({ code: 0 });
    expect([await ledgerIn(home), existsSync(join(elsewhere, 'ledger'))]).toEqual(['note\n', false]);
  });

  test('`playbook cancel` still runs `finally` in the project', async () => {
    const { home, runId } = await leaveWaiting('tidy');
    expect(await playbook(home, 'cancel', runId)).toMatchObject({ code: 0 });
    expect(await ledgerIn(home)).toBe('tidy\n');
  });

  test('a cancel through that server gives up `finally` when nobody comes from the home', async () => {
    const { runId } = await leaveWaiting('tidy');
    await moveToAnotherHost(runId);
    await api.cancel(runId);
    expect(await ended(api, runId)).toMatchObject({
      state: 'cancelled',
      error: { message: expect.stringMatching(/^Cancelled by admin\. `finally` was given up/) },
    });
    expect(Number((await rowOf(runId)).epoch)).toBeLessThan(10);
    expect(existsSync(join(elsewhere, 'ledger'))).toBe(false);
  });
});
