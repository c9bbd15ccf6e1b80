import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { pino } from 'pino';
import { afterEach, expect, test } from 'vitest';
import { inventoryOf, pinnedHosts } from '../../src/actors/pinned-inventory.js';
import { createStepTypes } from '../../src/executors/registry.js';
import { openDatabase } from '../../src/persistence/open-database.js';
import { insertInventories } from '../../src/persistence/runs/inventories.js';
import { openCore } from '../../src/services/core.js';
import { loadProject } from '../../src/spec/project.js';
import { VAULT_KEY } from '../support/core.js';
import { createDatabase, dataDirNamed } from '../support/database.js';
import { createProject } from '../support/project.js';
import { approval, ended, eventLike, projectFiles, prompt, set, shell, start } from '../support/runs.js';

const each = (id: string, list: string, run = 'true') =>
  shell(id, `${run}; echo "${id} {{ item }}" >> ledger`, { for_each: `{{ ${list} }}` });
const FAILS = '[ ! -e "broken-{{ item }}" ]';
const wipe = approval('ok', { question: 'Wipe {{ groups.web }}?' });
const PLAYBOOKS = {
  wipe: { steps: [wipe, each('wipe', 'groups.web', FAILS)] },
  twice: {
    steps: [set('web', '{{ groups.web }}'), each('drain', 'outputs.web'), each('wipe', 'outputs.web', FAILS)],
  },
  inner: {
    inputs: [{ name: 'hosts', schema: { type: 'array' } }],
    steps: [each('wipe', 'inputs.hosts', FAILS)],
  },
  outer: {
    steps: [
      wipe,
      {
        id: 'call',
        type: 'subplaybook',
        target: 'local',
        playbook: 'service_runbook:inner',
        with: { hosts: '{{ groups.web }}' },
      },
    ],
  },
  picked: {
    steps: [
      prompt('host', { schema: { type: 'host', group: 'web' } }),
      each('wipe', '[outputs.host]', FAILS),
    ],
  },
};

let stop;
afterEach(() => stop?.());

/** A project whose server is restarted with each new `web` group. */
async function project(broken: string[]) {
  const files = Object.fromEntries(broken.map((alias) => [`broken-${alias}`, '']));
  const [dir, database] = await Promise.all([
    createProject({ ...projectFiles(PLAYBOOKS), ...files }),
    createDatabase(),
  ]);
  let core;
  stop = () => core.stop({ graceMs: 0 }).then(database.drop);
  return {
    async serve(web: string[]) {
      await core?.stop({ graceMs: 0 });
      const aliases = [...web, ...['a', 'b', 'c'].filter((alias) => !web.includes(alias))];
      const hosts = aliases.map((alias) => [
        alias,
        { address: `${alias}.invalid`, groups: web.includes(alias) ? ['web'] : [] },
      ]);
      const config = projectFiles(PLAYBOOKS, { hosts: Object.fromEntries(hosts) })['playbook.config.yaml'];
      await writeFile(join(dir, 'playbook.config.yaml'), config);
      core = await openCore({
        project: await loadProject({ cwd: dir }),
        env: { DATABASE_URL: database.url, PLAYBOOK_DATA_DIR: dataDirNamed(), PLAYBOOK_VAULT_KEY: VAULT_KEY },
        stepTypes: createStepTypes(),
        logger: pino({ level: 'silent' }),
      });
      await core.serve();
      return core.as({ name: 'operator', role: 'operator' });
    },
    /** Gives the answer if there is one, and returns the question and what the run then did. */
    async finish(api, runId: string, value?: string) {
      await writeFile(join(dir, 'ledger'), '', { flag: 'a' });
      const asked = value && (await eventLike(api, runId, { event: 'awaiting_input' }));
      if (asked) await api.answer(runId, { step_id: asked.step_id, value });
      const { state } = await ended(api, runId);
      const ledger = (await readFile(join(dir, 'ledger'), 'utf8')).split('\n').filter(Boolean);
      await writeFile(join(dir, 'ledger'), '');
      return { question: asked?.question, state, ledger };
    },
  };
}

test.each(['wipe', 'outer'])(
  '"%s" acts on the hosts that its approver saw, though the group changed meanwhile',
  async (id) => {
    const { serve, finish } = await project([]);
    const before = await serve(['a']);
    const runId = await start(before, id);
    await eventLike(before, runId, { event: 'awaiting_input' });
    expect(await finish(await serve(['a', 'b']), runId, 'approve')).toEqual({
      question: 'Wipe ["a"]?',
      state: 'completed',
      ledger: ['wipe a'],
    });
  },
);

test.each(['wipe', 'outer'])(
  'a rerun of "%s" reads today\'s group, and matches finished items by value',
  async (id) => {
    const { serve, finish } = await project(['b']);
    const before = await serve(['a', 'b']);
    const runId = await start(before, id);
    expect((await finish(before, runId, 'approve')).ledger).toEqual(['wipe a']);

    const api = await serve(['c', 'a']);
    expect(await finish(api, (await api.rerun(runId)).run_id, 'approve')).toEqual({
      question: 'Wipe ["c","a"]?',
      state: 'completed',
      ledger: ['wipe c'],
    });
  },
);

test('a host that joins gets every loop, and one that leaves and comes back is still finished', async () => {
  const { serve, finish } = await project(['b']);
  let api = await serve(['a', 'b']);
  let runId = await start(api, 'twice');
  expect((await finish(api, runId)).ledger).toEqual(['drain a', 'drain b', 'wipe a']);

  api = await serve(['c', 'b']);
  runId = (await api.rerun(runId)).run_id;
  expect((await finish(api, runId)).ledger).toEqual(['drain c', 'wipe c']);

  api = await serve(['a', 'c']);
  expect(await finish(api, (await api.rerun(runId)).run_id)).toMatchObject({
    state: 'completed',
    ledger: [],
  });
});

test('a rerun that is rejected does not make the next one forget that the group has changed', async () => {
  const { serve, finish } = await project(['b']);
  let api = await serve(['a', 'b']);
  const first = await start(api, 'wipe');
  await finish(api, first, 'approve');
  api = await serve(['a']);
  const second = (await api.rerun(first)).run_id;
  await finish(api, second, 'reject');
  expect(await finish(api, (await api.rerun(second)).run_id, 'approve')).toMatchObject({
    state: 'completed',
    ledger: [],
  });
});

test('a picked host that has left its group is asked for again', async () => {
  const { serve, finish } = await project(['b']);
  const before = await serve(['a', 'b']);
  const runId = await start(before, 'picked');
  await finish(before, runId, 'b');
  const api = await serve(['a']);
  expect((await finish(api, (await api.rerun(runId)).run_id, 'a')).ledger).toEqual(['wipe a']);
});

test("a run keeps its hosts' addresses, and logs in with today's keys where the machine is the same", async () => {
  const database = await createDatabase();
  const { db, close } = await openDatabase(
    { DATABASE_URL: database.url },
    { idleInTransactionMs: 60_000, onError() {} },
  );
  stop = () => close().then(database.drop);
  const host = (address: string, hostKey: string, groups = ['web']) => ({
    address,
    port: 22,
    groups,
    hostKey,
  });
  const pinned = inventoryOf(
    new Map(
      Object.entries({
        same: host('one', 'old'),
        moved: host('two', 'old'),
        gone: host('three', 'old'),
        proxied: { ...host('six', 'old'), proxyCommand: 'via staging' },
      }),
    ),
  );
  await insertInventories(db, [pinned]);
  const today = new Map(
    Object.entries({
      same: host('one', 'new', []),
      moved: host('four', 'new'),
      added: host('five', 'new'),
      proxied: { ...host('six', 'new'), proxyCommand: 'via prod' },
    }),
  );
  expect(Object.fromEntries(await pinnedHosts(db, pinned.hash, today))).toEqual({
    same: host('one', 'new'),
    moved: host('two', 'old'),
    gone: host('three', 'old'),
    proxied: { ...host('six', 'old'), proxyCommand: 'via staging' },
  });
});
