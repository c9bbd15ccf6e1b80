import { expect, test } from 'vitest';
import { allEvents, eventLike, note, prompt, set, shell, start, statesOf } from '../support/runs.js';
import { runtimeWith } from './project.js';

/** Prints how many times it has run, and exits 1 before that many. */
const count = (more, failsBefore = 0) =>
  shell(
    'count',
    `${note('x')}; n=$(wc -l < "ledger-{{ run.id }}"); echo $n; [ $n -ge ${failsBefore} ]`,
    more,
  );

const { api, run, finish } = await runtimeWith({
  until: { steps: [count({ until: "result.stdout == '3'", every: '1ms' }, 2)] },
  'fail-when': { steps: [count({ until: 'false', fail_when: "result.stdout == '2'", every: '1ms' })] },
  never: { steps: [set('a', 1, { until: 'result == 2', every: '10ms', timeout: '100ms' })] },
  retry: { steps: [count({ retry: { attempts: 3, delay: '10ms', backoff: 3 } }, 3)] },
  exhausted: { steps: [count({ retry: { attempts: 2 }, on_error: { default_to: 'none' } }, 9)] },
  assert: {
    steps: [
      count({ retry: { attempts: 3 }, assert: { that: 'false', message: 'Saw {{ result.stdout }}.' } }),
    ],
  },
  nap: { timeout: '1m', steps: [{ id: 'nap', type: 'sleep', duration: '7d' }] },
  unanswered: {
    steps: [
      prompt('soft', { timeout: '20ms', on_error: { default_to: 'nobody', only: ['timeout'] } }),
      { ...prompt('hard', { timeout: '20ms' }), type: 'approval' },
      shell('after', note('after')),
    ],
  },
});

test('until runs the step again, through failed attempts, until the condition holds', async () => {
  expect(await run('until')).toMatchObject({
    state: 'completed',
    steps: [{ attempt: 3, error: null, outputs: { stdout: '3' } }],
  });
});

test('fail_when ends the polling', async () => {
  expect(await run('fail-when')).toMatchObject({ error: { code: 'assertion' }, ledger: ['x', 'x'] });
});

test('the timeout is for all attempts together, and names the condition', async () => {
  expect((await run('never')).error).toEqual({
    code: 'timeout',
    message: expect.stringContaining('result == 2'),
  });
});

test('retry counts the first attempt, and its pauses grow', async () => {
  const { run_id, state } = await run('retry');
  const waits = (await allEvents(api, run_id)).filter(({ event }) => event === 'step_waiting');
  expect([state, waits.map(({ wake_at, ts }) => Date.parse(wake_at) - Date.parse(ts))]).toEqual([
    'completed',
    [10, 30],
  ]);
});

test('on_error applies after the last attempt', async () => {
  expect(await run('exhausted')).toMatchObject({
    state: 'completed',
    ledger: ['x', 'x'],
    steps: [{ state: 'failed:exit_code', outputs: { value: 'none' } }],
  });
});

test('assert judges the final result once', async () => {
  expect(await run('assert')).toMatchObject({
    ledger: ['x'],
    steps: [{ error: { code: 'assertion', message: 'Saw 1.' } }],
  });
});

test("a sleep may outlast the run's timeout, and can be cancelled", async () => {
  const runId = await start(api, 'nap');
  const { wake_at, ts } = await eventLike(api, runId, { event: 'step_waiting', reason: 'sleep' });
  expect(Date.parse(wake_at) - Date.parse(ts)).toBe(7 * 86_400_000);
  await api.cancel(runId);
  expect((await finish(runId)).state).toBe('cancelled');
});

test('a question that expires is an error, and never a yes', async () => {
  const ended = await run('unanswered');
  expect([ended.state, statesOf(ended), ended.ledger]).toEqual([
    'failed',
    { soft: 'failed:timeout', hard: 'failed:timeout' },
    [],
  ]);
});
