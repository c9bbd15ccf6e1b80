import { sql } from 'kysely';
import { beforeAll, describe, expect, test } from 'vitest';
import { createActor, createMachine } from 'xstate';
import { blockMachine } from '../../src/machines/block-machine.js';
import { runMachine } from '../../src/machines/run-machine.js';
import { stepMachine } from '../../src/machines/step-machine.js';
import { readEventsAfter } from '../../src/persistence/events/read-events.js';
import { openDatabase } from '../../src/persistence/open-database.js';
import { readSteps } from '../../src/persistence/runs/steps.js';
import { loadProject } from '../../src/spec/project.js';
import { createDatabase } from '../support/database.js';
import { createProject } from '../support/project.js';
import { expectAgreement, expectViewToAgree, RECORD_COMMITS } from './agreement.js';
import { describePath, explore } from './explore.js';
import { startRealRun, SUBRUNS_ARE_NEVER_DUE, viewOfModel } from './real-run.js';
import { RUN_TIMEOUT_MS, SCENARIOS } from './scenarios.js';
import { trackTransitions } from './transitions.js';

const { inspect, untaken } = trackTransitions([runMachine, blockMachine, stepMachine]);
let db, project;

beforeAll(async () => {
  const database = await createDatabase();
  const opened = await openDatabase(
    { DATABASE_URL: database.url },
    { idleInTransactionMs: 60_000, onError() {} },
  );
  db = opened.db;
  project = await loadProject({ cwd: await createProject({}) });
  await sql.raw(RECORD_COMMITS + SUBRUNS_ARE_NEVER_DUE).execute(db);
  return () => opened.close().then(database.drop);
});

describe.each(Object.entries(SCENARIOS))('%s', (_, scenario) => {
  const { logic, paths } = explore(scenario);

  test.each(paths.map((path) => [describePath(path), path]))('%s', async (_, path) => {
    const run = await startRealRun({ db, project, scenario, inspect });
    let world = logic.getInitialSnapshot();
    for (const move of path) {
      world = logic.transition(world, move);
      await run.make(move, world.run.now);
      await run.whenQuiet(world);
      await expect.poll(run.view, { interval: 2 }).toEqual(viewOfModel(world));
    }
    await run.kill();
    // The model shares the charts, so this checks the clock against the path itself.
    const timedOut = world.run.snapshot?.context.failure?.message.startsWith('The run went past') === true;
    if (timedOut) expect(world.workedMs).toBeGreaterThanOrEqual(RUN_TIMEOUT_MS);
    else if (world.run.snapshot?.value.active?.progress === 'steps')
      expect(world.workedMs).toBeLessThan(RUN_TIMEOUT_MS);

    const { rows } =
      await sql<any>`select picture from commits where run_id = ${run.runId} order by seq`.execute(db);
    expect(rows.length > 0).toBe(world.run.snapshot !== null);
    for (const { picture } of rows) expectAgreement(picture);

    if (world.run.snapshot?.status !== 'done') return;
    const { events } = await readEventsAfter(db, { logId: run.runId, after: 0 });
    const own = events.map(({ event }) => event).filter((event) => event.run_id === run.runId);
    expectViewToAgree(own, await readSteps(db, run.runId));
  });
});

test('the paths above took every transition of the run, block and step charts', () => {
  expect(untaken()).toEqual([]);
});

test('a transition that no path takes is reported', () => {
  const machine = createMachine({
    id: 'door',
    initial: 'shut',
    states: { shut: { on: { OPEN: 'open' } }, open: { on: { SHUT: 'shut' } } },
  });
  const tracker = trackTransitions([machine]);
  createActor(machine, { inspect: tracker.inspect }).start().send({ type: 'OPEN' });
  expect(tracker.untaken()).toEqual(['door.open on SHUT → door.shut']);
});
