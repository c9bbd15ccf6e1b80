import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { sql } from 'kysely';
import { expect, onTestFinished, test, vi } from 'vitest';
import { isOutage } from '../../src/persistence/connection/faults.js';
import { openDatabase } from '../../src/persistence/open-database.js';
import { recordRestoreIfDetected } from '../../src/persistence/restores.js';
import { runCli, runProgram, spawnServer } from '../support/cli.js';
import { HEARTBEAT, startDatabaseProxy } from '../support/database-proxy.js';
import { createDatabase, editSnapshots, query } from '../support/database.js';
import { postgresProgram, startPostgres } from '../support/postgres.js';
import { createProject } from '../support/project.js';
import { approval, ended, eventLike, group, projectFiles, shell, start } from '../support/runs.js';

const noted = (id: string, more = {}) => shell(id, `echo ${id} >> ledger`, more);
const FILES = projectFiles(
  {
    wipe: {
      steps: [
        approval('ok'),
        { id: 'nap', type: 'sleep', duration: '1h' },
        noted('look', { read_only: true }),
        noted('wipe', { destructive: true, on_interrupt: 'resume' }),
        noted('fill'),
        noted('announce'),
      ],
    },
    nested: {
      steps: [
        approval('ok'),
        group('both', [group('left', [noted('a'), noted('b')]), group('right', [noted('c'), noted('d')])], {
          parallel: true,
        }),
      ],
    },
    calling: {
      steps: [
        approval('ok'),
        { id: 'call', type: 'subplaybook', target: 'local', playbook: 'service_runbook:quick' },
      ],
      finally: [noted('tidy')],
    },
    quick: { steps: [noted('quick')] },
  },
  { runtime: { lease: '5s' } },
);

async function serve(cwd: string, databaseUrl: string) {
  const server = await spawnServer({ cwd, databaseUrl });
  onTestFinished(() => server.kill('SIGKILL'));
  return server;
}

async function newDatabase() {
  const database = await createDatabase({ empty: true });
  onTestFinished(database.drop);
  return database.url;
}

async function newPostgres(options = {}) {
  const postgres = await startPostgres(options);
  onTestFinished(postgres.stop);
  return postgres;
}

async function takeLedger(cwd: string) {
  const text = await readFile(join(cwd, 'ledger'), 'utf8').catch(() => '');
  await writeFile(join(cwd, 'ledger'), '');
  return text.split('\n').filter(Boolean);
}

async function tool(cwd: string, name: string, ...args: string[]) {
  expect(await runProgram(postgresProgram(name), args, { cwd })).toMatchObject({ code: 0 });
}

async function approveAndSleep(api) {
  const runId = await start(api, 'wipe');
  await answer(api, runId, 'ok', 'approve');
  await eventLike(api, runId, { event: 'step_waiting' });
  return runId;
}

function endTheSleep(url: string) {
  const now = `regexp_replace(snapshot::text, '"deadline":\\d+', '"deadline":1')::json`;
  return editSnapshots(url, { where: 'wake_at is not null', snapshot: now, wakeAt: 'now()' });
}

async function answer(api, runId: string, step_id: string, value: string) {
  const asked = await eventLike(api, runId, { event: 'awaiting_input', step_id });
  await api.answer(runId, { step_id, value });
  return asked;
}

async function expectToAskAboutWipe(api, cwd: string, runId: string) {
  const asked = await answer(api, runId, 'wipe', 'skip');
  expect(asked).toMatchObject({ reason: 'recovery', question: expect.stringContaining('has been restored') });
  await answer(api, runId, 'fill', 'resume');
  expect((await ended(api, runId)).state).toBe('completed');
  expect(await takeLedger(cwd)).toEqual(['look', 'fill', 'announce']);
}

test('after pg_restore of a dump from its sleep, a run asks about each step until one is resumed', async () => {
  const [cwd, url, copy] = await Promise.all([createProject(FILES), newDatabase(), newDatabase()]);
  const first = await serve(cwd, url);
  const runId = await approveAndSleep(first.api);
  await tool(cwd, 'pg_dump', '-Fc', '-f', 'dump', url);
  await endTheSleep(url);
  await ended(first.api, runId);
  expect(await takeLedger(cwd)).toEqual(['look', 'wipe', 'fill', 'announce']);

  await tool(cwd, 'pg_restore', '--no-owner', '-d', copy, 'dump');
  await endTheSleep(copy);
  const { api, stderr } = await serve(cwd, copy);
  await expectToAskAboutWipe(api, cwd, runId);
  expect(stderr()).toContain('The database has been restored');
  expect(
    (await api.readAudit()).entries.filter(({ action }) => action === 'database.restored'),
  ).toMatchObject([{ detail: { runs: 1 } }]);
  expect((await ended(api, await start(api, 'quick'))).state).toBe('completed');
});

test('a server that stays up goes on, and asks, after pg_restore has made its tables anew', async () => {
  const [cwd, url] = await Promise.all([createProject(FILES), newDatabase()]);
  const { api, child } = await serve(cwd, url);
  const runId = await approveAndSleep(api);
  await tool(cwd, 'pg_dump', '-Fc', '-f', 'dump', url);
  await endTheSleep(url);
  await ended(api, runId);
  await takeLedger(cwd);

  // In one transaction, and with the server paused, so that it meets the new tables only with its old statements.
  const idle = `select from pg_stat_activity where datname = current_database() and pid <> pg_backend_pid() and state <> 'idle'`;
  await vi.waitUntil(async () => {
    child.kill('SIGSTOP');
    return (await query(url, idle)).length === 0 || !child.kill('SIGCONT');
  }, 60_000);
  await tool(cwd, 'pg_restore', '--clean', '--if-exists', '--single-transaction', '-d', url, 'dump');
  await endTheSleep(url);
  child.kill('SIGCONT');
  await vi.waitUntil(
    () =>
      api.getRun(runId).then(
        ({ awaiting }) => awaiting.length > 0,
        () => false,
      ),
    60_000,
  );
  // The first statement that is stale may be a request's, which is then told to try again.
  const onceMore =
    (request) =>
    (...args) =>
      request(...args).catch((error) =>
        error.code === 'unavailable' ? request(...args) : Promise.reject(error),
      );
  const retrying = {
    ...api,
    answer: onceMore(api.answer),
    getRun: onceMore(api.getRun),
    startRun: onceMore(api.startRun),
  };
  await expectToAskAboutWipe(retrying, cwd, runId);
  expect((await ended(retrying, await start(retrying, 'quick'))).state).toBe('completed');
});

test('statements that were prepared before pg_restore fail once, as an outage, and then work on every connection', async () => {
  const [cwd, url] = await Promise.all([createProject({}), newDatabase()]);
  const { db, close } = await openDatabase(
    { DATABASE_URL: url },
    { idleInTransactionMs: 60_000, onError() {} },
  );
  onTestFinished(close);
  const read = () => db.selectFrom('playbook_runs').select('state').where('actor', '=', 'nobody').execute();
  const readOnFour = () => Promise.all([read(), read(), read(), read()]);
  await readOnFour();
  await tool(cwd, 'pg_dump', '-Fc', '-f', 'dump', url);
  await tool(cwd, 'pg_restore', '--clean', '--if-exists', '-d', url, 'dump');
  expect(await read().catch(isOutage)).toBe(true);
  expect(await readOnFour()).toEqual([[], [], [], []]);
});

test('a server that stays up notices that its database has gone back to a snapshot', async () => {
  const [cwd, primary] = await Promise.all([createProject(FILES), newPostgres()]);
  const proxy = await startDatabaseProxy(primary.url);
  onTestFinished(proxy.stop);
  const { api } = await serve(cwd, proxy.url);
  const runId = await approveAndSleep(api);
  const snapshot = await newPostgres({ copyOf: primary.url });
  await endTheSleep(primary.url);
  await ended(api, runId);
  await takeLedger(cwd);
  for (const _ of [1, 2]) await proxy.before(HEARTBEAT, () => {});

  await endTheSleep(snapshot.url);
  proxy.faults.divertsTo = snapshot.socket;
  proxy.cutAll();
  await expect.poll(() => api.getRun(runId).then(({ state }) => state, String)).toBe('awaiting_input');
  await expectToAskAboutWipe(api, cwd, runId);
});

test('`db restored` has parallel steps, new sub-runs and clean-up ask too', async () => {
  const [cwd, url] = await Promise.all([createProject(FILES), newDatabase()]);
  const { api } = await serve(cwd, url);
  const [nested, calling] = [await start(api, 'nested'), await start(api, 'calling')];
  for (const runId of [nested, calling]) await eventLike(api, runId, { event: 'awaiting_input' });
  const { code, stdout } = await runCli(['db', 'restored'], { cwd, env: { DATABASE_URL: url } });
  expect([code, stdout]).toEqual([0, expect.stringContaining('2 unfinished runs will ask')]);

  await answer(api, nested, 'ok', 'approve');
  await eventLike(api, nested, { event: 'awaiting_input', step_id: 'both/right/c' });
  await answer(api, nested, 'both/left/a', 'resume');
  await answer(api, nested, 'both/left/b', 'skip');
  await answer(api, nested, 'both/right/c', 'resume');
  expect([(await ended(api, nested)).state, await takeLedger(cwd)]).toEqual(['completed', ['a', 'c', 'd']]);

  await answer(api, calling, 'ok', 'approve');
  const { step_id } = await eventLike(api, calling, { event: 'awaiting_input', reason: 'recovery' });
  await api.answer(calling, { step_id, value: 'abort' });
  await answer(api, calling, 'tidy', 'skip');
  expect([(await ended(api, calling)).state, await takeLedger(cwd)]).toEqual(['failed', []]);
});

test('a copy and a recovery target are noticed once each, and a vacuum or a failover is not', async () => {
  const primary = await newPostgres();
  async function notices(url: string, statement = 'select') {
    const { db, close } = await openDatabase(
      { DATABASE_URL: url },
      { idleInTransactionMs: 60_000, onError() {} },
    );
    await sql.raw(statement).execute(db);
    return (await recordRestoreIfDetected(db).finally(close)) !== undefined;
  }
  expect(await notices(primary.url, 'vacuum (full, freeze)')).toBe(false);

  const [standby, recovered] = await Promise.all([
    newPostgres({ copyOf: primary.url, isStandby: true }),
    newPostgres({ copyOf: primary.url, settings: `recovery_target = 'immediate'` }),
  ]);
  await query(standby.url, 'select pg_promote()');
  await query(primary.url.replace('/postgres?', '/template1?'), 'create database copy template postgres');
  const copy = primary.url.replace('/postgres?', '/copy?');
  const noticed = [];
  for (const url of [standby.url, recovered.url, recovered.url, copy, copy]) noticed.push(await notices(url));
  expect(noticed).toEqual([false, true, false, true, false]);
});
