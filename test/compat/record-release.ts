import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { createServer } from 'node:net';
import { hostname } from 'node:os';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { VERSION } from '../../src/cli/version.js';
import { createClient } from '../../src/client/index.js';
import { stringifyJson } from '../../src/protocol/json.js';
import { named, Visitor } from '../sign-in/company.js';
import { CLIENT_SECRET, startProvider } from '../sign-in/provider.js';
import { startAnthropic } from '../support/anthropic.js';
import { spawnServer } from '../support/cli.js';
import { startCore, VAULT_KEY } from '../support/core.js';
import { query } from '../support/database.js';
import { eventLike } from '../support/runs.js';
import { answerAll, CASES, turnFor, VAULT_SECRET } from './cases.js';
import { EXHIBITS } from './exhibits.js';
import { filesOf, freezeServer, startSite, writeConfig, writeEnvironmentKey } from './project.js';
import { fixtureOf, readRun } from './releases.js';
import { currentSurface } from './surface.js';

const casesAt = (moment?: string) => Object.entries(CASES).filter(([, { when }]) => when === moment);

/** The tables that a recording may leave empty, and the columns that it may leave null, with the reason for each. */
const UNRECORDED = {
  playbook_result_pieces: 'Its rows are deleted by the transaction that writes them.',
  'playbook_artifacts.worker_id':
    'It marks a file that is half written, which is discarded once its worker has gone.',
  'playbook_origin.restored_at':
    'The tests wipe that row, since the dump stands for a database that was never restored.',
  'playbook_passes.run_id': 'It is for the pass to one stream, which lasts five minutes.',
  'playbook_polls.leased_until': 'It is set only during a reading, and lapses by itself.',
  'playbook_workers.attached_run_id':
    'It counts only while that command lives, and none outlives an upgrade.',
};

/** A run pins these, so they must say nothing of the machine. */
const PLAIN_ENVIRONMENT = { PATH: '/usr/bin:/bin', HOME: '/nonexistent' };

// The provider must know the server's address before the server starts.
const port = await freePort();
const publicUrl = `http://127.0.0.1:${port}`;
const provider = await startProvider(`${publicUrl}/auth/oidc/callback`);

test(`records release ${VERSION}`, async () => {
  if (existsSync(fixtureOf(VERSION)))
    throw new Error(`${VERSION} is recorded already. Raise the version first.`);
  const model = await startAnthropic(turnFor);
  onTestFinished(model.stop);
  const site = await startSite({ versions: ['A'], hookStatus: 503 });
  onTestFinished(site.stop);
  const files = filesOf('recorded');
  const { core, dir, databaseUrl, stop } = await startCore({ files, serve: false, env: model.env });
  onTestFinished(stop);
  const api = core.as({ name: 'first', role: 'admin', groups: [] });
  const { token } = await api.createToken({ name: 'second', role: 'operator' });
  await api.setSecret('stored', VAULT_SECRET);
  await api.pauseTrigger('service_runbook:scheduled', 'leap');
  const exhibits = await recordExhibits(dir, databaseUrl, site);
  const exhibitRuns = await query(databaseUrl, 'select id from playbook_runs order by seq');
  const ids = {};

  async function start(name: string) {
    const { inputs, request, rerunOf } = CASES[name];
    const starting = rerunOf
      ? api.rerun(ids[rerunOf])
      : api.startRun({ playbook: `service_runbook:${name}`, inputs, ...request });
    ids[name] = (await starting).run_id;
  }

  async function untilCrash(work) {
    const env = { ...model.env, ...site.env, PLAYBOOK_VAULT_KEY: VAULT_KEY };
    const server = await spawnServer({ cwd: dir, databaseUrl, env });
    await work().finally(() => server.kill('SIGKILL'));
  }

  for (const [name] of casesAt('before the freeze')) await start(name);
  await writeConfig(dir, { isFrozen: true });
  await untilCrash(async () => {
    for (const [name] of casesAt('before the first crash')) {
      await start(name);
      await eventLike(api, ids[name], { event: 'stdout', line: 'hanging' });
    }
  });
  await untilCrash(async () => {
    for (const [name, { first, cancel, abandon, until }] of [
      ...casesAt('before the freeze'),
      ...casesAt('before the first crash'),
      ...casesAt(),
    ]) {
      if (!ids[name]) await start(name);
      await answerAll(api, ids[name], first);
      if (cancel?.after) await eventLike(api, ids[name], cancel.after);
      if (cancel) await api.cancel(ids[name]);
      if (abandon) await eventLike(api, ids[name], abandon.after).then(() => api.abandon(ids[name]));
      await eventLike(api, ids[name], until);
    }
    const owned = () => query(databaseUrl, 'select id from playbook_runs where worker_id is not null');
    await expect.poll(owned, { timeout: 10_000 }).toEqual([{ id: ids.interrupted }]);
  });
  for (const [name] of casesAt('with no server')) await start(name);
  for (const [name, { last, cancelLast }] of casesAt()) {
    await answerAll(api, ids[name], last);
    if (cancelLast) await api.cancel(ids[name]);
  }

  const runs = {};
  for (const [name, id] of Object.entries(ids)) runs[name] = await readRun(api, id);
  const ended = Object.keys(runs).filter((name) => runs[name].run.finished_at);
  expect(ended).toEqual(Object.keys(ids).filter((name) => CASES[name].until?.event === 'run_completed'));
  expect(
    (await unusedIn(databaseUrl)).filter((name) => !(name in UNRECORDED)),
    'Add a case or an exhibit that stores something in each, or give the reason in UNRECORDED',
  ).toEqual([]);

  const runsOfExhibits = [];
  for (const { id } of exhibitRuns) runsOfExhibits.push(await readRun(api, id));
  const shown = withoutMachine(
    stringifyJson({ at: Date.now(), token, runs, exhibits, runsOfExhibits }, 1),
    dir,
  );
  const [sql, surface] = [await dump(databaseUrl, dir), await currentSurface()];
  await mkdir(fixtureOf(VERSION), { recursive: true });
  await writeFile(fixtureOf(VERSION, 'database.sql'), sql);
  await writeFile(fixtureOf(VERSION, 'shown.json'), `${shown}\n`);
  await writeFile(fixtureOf(VERSION, 'surface.txt'), `${surface.join('\n')}\n`);
});

/** Records each exhibit on a server that has single sign-on, which is then stopped in good order. */
async function recordExhibits(cwd: string, databaseUrl: string, site) {
  const oidc = { issuer: provider.issuer, client_id: 'playbooks', client_secret: '{{ secrets.sso }}' };
  const more = { public_url: publicUrl, auth: { operator_groups: ['ops'], oidc } };
  const settings = { notifies: true, passEnv: ['REGION'], more };
  await writeConfig(cwd, settings);
  await writeEnvironmentKey(cwd);
  const env = { ...PLAIN_ENVIRONMENT, DATABASE_URL: databaseUrl, PLAYBOOK_VAULT_KEY: VAULT_KEY };
  const server = await spawnServer({
    cwd,
    port,
    env: { ...env, ...site.env, PLAYBOOK_SECRET_SSO: CLIENT_SECRET, REGION: 'of-the-server' },
  });

  async function signIn(subject: string, name: string) {
    provider.accounts[subject] = named(name);
    const visitor = new Visitor();
    await visitor.redirectOf(await visitor.callbackFor(publicUrl, subject));
    // The visitor has the provider's cookies too.
    for (const name of visitor.cookies.keys())
      if (!name.startsWith('playbook_')) visitor.cookies.delete(name);
    return { headers: visitor.headers, api: createClient({ url: publicUrl, headers: visitor.headers }) };
  }

  const { api, url } = server;
  const freeze = () => freezeServer(api, cwd, settings);
  const recorded = {};
  try {
    for (const [name, { record }] of Object.entries(EXHIBITS))
      recorded[name] = await record({ api, url, cwd, env, databaseUrl, site, signIn, freeze });
  } finally {
    await server.kill();
  }
  await writeConfig(cwd, {});
  return recorded;
}

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/** The runtime's own tables that have no row, and the columns of the others that are null in every row. */
async function unusedIn(url: string) {
  const tables = await query(
    url,
    `select table_name::text as name, array_agg(column_name::text) as columns
     from information_schema.columns where table_schema = 'public' group by 1`,
  );
  const unused = [];
  for (const { name, columns } of tables) {
    const counts = columns.map((column) => `count("${column}")::int as "${column}"`);
    const [row] = await query(url, `select ${counts.join(', ')} from ${name}`);
    const empty = columns.filter((column) => row[column] === 0);
    unused.push(...(empty.length === columns.length ? [name] : empty.map((column) => `${name}.${column}`)));
  }
  return unused.sort();
}

const withoutMachine = (text: string, dir: string) =>
  text.replaceAll(dir, '/project').replaceAll(`"${hostname()}"`, '"gone"');

/** Plain SQL that any later Postgres loads, with nothing in it of the machine that wrote it. */
async function dump(url: string, dir: string) {
  await query(url, `update playbook_workers set host = 'gone', process_space = 'gone'`);
  await query(url, `update playbook_runs set home_host = 'gone' where home_host is not null`);
  const flags = ['--no-owner', '--no-privileges', '--no-toast-compression', '--inserts'];
  const { stdout } = await promisify(execFile)('pg_dump', [...flags, url], { maxBuffer: Infinity });
  return withoutMachine(stdout, dir).replace(/^(\\(un)?restrict .*|--( .*)?|)\n/gm, '');
}
