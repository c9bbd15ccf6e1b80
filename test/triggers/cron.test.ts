import { appendFile, readFile, writeFile } from 'node:fs/promises';
import { pino } from 'pino';
import { expect, onTestFinished, test } from 'vitest';
import { createStepTypes } from '../../src/executors/registry.js';
import { openDatabase } from '../../src/persistence/open-database.js';
import { readRefusalPage } from '../../src/persistence/triggers.js';
import { pauseUnlessRepeat, readTriggerState } from '../../src/persistence/trigger-state.js';
import { Vault } from '../../src/persistence/vault/vault.js';
import { RefusalRecorder } from '../../src/services/triggers/refusal-recorder.js';
import { Scheduler } from '../../src/services/triggers/scheduler.js';
import { triggerKey } from '../../src/services/triggers/trigger-key.js';
import { Catalogue } from '../../src/spec/catalogue.js';
import { loadProject } from '../../src/spec/project.js';
import { Metrics } from '../../src/telemetry/metrics.js';
import { spawnServer } from '../support/cli.js';
import { createDatabase, query } from '../support/database.js';
import { createProject } from '../support/project.js';
import { playbookText } from '../support/runs.js';

async function projectWith(triggers) {
  const database = await createDatabase();
  onTestFinished(database.drop);
  const cwd = await createProject({
    'playbooks/tick.yaml': playbookText('tick', { steps: [] }, { triggers }),
  });
  const fired = async (id) =>
    (await query(database.url, 'select trigger from playbook_runs where actor = $1', [`trigger:${id}`]))
      .map(({ trigger }) => trigger.cause)
      .toSorted();
  return { cwd, databaseUrl: database.url, fired };
}

test('with three replicas each tick starts one run, also when one of them dies', async () => {
  const { cwd, databaseUrl, fired } = await projectWith([
    { id: 'often', type: 'cron', schedule: '* * * * * *' },
  ]);
  const servers = await Promise.all([1, 2, 3].map(() => spawnServer({ cwd, databaseUrl })));
  onTestFinished(() => Promise.all(servers.map(({ kill }) => kill('SIGKILL'))));
  async function moreTicks(count) {
    const { length } = await fired('often');
    await expect
      .poll(async () => (await fired('often')).length, { interval: 200 })
      .toBeGreaterThanOrEqual(length + count);
  }
  await moreTicks(3);
  await servers[0].kill('SIGKILL');
  await moreTicks(2);

  const seconds = (await fired('often')).map((cause) => Date.parse(cause) / 1000);
  expect(seconds).toEqual(seconds.map((_, at) => seconds[0] + at));
  expect((await servers[1].api.listRuns()).runs[0]).toMatchObject({
    actor: 'trigger:often',
    trigger: { id: 'often', type: 'cron' },
  });
}, 120_000);

const at = (time) => `2030-01-01T${time}.000Z`;

async function hourlyProject() {
  const hourly = { type: 'cron', schedule: '0 * * * *' };
  const { cwd, databaseUrl, fired } = await projectWith([
    { ...hourly, id: 'plain' },
    { ...hourly, id: 'eager', catch_up: true },
  ]);
  const { db, close } = await openDatabase(
    { DATABASE_URL: databaseUrl },
    { idleInTransactionMs: 60_000, onError() {} },
  );
  onTestFinished(close);
  const project = await loadProject({ cwd });
  const logged = [];
  const log = pino({}, { write: (line) => logged.push(JSON.parse(line)) });
  const refusals = new RefusalRecorder({ db, log, project, metrics: new Metrics() });
  /** Resolves to a function that takes the same server on to later times. */
  async function serverUpAt(...times) {
    const catalogue = new Catalogue(project, createStepTypes());
    const scheduler = new Scheduler({ db, log, vault: new Vault({}), project, refusals, catalogue });
    const goOnTo = async (...later) => {
      for (const time of later) await scheduler.runOnce(Date.parse(at(time)));
    };
    await goOnTo(...times);
    return goOnTo;
  }
  const refused = async () => (await readRefusalPage(db, { limit: 50 })).refusals;
  const keyOf = (id) => triggerKey({}, { playbook: { ref: 'service_runbook:tick' }, trigger: { id } });
  const pause = (id, until) => pauseUnlessRepeat(db, keyOf(id), 'operator', new Date(at(until)));
  const missed = async (id) => (await readTriggerState(db, keyOf(id))).missed;
  return { cwd, fired, logged, refused, pause, missed, serverUpAt };
}

test('ticks that no server was up for are logged and dropped, or with catch_up the latest runs once', async () => {
  const { fired, logged, missed, serverUpAt } = await hourlyProject();
  await serverUpAt('00:59:59', '01:00:01');
  await serverUpAt('04:00:10', '04:00:11');
  await serverUpAt('04:00:12');
  expect([await fired('plain'), await fired('eager')]).toEqual([
    [at('01:00:00')],
    [at('01:00:00'), at('04:00:00')],
  ]);
  expect(logged).toMatchObject(
    ['plain', 'eager'].map((trigger) => ({ trigger, from: at('02:00:00'), to: at('04:00:00') })),
  );
  expect([await missed('plain'), await missed('eager')]).toMatchObject(
    ['04:00:00', '03:00:00'].map((last) => ({ reason: 'no_server', since: at('02:00:00'), cause: at(last) })),
  );
});

test('catch_up runs no tick of a pause that lapsed while no server was up, but does run a later one', async () => {
  const { fired, pause, missed, serverUpAt } = await hourlyProject();
  await serverUpAt('00:59:59');
  await pause('eager', '03:30:00');
  await serverUpAt('03:45:00');
  expect(await fired('eager')).toEqual([]);
  expect(await missed('eager')).toMatchObject({
    reason: 'paused',
    since: at('01:00:00'),
    cause: at('03:00:00'),
  });
  await serverUpAt('04:10:00');
  expect(await fired('eager')).toEqual([at('04:00:00')]);
});

test('a playbook that is not valid fires nothing, and the log says so once', async () => {
  const { cwd, fired, logged, serverUpAt } = await hourlyProject();
  await appendFile(`${cwd}/playbooks/tick.yaml`, '\noops: [');
  await serverUpAt('00:59:59', '01:00:01', '01:00:10');
  expect(await fired('plain')).toEqual([]);
  expect(logged).toMatchObject([{ file: 'playbooks/tick.yaml', msg: expect.stringContaining('no trigger') }]);
});

test('after an edit that is not valid, each tick is refused once, and catch_up runs the latest when it is mended', async () => {
  const { cwd, fired, refused, serverUpAt } = await hourlyProject();
  const replicas = [await serverUpAt('00:59:50'), await serverUpAt('00:59:50')];
  const file = `${cwd}/playbooks/tick.yaml`;
  const valid = await readFile(file);
  await appendFile(file, '\noops: [');
  for (const goOnTo of replicas) await goOnTo('01:00:01', '01:00:10', '02:00:01');
  const error = { code: 'invalid_playbook', message: expect.stringContaining('playbooks/tick.yaml:') };
  expect((await refused()).toReversed()).toMatchObject(
    ['01:00:00', '02:00:00'].flatMap((time) =>
      ['plain', 'eager'].map((id) => ({ trigger: { id, cause: at(time) }, error })),
    ),
  );

  await writeFile(file, valid);
  for (const goOnTo of replicas) await goOnTo('02:30:00', '03:00:01');
  expect([await fired('plain'), await fired('eager')]).toEqual([
    [at('03:00:00')],
    [at('02:00:00'), at('03:00:00')],
  ]);
  expect(await refused()).toHaveLength(4);
});
