import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { VERSION } from '../../src/cli/version.js';
import { stringifyJson } from '../../src/protocol/json.js';
import { startAnthropic } from '../support/anthropic.js';
import { spawnServer } from '../support/cli.js';
import { startCore, VAULT_KEY } from '../support/core.js';
import { query } from '../support/database.js';
import { eventLike } from '../support/runs.js';
import { answerAll, CASES, filesOf, turnFor, VAULT_SECRET } from './cases.js';
import { fixtureOf, readRun } from './releases.js';
import { currentSurface } from './surface.js';

const casesAt = (moment?: string) => Object.entries(CASES).filter(([, { when }]) => when === moment);

test(`records release ${VERSION}`, async () => {
  if (existsSync(fixtureOf(VERSION)))
    throw new Error(`${VERSION} is recorded already. Raise the version first.`);
  const model = await startAnthropic(turnFor);
  onTestFinished(model.stop);
  const files = filesOf('before the freeze');
  const { core, dir, databaseUrl, stop } = await startCore({ files, serve: false, env: model.env });
  onTestFinished(stop);
  const api = core.as({ name: 'first', role: 'admin', groups: [] });
  const { token } = await api.createToken({ name: 'second', role: 'operator' });
  await api.setSecret('stored', VAULT_SECRET);
  await api.pauseTrigger('service_runbook:scheduled', 'leap');
  const ids = {};

  async function start(name: string) {
    const { inputs, request, rerunOf } = CASES[name];
    const starting = rerunOf
      ? api.rerun(ids[rerunOf])
      : api.startRun({ playbook: `service_runbook:${name}`, inputs, ...request });
    ids[name] = (await starting).run_id;
  }

  async function untilCrash(work) {
    const env = { ...model.env, PLAYBOOK_VAULT_KEY: VAULT_KEY };
    const server = await spawnServer({ cwd: dir, databaseUrl, env });
    await work().finally(() => server.kill('SIGKILL'));
  }

  for (const [name] of casesAt('before the freeze')) await start(name);
  await writeFile(join(dir, 'playbook.config.yaml'), filesOf('in the freeze')['playbook.config.yaml']);
  await untilCrash(async () => {
    for (const [name] of casesAt('before the first crash')) {
      await start(name);
      await eventLike(api, ids[name], { event: 'stdout', line: 'hanging' });
    }
  });
  await untilCrash(async () => {
    for (const [name, { first, cancel, until }] of [
      ...casesAt('before the freeze'),
      ...casesAt('before the first crash'),
      ...casesAt(),
    ]) {
      if (!ids[name]) await start(name);
      await answerAll(api, ids[name], first);
      if (cancel?.after) await eventLike(api, ids[name], cancel.after);
      if (cancel) await api.cancel(ids[name]);
      await eventLike(api, ids[name], until);
    }
    const owned = () => query(databaseUrl, 'select id from playbook_runs where worker_id is not null');
    await expect.poll(owned, { timeout: 10_000 }).toEqual([{ id: ids.interrupted }]);
  });
  for (const [name] of casesAt('with no server')) await start(name);
  for (const [name, { last }] of casesAt()) await answerAll(api, ids[name], last);

  const runs = {};
  for (const [name, id] of Object.entries(ids)) runs[name] = await readRun(api, id);
  const ended = Object.keys(runs).filter((name) => runs[name].run.finished_at);
  expect(ended).toEqual(Object.keys(ids).filter((name) => CASES[name].until?.event === 'run_completed'));

  await mkdir(fixtureOf(VERSION), { recursive: true });
  await writeFile(fixtureOf(VERSION, 'database.sql'), await dump(databaseUrl, dir));
  await writeFile(fixtureOf(VERSION, 'shown.json'), `${stringifyJson({ at: Date.now(), token, runs }, 1)}\n`);
  await writeFile(fixtureOf(VERSION, 'surface.txt'), `${(await currentSurface()).join('\n')}\n`);
});

/** Plain SQL that any later Postgres loads, with nothing in it of the machine that wrote it. */
async function dump(url: string, dir: string) {
  await query(url, `update playbook_workers set host = 'gone', process_space = 'gone'`);
  const flags = ['--no-owner', '--no-privileges', '--no-toast-compression', '--inserts'];
  const { stdout } = await promisify(execFile)('pg_dump', [...flags, url], { maxBuffer: Infinity });
  return stdout.replaceAll(dir, '/project').replace(/^(\\(un)?restrict .*|--( .*)?|)\n/gm, '');
}
