import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { checkPlaybook } from '../../src/analysis/check/check.js';
import { simulateCase } from '../../src/analysis/simulate-case.js';
import { follow } from '../../src/cli/mcp/follow.js';
import { createStepTypes } from '../../src/executors/registry.js';
import { parseSource } from '../../src/spec/parse-source.js';
import { startCore } from '../support/core.js';
import { query } from '../support/database.js';
import {
  allEvents,
  ended,
  eventLike,
  note,
  playbookText,
  projectFiles,
  prompt,
  set,
  shell,
  start,
  statesOf,
} from '../support/runs.js';
import { runtimeWith } from './project.js';

const work = shell('work', 'echo ready; sleep 300');
const tidy = shell(
  'tidy',
  `echo ready; until [ -e "go-{{ run.id }}" ]; do sleep 0.05; done; ${note('tidy')}`,
);
const PLAYBOOKS = {
  deploy: { steps: [work], finally: [tidy, shell('last', note('last'))] },
  outer: {
    steps: [{ id: 'call', type: 'subplaybook', target: 'local', playbook: 'service_runbook:deploy' }],
  },
  asks: { steps: [prompt('go')], finally: [prompt('tidied')] },
};
const { api, core, dir, databaseUrl, finish } = await runtimeWith(PLAYBOOKS);
const [ada, bob] = ['ada', 'bob'].map((name) => core.as({ name, role: 'operator' }));

const printing = (runId: string, step_id: string) => eventLike(api, runId, { event: 'stdout', step_id });
const letTidyEnd = (runId: string) => writeFile(join(dir, `go-${runId}`), '');

async function begun() {
  const runId = await start(api, 'deploy');
  await printing(runId, 'work');
  return runId;
}

/** What the run's events and the audit log say of requests to stop it. */
async function requestsOf(runId: string) {
  const events = (await allEvents(api, runId)).filter(({ event }) => /cancelling|abandoning/.test(event));
  const { entries } = await core.as({ name: 'admin', role: 'admin' }).readAudit();
  const acts = entries.filter(({ run_id, action }) => run_id === runId && action !== 'run.started');
  return [
    events.map(({ event, actor }) => `${event} ${actor}`),
    acts.map(({ action, actor }) => `${action} ${actor}`),
  ];
}

test('a cancel that is retried, or made by a second person, changes nothing', async () => {
  const runId = await begun();
  await Promise.all([ada.cancel(runId), ada.cancel(runId)]);
  await printing(runId, 'tidy');
  await bob.cancel(runId);
  await ada.cancel(runId);

  const shown = { state: 'running', cancel_requested_by: 'ada', abandon_requested_by: null };
  expect(await api.getRun(runId)).toMatchObject(shown);
  expect((await api.listRuns()).runs[0]).toMatchObject(shown);
  expect(
    await follow(api, { run_id: runId, after: 0, wait_seconds: 1 }, new AbortController().signal),
  ).toMatchObject(shown);
  await letTidyEnd(runId);
  expect(await finish(runId)).toMatchObject({
    state: 'cancelled',
    error: { message: 'Cancelled by ada.' },
    ledger: ['tidy', 'last'],
  });
  expect(await requestsOf(runId)).toEqual([['run_cancelling ada'], ['run.cancelled ada']]);
  const { log } = await follow(
    api,
    { run_id: runId, after: 0, wait_seconds: 50 },
    new AbortController().signal,
  );
  expect(log).toContainEqual(expect.stringContaining('is being cancelled, as ada asked'));
});

test('abandon stops the step of finally that is running, and skips the rest', async () => {
  const runId = await begun();
  await ada.cancel(runId);
  await printing(runId, 'tidy');
  await bob.abandon(runId);
  const run = await finish(runId);
  expect(run).toMatchObject({
    state: 'cancelled',
    cancel_requested_by: 'ada',
    abandon_requested_by: 'bob',
    error: { message: 'Cancelled by ada. Its clean-up was abandoned by bob.' },
    ledger: [],
  });
  expect(statesOf(run)).toEqual({ work: 'failed:cancelled', tidy: 'failed:cancelled' });
  expect(await requestsOf(runId)).toEqual([
    ['run_cancelling ada', 'run_abandoning bob'],
    ['run.cancelled ada', 'run.abandoned bob'],
  ]);
  await expect(bob.abandon(runId)).rejects.toMatchObject({ code: 'run_ended' });
});

test('with no cancel before it, no step of finally begins', async () => {
  const runId = await begun();
  await bob.abandon(runId);
  const run = await finish(runId);
  expect([run.cancel_requested_by, statesOf(run)]).toEqual(['bob', { work: 'failed:cancelled' }]);
});

test("a sub-run shows its parent's cancel, and a person's on top of that changes nothing", async () => {
  const runId = await start(api, 'outer');
  const { run_id: subrunId } = await eventLike(api, runId, { event: 'stdout' });
  await ada.cancel(runId);
  await printing(subrunId, 'tidy');
  await bob.cancel(subrunId);
  await bob.cancel(runId);
  expect(await api.getRun(subrunId)).toMatchObject({
    state: 'running',
    cancel_requested_by: 'its parent run',
  });
  await bob.abandon(runId);
  expect(await finish(subrunId)).toMatchObject({ state: 'cancelled', ledger: [] });
  expect((await requestsOf(runId))[0]).toEqual([
    'run_cancelling ada',
    'subrun_cancelling its parent run',
    'run_abandoning bob',
    'subrun_abandoning its parent run',
  ]);
});

test('a cancel shows at once, though no worker has heard of it', async () => {
  const idle = await startCore({ files: projectFiles(PLAYBOOKS), serve: false });
  onTestFinished(idle.stop);
  const own = idle.core.as({ name: 'ada', role: 'operator' });
  const runId = await start(own, 'asks');
  await own.cancel(runId);
  expect(await eventLike(own, runId, { event: 'run_cancelling' })).toMatchObject({ actor: 'ada' });
  expect(await own.getRun(runId)).toMatchObject({ state: 'pending', cancel_requested_by: 'ada' });
});

describe('a run that 0.1.0 was cancelling', () => {
  const cancelAsThen = (runId: string) =>
    query(
      databaseUrl,
      `with mail as (insert into playbook_run_inbox (run_id, kind, mail) values ($1, 'cancel', '{"type":"cancel","actor":"old"}'))
       update playbook_runs set told_to_cancel = true, wake_at = now() where id = $1`,
      [runId],
    );

  async function inItsFinally() {
    const runId = await start(api, 'asks');
    await eventLike(api, runId, { event: 'awaiting_input' });
    await cancelAsThen(runId);
    await eventLike(api, runId, { event: 'awaiting_input', step_id: 'tidied' });
    return runId;
  }

  test("keeps its clean-up after one of today's cancels", async () => {
    const runId = await inItsFinally();
    await ada.cancel(runId);
    await expect.poll(() => core.isCancelRead(runId)).toBe(true);
    await ada.answer(runId, { step_id: 'tidied', value: 'yes' });
    expect(statesOf(await ended(api, runId)).tidied).toBe('completed');
  });

  test('gives it up for a second cancel of that time, as it was meant, and replays so', async () => {
    const runId = await inItsFinally();
    await cancelAsThen(runId);
    expect(statesOf(await ended(api, runId)).tidied).toBe('failed:cancelled');
    const replay = await core.forConsole({ name: 'ada', role: 'viewer' }).replay(runId);
    expect(JSON.stringify(replay.frames)).toContain('progress.abandoning');
  });
});

describe('playbook test and check', () => {
  const parse = (runtime: object) =>
    parseSource({ file: 'p.yaml', text: playbookText('p', runtime) }, { stepTypes: createStepTypes() })
      .playbook;

  test.each([
    ['cancel', ['failed:cancelled', 'completed', 'completed']],
    ['abandon', ['failed:cancelled', 'failed:cancelled']],
  ])('`%s: true` on a step of finally', (key, states) => {
    const steps = { work: [{ cancel: true }], tidy: [{ [key]: true }] };
    const { state, rows } = simulateCase(parse(PLAYBOOKS.deploy), { steps }, new Map());
    expect([state, Array.from(rows.values(), (row) => row.state)]).toEqual(['cancelled', states]);
  });

  test('check finds the result that only an abandoned clean-up lacks', () => {
    const playbook = parse({
      steps: [set('first', 1)],
      finally: [{ id: 'pause', type: 'sleep', duration: '1h' }, set('last', 2)],
      outputs: [{ name: 'last', value: '{{ outputs.last }}' }],
    });
    const [{ path, case: written }] = checkPlaybook(playbook, new Map()).findings;
    expect(path.at(-1)).toMatch(/is under way when the clean-up is abandoned$/);
    expect(Object.values(written.steps)).toContainEqual({ abandon: true });
  });
});
