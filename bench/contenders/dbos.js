import assert from 'node:assert/strict';
import { setTimeout as delay } from 'node:timers/promises';
import { DBOS } from '@dbos-inc/dbos-sdk';
import { bashTrue, WAIT_MS } from '../support/jobs.js';
import { median, repeat, seconds } from '../support/measure.js';
import { count } from '../support/query.js';

const DAY_SECONDS = 86_400;

let url;
let markedAt;
let onWaiting = () => {};

const noOp = DBOS.registerStep(async (value) => value, { name: 'noOp' });
const bash = DBOS.registerStep(async (value) => bashTrue().then(() => value), { name: 'bash' });
const mark = DBOS.registerStep(async () => void (markedAt = performance.now()), { name: 'mark' });

const sequence = DBOS.registerWorkflow(
  async (size, shell) => {
    for (let index = 0; index < size; index++) await (shell ? bash : noOp)(index);
    return DBOS.workflowID;
  },
  { name: 'sequence' },
);
const ask = DBOS.registerWorkflow(
  async () => {
    onWaiting();
    assert.equal(await DBOS.recv('answer', DAY_SECONDS), 'yes');
    await mark();
  },
  { name: 'ask' },
);

export async function open(options) {
  url = options.url;
  DBOS.setConfig({
    name: 'bench',
    systemDatabaseUrl: url,
    systemDatabasePoolSize: options.poolSize,
    enableOTLP: false,
    tracingEnabled: false,
    runAdminServer: false,
    logLevel: 'error',
  });
  await DBOS.launch();
}

/** Its waiting workflows would never end, and its database is about to be dropped. */
export const close = () => {};

/** A workflow is called directly, which is DBOS's fastest way to start one and to learn of its end. */
export async function steps({ runs, atOnce, size, shell }) {
  let ids;
  const took = await seconds(async () => (ids = await repeat(runs, atOnce, () => sequence(size, shell))));
  assert.equal(await count(url, 'dbos.operation_outputs where workflow_uuid = any($1)', [ids]), runs * size);
  return (runs * size) / took;
}

export async function answer({ answers }) {
  const delays = await repeat(answers, 1, async () => {
    const waiting = new Promise((resolve) => (onWaiting = resolve));
    const handle = await DBOS.startWorkflow(ask)();
    await waiting;
    await delay(WAIT_MS);
    const answeredAt = performance.now();
    await DBOS.send(handle.workflowID, 'yes', 'answer');
    await delay(WAIT_MS);
    await handle.getResult();
    return markedAt - answeredAt;
  });
  return median(delays);
}

export async function wait({ runs }) {
  const pending = () => count(url, `dbos.workflow_status where status = 'PENDING'`);
  const before = await pending();
  await repeat(runs, 50, async () => void (await DBOS.startWorkflow(ask)()));
  assert.equal(await pending(), before + runs);
}
