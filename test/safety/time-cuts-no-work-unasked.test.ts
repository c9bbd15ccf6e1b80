import { execFileSync } from 'node:child_process';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { planPlaybook } from '../../src/analysis/plan.js';
import { simulateCase } from '../../src/analysis/simulate-case.js';
import { approvalNotes } from '../../src/client/run-notes.js';
import { createStepTypes } from '../../src/executors/registry.js';
import { parseSource } from '../../src/spec/parse-source.js';
import { runtimeWith } from '../flow/project.js';
import { runCli } from '../support/cli.js';
import { startCore } from '../support/core.js';
import { editSnapshots, query } from '../support/database.js';
import { createProject } from '../support/project.js';
import {
  allEvents,
  approval,
  eventLike,
  group,
  note,
  playbookText,
  projectFiles,
  prompt,
  set,
  shell,
  start,
} from '../support/runs.js';
import { startWebServer } from '../support/web.js';

const [MINUTE, HOUR] = [60_000, 3_600_000];

const parse = (runtime: object) =>
  parseSource({ file: 'p.yaml', text: playbookText('p', runtime) }, { stepTypes: createStepTypes() });
const play = (runtime: object, steps: object) => simulateCase(parse(runtime).playbook, { steps }, new Map());
const call = (id: string, playbook: string, more = {}) => ({
  id,
  type: 'subplaybook',
  target: 'local',
  playbook: `service_runbook:${playbook}`,
  ...more,
});

describe('on a virtual clock', () => {
  const cleanUp = [shell('roll-back', 'true', { when: "run.outcome == 'failed'" })];

  test('neither unwritten timeout stops anything', () => {
    const stage = play(
      { steps: [shell('work', 'true')], finally: [shell('tidy', 'true')] },
      { work: [{ takes: 3 * HOUR }], tidy: [{ takes: 3 * HOUR }] },
    );
    expect([stage.state, stage.now, stage.snapshot.context.isOverdue]).toEqual(['completed', 6 * HOUR, true]);
  });

  test('nor is the clean-up after a cancel cut short', () => {
    const stage = play(
      { steps: [shell('work', 'true')], finally: [shell('tidy', 'true')] },
      { work: [{ cancel: true }], tidy: [{ takes: HOUR }] },
    );
    expect([stage.state, stage.rows.get('1').state]).toEqual(['cancelled', 'completed']);
  });

  test('a run of nine minutes is not overdue', () => {
    const stage = play({ steps: [shell('work', 'true')] }, { work: [{ takes: 9 * MINUTE }] });
    expect(stage.snapshot.context.isOverdue).toBeUndefined();
  });

  test("a step's own timeout may exceed an unwritten one, and not a written one", () => {
    const steps = [shell('work', 'true', { timeout: '2h' })];
    expect(play({ steps }, { work: [{ takes: 3 * HOUR }] })).toMatchObject({
      state: 'failed',
      now: 2 * HOUR,
    });
    expect(parse({ timeout: '10m', steps }).diagnostics[0].message).toContain(
      'may work for 2h, but the whole run is stopped after 10m',
    );
  });

  test('a written timeout ends the run as cancelled, and every outcome reads failed', () => {
    const inner = group('inner', [shell('work', 'true')], {
      finally: [shell('undo', 'true', { when: "group.outcome == 'failed'" })],
    });
    const stage = play(
      { timeout: '1m', steps: [group('outer', [inner])], finally: cleanUp, report: '{{ run.outcome }}' },
      { work: [{ takes: HOUR }] },
    );
    expect(stage).toMatchObject({
      state: 'cancelled',
      ending: { error: { code: 'timeout' }, report: 'failed' },
    });
    expect(stage.started).toEqual(expect.arrayContaining(['outer/inner/undo', 'roll-back']));
  });

  test("a group's timeout is a failure of the groups in it", () => {
    const inner = group('inner', [shell('work', 'true')], {
      finally: [shell('undo', 'true', { when: "group.outcome == 'failed'" })],
    });
    const stage = play({ steps: [group('outer', [inner], { timeout: '1m' })] }, { work: [{ takes: HOUR }] });
    expect(stage.started).toContain('outer/inner/undo');
  });

  test("a person's cancel still reads cancelled", () => {
    const runtime = {
      timeout: '1h',
      steps: [shell('work', 'true')],
      finally: cleanUp,
      report: '{{ run.outcome }}',
    };
    const stage = play(runtime, { work: [{ cancel: true }] });
    expect([stage.ending.report, stage.started]).toEqual(['cancelled', ['work']]);
  });

  test('plan shows written timeouts, and no others', () => {
    const steps = [shell('work', 'true', { timeout: '30s' }), shell('more', 'true')];
    const plan = (runtime) => planPlaybook(parse({ steps, ...runtime }).playbook, {}, new Map());
    expect(plan({}).timeouts).toEqual([]);
    const written = plan({ timeout: '1h', finally_timeout: '5m' });
    expect(written.timeouts).toEqual([
      'The run is stopped after 1h of work.',
      '`finally` is stopped after 5m of work.',
    ]);
    expect(written.steps.map(({ notes }) => notes)).toEqual([['stopped after 30s'], []]);
  });
});

const notices = [];
const hook = await startWebServer(({ body }, response) => {
  notices.push(JSON.parse(body));
  response.end();
});
afterAll(hook.stop);

const polled = shell('poll', `[ -e "ready-{{ run.id }}" ] && echo up || touch "ready-{{ run.id }}"`, {
  until: "result.stdout == 'up'",
  every: '1h',
  timeout: '2h',
});
const { api, dir, finish, databaseUrl } = await runtimeWith(
  {
    long: { steps: [prompt('go'), shell('work', 'cat "gate-{{ run.id }}"')] },
    gated: {
      timeout: '1h',
      steps: [
        shell('look', 'true', { timeout: '5s', read_only: true }),
        call('inner', 'wiping', { timeout: '3h' }),
      ],
    },
    wiping: { steps: [approval('ok'), shell('wipe', 'true', { destructive: true, timeout: '30s' })] },
    timed: { steps: [call('inner', 'asking', { timeout: '1h' })] },
    asking: {
      steps: [prompt('go')],
      finally: [shell('undo', 'echo undone', { when: "run.outcome == 'failed'" })],
    },
    hog: { inputs: [{ name: 'gate' }], steps: [shell('hold', 'cat -- {{ inputs.gate }}')] },
    polls: { timeout: '3h', steps: [polled] },
    grouped: { steps: [group('both', [prompt('go'), shell('work', note('work'))], { timeout: '1h' })] },
    calling: { timeout: '4h', steps: [call('inner', 'polls', { timeout: '3h' })] },
    quick: { steps: [set('only', 1)] },
  },
  { config: { runtime: { concurrency: 1 }, notifications: [{ url: hook.url, on: ['overdue'] }] } },
);

/** Moves a parked run and its sub-runs into the past, as if this much time had gone by. */
async function age(runId: string, ms: number) {
  const tree =
    'select id, snapshot::text, worker_id from playbook_runs join playbook_run_heads using (id) where root_run_id = $1';
  const read = () => query(databaseUrl, tree, [runId]);
  await expect.poll(async () => (await read()).every(({ worker_id }) => worker_id === null)).toBe(true);
  for (const { id, snapshot } of await read()) {
    const earlier = snapshot.replace(/(?<="(?:deadline|giveUpAt)":)\d+/g, (time) =>
      String(Number(time) - ms),
    );
    await editSnapshots(
      databaseUrl,
      { where: 'run.id = $1', snapshot: '$2', wakeAt: `wake_at - $3 * interval '1 ms'` },
      [id, earlier, ms],
    );
  }
}

/** Takes the server's one slot, until the result is called. */
async function takeTheSlot() {
  const gate = join(dir, `gate-${crypto.randomUUID()}`);
  execFileSync('mkfifo', [gate]);
  await eventLike(api, await start(api, 'hog', { gate }), { event: 'step_started' });
  return () => writeFile(gate, '');
}

test('a run past the unwritten timeout goes on, is shown as overdue, and notifies once', async () => {
  const runId = await start(api, 'long');
  await eventLike(api, runId, { event: 'awaiting_input' });
  execFileSync('mkfifo', [join(dir, `gate-${runId}`)]);
  await age(runId, 0);
  const spent = `regexp_replace(snapshot::text, '"remainingMs":\\d+', '"remainingMs":1')::json`;
  await editSnapshots(databaseUrl, { where: 'run.id = $1', snapshot: spent }, [runId]);
  await api.answer(runId, { step_id: 'go', value: 'on' });

  await eventLike(api, runId, { event: 'run_overdue' });
  expect((await api.listRuns()).runs[0]).toMatchObject({ run_id: runId, state: 'running', overdue: true });
  await expect.poll(() => notices).toMatchObject([{ event: 'overdue', run_id: runId }]);
  await writeFile(join(dir, `gate-${runId}`), 'done');
  expect(await finish(runId)).toMatchObject({ state: 'completed' });
  expect((await allEvents(api, runId)).filter(({ event }) => event === 'run_overdue')).toHaveLength(1);
});

test('an approval shows the written timeouts that could stop what it lets through', async () => {
  const runId = await start(api, 'gated');
  const asked = await eventLike(api, runId, { event: 'awaiting_input' });
  expect(approvalNotes(asked)).toEqual([
    expect.stringMatching(
      /^The run of service_runbook:gated is stopped after 1h of work, of which 5\dm\w* is left\.$/,
    ),
    expect.stringMatching(/^Step inner is stopped at \S+ \S+ UTC, after 3h\.$/),
    'Step wipe is stopped if it takes over 30s.',
  ]);
  await api.cancel(runId);
  await finish(runId);
});

test("a parent's timeout reads failed in its sub-run", async () => {
  const runId = await start(api, 'timed');
  await eventLike(api, runId, { event: 'awaiting_input' });
  await expect.poll(() => query(databaseUrl, 'select from playbook_runs where wake_at <= now()')).toEqual([]);
  await age(runId, 2 * HOUR);
  const run = await finish(runId);
  expect(run.error.code).toBe('timeout');
  expect(await api.getRun(run.steps[0].subrun_id)).toMatchObject({
    state: 'cancelled',
    error: { code: 'timeout' },
    steps: [{ step_id: 'go' }, { step_id: 'undo', state: 'completed' }],
  });
});

test.each(['polls', 'calling'])(
  'hours spent waiting for a slot are off every clock of "%s"',
  async (playbook) => {
    const runId = await start(api, playbook);
    await eventLike(api, runId, { event: 'step_waiting' });
    const release = await takeTheSlot();
    await age(runId, 10 * HOUR);
    expect((await api.getRun(runId)).waiting_for).toBe('slot');
    await release();
    expect(await finish(runId)).toMatchObject({ state: 'completed', overdue: false, waiting_for: null });
  },
);

test("an answer that came in time is not lost to the group's timeout while the run waits for a slot", async () => {
  const runId = await start(api, 'grouped');
  await eventLike(api, runId, { event: 'awaiting_input' });
  const release = await takeTheSlot();
  await api.answer(runId, { step_id: 'both/go', value: 'on' });
  await age(runId, 10 * HOUR);
  await release();
  expect(await finish(runId)).toMatchObject({ state: 'completed', ledger: ['work'] });
});

test('a run that has begun gets a free slot before one that has waited longer to begin', async () => {
  const begun = await start(api, 'grouped');
  await eventLike(api, begun, { event: 'awaiting_input' });
  const release = await takeTheSlot();
  const fresh = await start(api, 'quick');
  await api.answer(begun, { step_id: 'both/go', value: 'on' });
  expect(await api.getRun(fresh)).toMatchObject({ state: 'pending', waiting_for: 'slot' });
  await release();
  const [first, second] = [await finish(begun), await finish(fresh)];
  expect(Date.parse(first.finished_at)).toBeLessThanOrEqual(Date.parse(second.started_at));
});

test('with no server, a pending run says that it waits for a worker', async () => {
  const idle = await startCore({ files: projectFiles({ quick: { steps: [set('only', 1)] } }), serve: false });
  const own = idle.core.as({ name: 'operator', role: 'operator' });
  expect((await own.getRun(await start(own, 'quick'))).waiting_for).toBe('worker');
  await idle.stop();
});

test('the command exits 1 after a written timeout, and rolls back', async () => {
  const runtime = {
    timeout: '200ms',
    steps: [shell('work', 'sleep 600')],
    finally: [shell('roll-back', 'echo rolled back', { when: "run.outcome == 'failed'" })],
  };
  const cwd = await createProject({ 'p.yaml': playbookText('p', runtime) });
  const { code, stdout } = await runCli(['run', 'p.yaml'], { cwd, env: { DATABASE_URL: databaseUrl } });
  expect([code, stdout]).toEqual([1, expect.stringMatching(/rolled back[^]*Run cancelled/)]);
});
