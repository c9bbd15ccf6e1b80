import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { test } from 'vitest';
import { spawnServer } from '../support/cli.js';
import { HEARTBEAT, startDatabaseProxy } from '../support/database-proxy.js';
import { createDatabase, dataDirNamed, query } from '../support/database.js';
import { startPostgres, useUpConnections } from '../support/postgres.js';
import { waitUntilGone } from '../support/processes.js';
import { createProject } from '../support/project.js';
import { allEvents, eventLike, projectFiles, shell, start } from '../support/runs.js';

const steps = [
  shell('first', 'echo first >> ledger; echo $$; until [ -e go ]; do sleep 0.05; done'),
  shell('second', 'echo second >> ledger'),
];

async function startFirstStep({ expect, onTestFinished }, lease: string, { env, own }: any = {}) {
  const database = own ? { url: own.url, drop: own.stop } : await createDatabase();
  const proxy = await startDatabaseProxy(database.url);
  const cwd = await createProject(
    projectFiles({ two: { steps } }, { runtime: { lease, shutdown_grace: '10ms' } }),
  );
  const server = await spawnServer({ cwd, databaseUrl: proxy.url, env });
  onTestFinished(() => server.kill('SIGKILL').then(proxy.stop).then(database.drop));
  const runId = await start(server.api, 'two');
  const pid = Number((await eventLike(server.api, runId, { event: 'stdout' })).line);
  async function expectUndisturbed() {
    await writeFile(join(cwd, 'go'), '');
    const events = await allEvents(server.api, runId);
    const states = events.filter(({ state }) => state).map(({ state }) => state);
    expect(states).toEqual(['completed', 'completed', 'completed']);
    expect(await readFile(join(cwd, 'ledger'), 'utf8')).toBe('first\nsecond\n');
  }
  return { server, proxy, runId, pid, expectUndisturbed };
}

test.concurrent('connections that go silent are replaced, and the step goes on', async (context) => {
  const { server, proxy, expectUndisturbed } = await startFirstStep(context, '6s');
  await proxy.before(HEARTBEAT, proxy.silenceAll);
  await context.expect.poll(server.stderr).toContain('The database did not answer for');
  await expectUndisturbed();
});

test.concurrent('an outage of a third of a lease costs nothing, at the worst moment', async (context) => {
  const { server, proxy, expectUndisturbed } = await startFirstStep(context, '15s');
  await proxy.before(HEARTBEAT, () => {
    proxy.faults.refuses = true;
    proxy.cutAll();
  });
  await delay(5_000);
  proxy.faults.refuses = false;
  context.expect(server.stderr()).toContain('Could not renew the lease.');
  // Two renewals take it past the moment at which an unfed guard would have killed the step.
  for (const _ of [1, 2]) await proxy.before(HEARTBEAT, () => {});
  await expectUndisturbed();
});

test.concurrent('a long outage stops the step, and the run asks when it is over', async (context) => {
  const { server, proxy, runId, pid } = await startFirstStep(context, '4s');
  proxy.faults.swallows = true;
  proxy.silenceAll();
  await waitUntilGone(pid);
  proxy.faults.swallows = false;
  proxy.cutSilent();
  const asked = await eventLike(server.api, runId, { event: 'awaiting_input' });
  context.expect(asked).toMatchObject({ step_id: 'first', reason: 'recovery' });
});

test.concurrent(
  'an address that leads to a standby for a while is left when it leads back',
  async (context) => {
    const own = await startPostgres();
    const { server, proxy, expectUndisturbed } = await startFirstStep(context, '20s', { own });
    const standby = await startPostgres({ copyOf: own.url, isStandby: true });
    context.onTestFinished(standby.stop);
    proxy.faults.divertsTo = standby.socket;
    proxy.cutAll();
    await context.expect.poll(server.stderr).toMatch(/read-only.*Could not renew/);
    await context.expect(start(server.api, 'two')).rejects.toMatchObject({ status: 503 });
    proxy.faults.divertsTo = undefined;
    await expectUndisturbed();
  },
);

test.concurrent('a connection whose server has turned read-only is dropped', async (context) => {
  const own = await startPostgres();
  const { server, proxy, expectUndisturbed } = await startFirstStep(context, '20s', { own });
  const heir = await startPostgres({ copyOf: own.url, isStandby: true });
  context.onTestFinished(heir.stop);
  await query(own.url, 'alter system set default_transaction_read_only = on');
  await query(own.url, 'select pg_reload_conf()');
  await context.expect.poll(server.stderr).toContain('Could not renew');
  await query(heir.url, 'select pg_promote()');
  proxy.faults.divertsTo = heir.socket;
  await expectUndisturbed();
});

test.concurrent('the heartbeat goes on when Postgres has no connection left', async (context) => {
  const own = await startPostgres({ settings: 'max_connections = 30' });
  const { server, proxy, expectUndisturbed } = await startFirstStep(context, '15s', { own });
  const hog = await useUpConnections(own.url);
  for (const _ of [1, 2]) await proxy.before(HEARTBEAT, () => {});
  context.expect(server.stderr()).not.toContain('Could not renew');

  // It then loses its own, and the place is taken at once.
  await proxy.before(HEARTBEAT, (cut) => ((proxy.faults.refuses = true), cut()));
  const taken = hog.clients.length;
  await context.expect.poll(() => hog.takeFreed().then(() => hog.clients.length)).toBeGreaterThan(taken);
  proxy.faults.refuses = false;
  for (const _ of [1, 2, 3]) await proxy.before(HEARTBEAT, () => {});
  await hog.release();
  await expectUndisturbed();
});

test.concurrent('commits whose answers are lost land once', async (context) => {
  const { proxy, expectUndisturbed } = await startFirstStep(context, '15s');
  proxy.faults.commitsToCut = 4;
  await expectUndisturbed();
  context.expect(proxy.counts.lostAcknowledgements).toBe(4);
});

test.concurrent('a request whose connection is cut gets 503, though the database is up', async (context) => {
  const { server, proxy } = await startFirstStep(context, '15s');
  const request = { playbook: 'service_runbook:two', idempotency_key: 'once' };
  // The new row's values are looked for, since a connection that has prepared the insert does not send its text again.
  void proxy.before(/"idempotency_hash":/, (cut) => cut());
  await context.expect(server.api.startRun(request)).rejects.toMatchObject({ status: 503 });
  context.expect(await server.api.startRun(request)).toMatchObject({ created: true });
});

test.concurrent('the queue is started again after an outage has stopped it', async (context) => {
  const { server, proxy } = await startFirstStep(context, '15s');
  const jobDone = /complete_job/;
  await Promise.all([proxy.before(jobDone, (cut) => cut()), start(server.api, 'two')]);
  await context.expect.poll(server.stderr).toContain('Runner stopping');
  const [, runId] = await Promise.all([proxy.before(jobDone, () => {}), start(server.api, 'two')]);
  await eventLike(server.api, runId, { event: 'stdout' });
});

test.concurrent('a queue that loses its listener as it stops does not crash the server', async (context) => {
  const { server, proxy } = await startFirstStep(context, '15s');
  await Promise.all([proxy.before(/(?<!UN)LISTEN "jobs:insert"/, proxy.silenceAll), proxy.cutAll()]);
  const stopped = server.kill('SIGTERM');
  await context.expect.poll(server.stderr).toContain('stopping once');
  await fetch(`${server.url}/healthz`);
  proxy.cutSilent();
  await stopped;
  context.expect(server.child.exitCode, server.stderr()).toBe(0);
});

test.concurrent('with every NOTIFY lost, a run starts, streams and is cancelled', async (context) => {
  const { server, proxy } = await startFirstStep(context, '15s');
  proxy.faults.dropsNotifications = true;
  const runId = await start(server.api, 'two');
  await eventLike(server.api, runId, { event: 'stdout' });
  await server.api.cancel(runId);
  context.expect((await allEvents(server.api, runId)).at(-1).state).toBe('cancelled');
  context.expect(proxy.counts.lostNotifications).toBeGreaterThan(0);
});

test.concurrent('a server stops on SIGTERM while the database is silent', async (context) => {
  const { server, proxy, pid } = await startFirstStep(context, '2s');
  proxy.faults.swallows = true;
  proxy.silenceAll();
  await server.kill('SIGTERM');
  await waitUntilGone(pid);
  context.expect(server.child.exitCode, server.stderr()).toBe(0);
});

test('the private Postgres is started again after kill -9, and the step goes on', async (context) => {
  const dataDir = dataDirNamed();
  const env = { DATABASE_URL: '', PLAYBOOK_DATA_DIR: dataDir };
  const { server, expectUndisturbed } = await startFirstStep(context, '60s', { env });
  const pidFile = await readFile(join(dataDir, 'postgres/data/postmaster.pid'), 'utf8');
  process.kill(Number.parseInt(pidFile), 'SIGKILL');
  await context.expect.poll(server.stderr).toContain('has been started again');
  await expectUndisturbed();
});
