import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { createStepTypes } from '../../src/executors/registry.js';
import { defineExecutor } from '../../src/protocol/define-step-type.js';
import { Catalogue } from '../../src/spec/catalogue.js';
import { stampOf } from '../../src/spec/file-stamp.js';
import { parseSourceInSlices } from '../../src/spec/parse-source.js';
import { loadProject } from '../../src/spec/project.js';
import { diceFor } from '../chaos/dice.js';
import { createProject } from '../support/project.js';
import { playbookText } from '../support/runs.js';

const refOf = (id: string) => `service_runbook:${id}`;
const call = (id: string) => ({ id: `to-${id}`, type: 'subplaybook', target: 'local', playbook: refOf(id) });
const textOf = (id: string, steps: object[] = [], title = id) =>
  playbookText(
    id,
    { steps: [{ id: 'count', type: 'counted', target: 'local', name: id }, ...steps] },
    { title },
  );

/** The playbooks (id → further steps) each have a step that tells `onCheck` when it is checked. */
async function open(playbooks: Record<string, object[]>, onCheck = () => {}) {
  const checked: string[] = [];
  const counted = defineExecutor({
    type: 'counted',
    description: 'Counts its checks.',
    keys: z.object({ name: z.string() }),
    modes: {},
    targets: ['local'],
    validate: ({ config }) => (checked.push(config.name), onCheck(), []),
    execute: async () => null,
  });
  const stepTypes = createStepTypes([counted]);
  const files = Object.entries(playbooks).map(([id, steps]) => [`playbooks/${id}.yaml`, textOf(id, steps)]);
  const dir = await createProject({ 'pipelines/first.js': '', ...Object.fromEntries(files) });
  const project = await loadProject({ cwd: dir });
  const catalogue = new Catalogue(project, stepTypes);
  const pathOf = (id: string) => join(dir, `playbooks/${id}.yaml`);
  return {
    project,
    stepTypes,
    catalogue,
    checked,
    save: (id: string, steps = playbooks[id], title = 'edited') =>
      writeFile(pathOf(id), textOf(id, steps, title)),
    remove: (id: string) => rm(pathOf(id), { force: true }),
    async rechecked() {
      checked.length = 0;
      await catalogue.list();
      return checked.toSorted();
    },
  };
}

const callersOf = (callee: string, count: number) =>
  Object.fromEntries(Array.from({ length: count }, (_, n) => [`caller${n}`, [call(callee)]]));

test('an edit, a new file and a removal recheck the playbooks that lead to them, once each', async () => {
  const { save, remove, rechecked, catalogue } = await open({
    ...callersOf('shared', 20),
    shared: [],
    top: [call('middle')],
    middle: [call('leaf')],
    leaf: [],
    early: [call('newcomer')],
  });
  await catalogue.list();
  expect(await rechecked()).toEqual([]);
  await save('caller7');
  expect(await rechecked()).toEqual(['caller7']);
  await save('leaf');
  expect(await rechecked()).toEqual(['leaf', 'middle', 'top']);
  await save('newcomer');
  expect(await rechecked()).toEqual(['early', 'newcomer']);
  await remove('middle');
  expect(await rechecked()).toEqual(['top']);
});

test('a new pipeline rechecks only the playbooks that have a pipeline step', async () => {
  const piped = [{ id: 'pipe', type: 'pipeline', target: 'local', pipeline: 'second' }];
  const { project, catalogue, rechecked } = await open({ ...callersOf('shared', 3), shared: [], piped });
  await vi.waitUntil(() => stampOf(project.pipelinesDir), 30_000);
  await expect(catalogue.find(refOf('piped'))).rejects.toThrow('there is no pipeline');
  await catalogue.list();
  await writeFile(join(project.pipelinesDir, 'second.js'), '');
  expect(await rechecked()).toEqual(['piped']);
  expect((await catalogue.list()).invalid).toEqual([]);
});

test('after any edits, the listing is the one that a new server would give', async () => {
  const ids = ['alpha', 'alpine', 'bravo', 'delta', 'echo', 'golf'];
  const { project, stepTypes, catalogue, save, remove } = await open(
    Object.fromEntries(ids.map((id) => [id, []])),
  );
  const dice = diceFor('catalogue');
  for (let edit = 0; edit < 30; edit++) {
    const id = dice.pick(ids);
    const callees = new Set(Array.from({ length: dice.between(0, 2) }, () => dice.pick([...ids, 'alpina'])));
    const changes = {
      save: () => save(id, [...callees].map(call), `edit ${edit}`),
      spoil: () => save(id, [{ id: 'bad', type: `unknown${edit}` }]),
      remove: () => remove(id),
    };
    await changes[dice.weighted({ save: 6, spoil: 1, remove: 1 })]();
    expect(await catalogue.list()).toEqual(await new Catalogue(project, stepTypes).list());
  }
});

/** Each check seems to take a second. `mostInOneTurn` is how many came with no turn of the event loop between them. */
function slowChecks() {
  let [now, inThisTurn, most] = [performance.now(), 0, 0];
  const clock = vi.spyOn(performance, 'now').mockImplementation(() => now);
  let turn = setImmediate(function next() {
    inThisTurn = 0;
    turn = setImmediate(next);
  });
  onTestFinished(() => (clearImmediate(turn), clock.mockRestore()));
  return {
    onCheck: () => void ((now += 1_000), (most = Math.max(most, ++inThisTurn))),
    mostInOneTurn: () => most,
  };
}

test('the event loop turns between checks: at first load, when every file changes, and in a restore', async () => {
  const { onCheck, mostInOneTurn } = slowChecks();
  const callers = callersOf('shared', 10);
  const playbooks = { ...callers, shared: [], all: Object.keys(callers).map(call) };
  const { catalogue, stepTypes, save, checked } = await open(playbooks, onCheck);
  const askAtOnce = () =>
    Promise.all([
      catalogue.list(),
      catalogue.triggered(),
      ...Object.keys(callers).map((id) => catalogue.find(refOf(id))),
    ]);
  await askAtOnce();
  for (const id of Object.keys(playbooks)) await save(id);
  await askAtOnce();
  const { source, version } = await catalogue.find(refOf('all'));
  expect((await parseSourceInSlices(source, { stepTypes })).playbook.version).toBe(version);

  expect(checked.length).toBeGreaterThanOrEqual(3 * 12);
  expect(mostInOneTurn()).toBe(1);
});

test('a start checks its own playbook and its callees, and no others', async () => {
  const { catalogue, save, checked } = await open({ ...callersOf('shared', 20), shared: [] });
  await catalogue.list();
  await save('shared');
  checked.length = 0;
  expect((await catalogue.find(refOf('caller9'))).linked.get(refOf('shared')).title).toBe('edited');
  expect(checked).toEqual(['shared', 'caller9']);
});
