import { readdirSync, readFileSync } from 'node:fs';
import { beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { createClient } from '../../src/client/index.js';
import { SNAPSHOT_FORMAT } from '../../src/machines/decision.js';
import { parseJson } from '../../src/protocol/json.js';
import { startAnthropic } from '../support/anthropic.js';
import { runCli, spawnServer } from '../support/cli.js';
import { startCore, VAULT_KEY } from '../support/core.js';
import { createDatabase, query } from '../support/database.js';
import { ended, ledgerOf } from '../support/runs.js';
import { answerAll, CASES, turnFor } from './cases.js';
import { EXHIBITS } from './exhibits.js';
import { filesOf, freezeServer, REOPENED, startSite, writeConfig, writeEnvironmentKey } from './project.js';
import { fixtureOf, readRun, RELEASES } from './releases.js';

const READER = { name: 'reader', role: 'viewer' };
const MIGRATIONS = readdirSync(new URL('../../migrations', import.meta.url));

const DAY_MS = 86_400_000;
/** The columns that are compared with the clock. An earlier release lacks some of their tables. */
const DEADLINES = [
  'public.playbook_runs.wake_at',
  'public.playbook_workers.heartbeat_at',
  'public.playbook_prompts.expires_at',
  'public.playbook_tokens.expires_at',
  'public.playbook_schedules.reached_at',
  'public.playbook_triggers.paused_until',
  'public.playbook_trigger_refusals.expires_at',
  'public.playbook_polls.polled_at',
  'public.playbook_polls.leased_until',
  'playbook_queue._private_jobs.run_at',
];
/** Sessions and uploads would not have lasted the day, so they are as of today. */
const SHORT_LIVED = ['public.playbook_passes.expires_at', 'public.playbook_artifacts.expires_at'];

/** Moves the deadlines, and nothing else, so that the result does not depend on today's date. */
async function restoreAsOfYesterday(url: string, dump: string, recordedAt: number) {
  const ms = Date.now() - recordedAt - DAY_MS;
  const move = (byMs: number) => (path: string) => {
    const [, table, column] = /(.*)\.(.*)/.exec(path);
    if (!dump.includes(`CREATE TABLE ${table} `)) return '';
    return `update ${table} set ${column} = ${column} + interval '${byMs} ms';`;
  };
  await query(
    url,
    `${dump.replace(/(?<="deadline":)\d+/g, (time) => String(Number(time) + ms))}
     ${[...DEADLINES.map(move(ms)), ...SHORT_LIVED.map(move(ms + DAY_MS))].join('\n')}`,
  );
  // The dump stands for a database that is upgraded in place, so the signs of its restore are wiped.
  const [{ origin }] = await query(url, `select to_regclass('playbook_origin') as origin`);
  if (origin) await query(url, 'select playbook_set_origin(null)');
}

describe.each(RELEASES)('the database of %s', (release) => {
  const recorded = parseJson(readFileSync(fixtureOf(release, 'shown.json'), 'utf8'));
  const { at, token, runs, exhibits = {}, runsOfExhibits = [] } = recorded;
  const dump = readFileSync(fixtureOf(release, 'database.sql'), 'utf8');
  const isBehind = MIGRATIONS.some((name) => !dump.includes(`'${name}'`));
  const shown = {};
  const shownOfExhibits = [];
  let api, cwd, env, replay, server, site;

  beforeAll(async () => {
    const database = await createDatabase({ empty: true });
    await restoreAsOfYesterday(database.url, dump, at);
    const model = await startAnthropic(turnFor, { continuesOthers: true });
    site = await startSite({ versions: [], hookStatus: 204 });
    env = { ...model.env, ...site.env, DATABASE_URL: database.url, PLAYBOOK_VAULT_KEY: VAULT_KEY };
    const reader = await startCore({ files: filesOf('reopened'), serve: false, env });
    const viewer = reader.core.as(READER);
    for (const name in runs) shown[name] = await readRun(viewer, runs[name].run.run_id);
    const admin = reader.core.as({ ...READER, role: 'admin' });
    for (const { run } of runsOfExhibits) shownOfExhibits.push(await readRun(admin, run.run_id));
    replay = await reader.core.forConsole(READER).replay(runs.completed.run.run_id);
    await reader.stop();
    // A run that was to start later is due now, and not a day late.
    await query(database.url, 'update playbook_runs set start_at = now() where start_at is not null');
    // Otherwise retention would empty the logs of the ended runs once the recording is ten years old.
    await query(database.url, 'update playbook_runs set finished_at = now() where finished_at is not null');

    cwd = reader.dir;
    await writeEnvironmentKey(cwd);
    server = await spawnServer({ cwd, env, databaseUrl: database.url });
    api = createClient({ url: server.url, token });
    return () => server.kill().then(model.stop).then(site.stop).then(database.drop);
  });

  test('shows each run and its events as that release did', () => {
    expect(shown).toMatchObject(runs);
    expect(shownOfExhibits).toMatchObject(runsOfExhibits);
  });

  test.runIf(isBehind)('is not migrated while a worker of that release is alive', async () => {
    const { url, drop } = await createDatabase({ empty: true });
    onTestFinished(drop);
    await restoreAsOfYesterday(url, dump, at);
    await query(url, 'update playbook_workers set heartbeat_at = now(), lease_ms = 600000');
    const applied = () => query(url, 'select name from playbook_migrations');
    const before = await applied();
    const listRuns = () => runCli(['runs'], { cwd, env: { DATABASE_URL: url } });

    const refused = await listRuns();
    expect(refused.code).not.toBe(0);
    expect(refused.stderr).toMatch(/an earlier one is still using it: process \d+ on the host gone/);
    expect(await applied()).toEqual(before);
    await query(url, `update playbook_workers set heartbeat_at = now() - interval '11 minutes'`);
    expect(await listRuns()).toMatchObject({ code: 0 });
  });

  test.runIf(release === '0.1.0')('finds its runs by the words of their inputs, in any script', async () => {
    const { url, drop } = await createDatabase({ empty: true });
    onTestFinished(drop);
    await restoreAsOfYesterday(url, dump, at);
    const ids = [runs.completed.run.run_id, runs.failed.run.run_id];
    for (const [index, id] of ids.entries()) {
      const inputs = JSON.stringify({ city: '«Москва»\0', notes: 'x'.repeat(index * 10_000) });
      await query(url, 'update playbook_runs set initial_inputs = $2 where id = $1', [id, inputs]);
    }
    const { stdout } = await runCli(['runs', '--search', 'москва', '--json'], {
      cwd,
      env: { DATABASE_URL: url },
    });
    expect(
      JSON.parse(stdout)
        .runs.map(({ run_id }) => run_id)
        .sort(),
    ).toEqual(ids.sort());
  });

  test('knows which playbooks each run shows, so that a later permissions.read hides it', async () => {
    const rows = await query(
      env.DATABASE_URL,
      `select playbooks, (select array_agg(playbook_kind || ':' || playbook_id) from playbook_runs
         where root_run_id = run.root_run_id) as tree
       from playbook_runs as run join playbook_readerships as readership on readership.id = run.readership`,
    );
    expect(rows.filter(({ tree }) => tree.length > 1)).not.toHaveLength(0);
    for (const { playbooks, tree } of rows) expect(playbooks).toEqual(expect.arrayContaining(tree));
  });

  test('says who cancelled a run', () => {
    expect(shown.cancelled.run).toMatchObject({ cancel_requested_by: 'first', abandon_requested_by: null });
  });

  test.runIf(release !== '0.1.0')('keeps a trigger paused', async () => {
    const { triggers } = await api.listTriggers({ playbook: 'service_runbook:scheduled' });
    expect(triggers).toMatchObject([{ id: 'leap', paused: { by: 'first' } }]);
  });

  test('replays a run on the statechart to its end', () => {
    expect(JSON.stringify(replay)).toContain('run.completed');
  });

  test.each(Object.keys(runs))('ends the run "%s" and repeats no step', async (name) => {
    const { answers, state = 'completed', shows, ledger = [] } = CASES[name];
    const id = runs[name].run.run_id;
    await answerAll(api, id, answers);
    expect(await ended(api, id)).toMatchObject({ state, ...shows });
    expect(await ledgerOf(cwd, id)).toEqual(ledger);
    if (runs[name].run.finished_at) return;
    const stored = await query(env.DATABASE_URL, 'select snapshot_format from playbook_runs where id = $1', [
      id,
    ]);
    expect(stored).toEqual([{ snapshot_format: SNAPSHOT_FORMAT }]);
  });

  test('reruns a failed run, with its kept results', async () => {
    const { run_id } = await api.rerun(runs.failed.run.run_id);
    expect((await ended(api, run_id)).steps[0].outputs.stdout).toBe('kept');
    expect(await ledgerOf(cwd, run_id)).toEqual([]);
  });

  test.for(Object.keys(exhibits))('uses %s', async (name, context) => {
    async function freeze() {
      onTestFinished(() => writeConfig(cwd, REOPENED));
      await freezeServer(server.api, cwd, REOPENED);
    }
    const reopened = { api: server.api, operator: api, url: server.url, databaseUrl: env.DATABASE_URL };
    await EXHIBITS[name].reopen({ ...reopened, cwd, site, freeze }, exhibits[name], context);
  });

  test('has an audit chain that is whole', async () => {
    expect(await runCli(['audit', 'verify'], { cwd, env })).toMatchObject({ code: 0, stderr: '' });
  });
});
