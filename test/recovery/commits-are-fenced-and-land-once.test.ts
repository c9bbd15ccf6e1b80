import { randomUUID } from 'node:crypto';
import { beforeAll, expect, test } from 'vitest';
import { Journal } from '../../src/machines/journal.js';
import { claimDueRuns } from '../../src/persistence/claim-runs.js';
import { commitIfOwned, nextCommitNumber } from '../../src/persistence/commit.js';
import { readEventsAfter } from '../../src/persistence/read-events.js';
import { openDatabase } from '../../src/persistence/open-database.js';
import { registerWorker, retireWorker } from '../../src/persistence/workers.js';
import { startCore } from '../support/core.js';
import { query } from '../support/database.js';
import { projectFiles, prompt, start } from '../support/runs.js';

let db, api, databaseUrl;

beforeAll(async () => {
  const started = await startCore({
    files: projectFiles({ ask: { steps: [prompt('name')] } }),
    serve: false,
  });
  databaseUrl = started.databaseUrl;
  const opened = await openDatabase(
    { DATABASE_URL: databaseUrl },
    { idleInTransactionMs: 60_000, onError() {} },
  );
  db = opened.db;
  api = started.core.as({ name: 'operator', role: 'operator' });
  return () => opened.close().then(started.stop);
});

async function claim(runId: string, stepTypes = ['prompt']) {
  const workerId = randomUUID();
  const home = { host: 'h', dir: '/', config: 'c' };
  await registerWorker(db, workerId, {
    home,
    processSpace: 'p',
    pid: 1,
    leaseMs: 60_000,
    attachedRunId: null,
  });
  const [owner] = await claimDueRuns(
    db,
    { workerId, home, stepTypes, serves: true },
    { runIds: [runId], limit: 1 },
  );
  return { workerId, owner };
}

const print = (line: string) => ({
  output: [{ event: 'stdout' as const, step_id: 'name', lines: [line], ts: new Date().toISOString() }],
});
const linesOf = async (runId: string) =>
  (await readEventsAfter(db, { logId: runId, after: 0 })).events.map(({ event }: any) => event.line);

test('of several workers that claim a run at once, one gets it', async () => {
  const runId = await start(api, 'ask');
  const claims = await Promise.all(Array.from({ length: 6 }, () => claim(runId)));
  expect(claims.filter(({ owner }) => owner)).toHaveLength(1);
});

test('a former owner can write nothing', async () => {
  const runId = await start(api, 'ask');
  const former = await claim(runId);
  await retireWorker(db, former.workerId);
  const { owner } = await claim(runId);
  expect(
    await commitIfOwned({ db, vault: undefined }, former.owner, nextCommitNumber(), print('stale')),
  ).toMatchObject({ owned: false });
  expect(
    await commitIfOwned({ db, vault: undefined }, owner, nextCommitNumber(), print('fresh')),
  ).toMatchObject({
    owned: true,
  });
  expect(await linesOf(runId)).toEqual(['fresh']);
});

test('a commit that is sent again after a lost acknowledgement lands once', async () => {
  const runId = await start(api, 'ask');
  const { owner } = await claim(runId);
  const id = nextCommitNumber();
  const receipts = await Promise.all(
    [1, 2, 3].map(() => commitIfOwned({ db, vault: undefined }, owner, id, print('once'))),
  );
  expect(receipts.map(({ owned }) => owned)).toEqual([true, true, true]);
  expect(await linesOf(runId)).toEqual(['once']);
});

test('a run with unread mail is not parked', async () => {
  const runId = await start(api, 'ask');
  const { owner } = await claim(runId);
  await api.cancel(runId);
  const changes = {
    ...new Journal(Date.now()).changes({ snapshot: null, state: 'running', clock: null }),
    sealed: [],
  };
  const receipt = await commitIfOwned({ db, vault: undefined }, owner, nextCommitNumber(), {
    changes,
    consumed: [],
    park: { wakeAt: null },
  });
  expect(receipt).toMatchObject({ owned: true, inbox: [{ mail: { type: 'cancel', actor: 'operator' } }] });
});

test('a worker leaves alone a run whose step types or snapshot format it does not know', async () => {
  const runId = await start(api, 'ask');
  expect((await claim(runId, ['shell'])).owner).toBeUndefined();
  await query(databaseUrl, 'update playbook_runs set snapshot_format = snapshot_format + 1 where id = $1', [
    runId,
  ]);
  expect((await claim(runId)).owner).toBeUndefined();
});

test('a worker that has just sent a heartbeat is not reaped for silence', async () => {
  const runId = await start(api, 'ask');
  const { workerId } = await claim(runId);
  expect(await retireWorker(db, workerId, { onlyIfSilent: true })).toEqual([]);
  await query(
    databaseUrl,
    `update playbook_workers set heartbeat_at = now() - interval '61s' where id = $1`,
    [workerId],
  );
  expect(await retireWorker(db, workerId, { onlyIfSilent: true })).toEqual([runId]);
});
