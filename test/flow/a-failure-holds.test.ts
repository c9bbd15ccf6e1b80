import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { createStepTypes } from '../../src/executors/registry.js';
import { defineExecutor } from '../../src/protocol/define-step-type.js';
import { StepError } from '../../src/protocol/errors.js';
import { approval, call, eventLike, group, note, shell, start, statesOf } from '../support/runs.js';
import { runInMemory, work } from './in-memory.js';
import { runtimeWith, stepOf } from './project.js';

const ask = { on_error: 'ask' };
const noting = (id, more = {}) => work(id, { note: id, ...more });
const failing = (id, more = {}) => noting(id, { exit: 1, ...more });
const askedIn = (run) => run.awaiting.map(({ step_id, reason }) => `${step_id} ${reason}`);

describe('on_error: ask', () => {
  const held = (more = {}) =>
    runInMemory({
      steps: [
        noting('a', { undo: { note: 'undo a' } }),
        noting('b', { failsBefore: 3, ...ask, ...more }),
        work('c', { note: '{{ has(outputs.b) ? outputs.b.stdout : steps.b.state }}' }),
      ],
      finally: [noting('tidy')],
    });

  test('holds before any undo or finally, once its retries are spent', () => {
    const run = held({ retry: { attempts: 2 } });
    expect([run.state, run.ledger]).toEqual(['awaiting_input', ['a', 'b', 'b']]);
    expect(run.awaiting).toMatchObject([
      { reason: 'failure', error: { code: 'exit_code' }, schema: { values: ['retry', 'skip', 'abort'] } },
    ]);
    expect(run.answer('b', 'retry')).toMatchObject({
      state: 'completed',
      ledger: ['a', 'b', 'b', 'b', '3', 'tidy'],
    });
  });

  test('a retry is one attempt', () => {
    expect(askedIn(held().answer('b', 'retry'))).toEqual(['b failure']);
  });

  test("a skipped step has no result, not even its failed attempt's", () => {
    const run = held().answer('b', 'skip');
    expect([run.state, run.ledger]).toEqual(['completed', ['a', 'b', 'skipped', 'tidy']]);
    expect(stepOf(run, 'b')).toMatchObject({ outputs: {}, error: { code: 'exit_code' } });
  });

  test('abort fails the run with the first error, after its clean-up', () => {
    expect(held().answer('b', 'abort')).toMatchObject({
      state: 'failed',
      error: { code: 'exit_code', message: expect.stringMatching(/^Step b failed/) },
      ledger: ['a', 'b', 'undo a', 'tidy'],
    });
  });

  test('until gets its whole time again', () => {
    const poll = { until: "result.stdout == '5'", every: '1m', timeout: '150s' };
    const run = runInMemory({ steps: [noting('a', { ...poll, ...ask })] });
    expect([run.ledger.length, run.awaiting[0].error.code]).toEqual([3, 'timeout']);
    expect(run.wait(3_600_000).answer('a', 'retry').state).toBe('completed');
  });

  test('no timeout passes while it holds, and each goes on from where it stood', () => {
    const inner = [noting('a', { failsBefore: 2 }), work('b', { hangs: true })];
    const run = runInMemory({ timeout: '2h', steps: [group('g', inner, { timeout: '1h', ...ask })] });
    const later = run.wait(24 * 3_600_000);
    expect(askedIn(later)).toEqual(['g/a failure']);
    const timedOut = later.answer('g/a', 'retry');
    expect(timedOut.awaiting).toMatchObject([{ step_id: 'g', error: { code: 'timeout' } }]);
    expect(timedOut.events.at(-1).at).toBe(25 * 3_600_000);
  });
});

describe('a failure is asked about once, at the innermost step', () => {
  const nested = (outer, inner = {}, step = {}) => ({
    steps: [group('o', [group('i', [failing('a', step)], { finally: [noting('tidy')], ...inner })], outer)],
  });

  test.each([
    ['ask on a group', nested(ask), false, ['o/i/a failure'], ['a']],
    ['a guided run', nested({}), true, ['o/i/a failure'], ['a']],
    ['guided, in a group that tolerates', nested({ on_error: 'continue' }), true, ['o/i/a failure'], ['a']],
    [
      'after the retries around it',
      nested({ retry: { attempts: 2 }, ...ask }),
      false,
      ['o/i/a failure'],
      ['a', 'tidy', 'a'],
    ],
    ['its own on_error: fail', nested(ask, {}, { on_error: 'fail' }), false, ['o/i failure'], ['a', 'tidy']],
    ['its own on_error: continue', nested({}, {}, { on_error: 'continue' }), true, [], ['a', 'tidy']],
    ['a nearer group that tolerates', nested(ask, { on_error: 'continue' }), false, [], ['a', 'tidy']],
    ['no ask', nested({}), false, [], ['a', 'tidy']],
  ])('%s', (_, runtime, isGuided, asked, ledger) => {
    const run = runInMemory(runtime, {}, { isGuided });
    expect([askedIn(run), run.ledger]).toEqual([asked, ledger]);
    if (asked.length > 0) expect(run.answer(run.awaiting[0].step_id, 'abort').state).toBe('failed');
  });

  test('in a loop only that item waits', () => {
    const each = work('each', {
      for_each: [0, 1, 0, 0],
      concurrency: 2,
      exit: '{{ item }}',
      note: '{{ index }}',
      ...ask,
    });
    const run = runInMemory({ steps: [each] });
    expect([askedIn(run), run.ledger]).toEqual([['each[1] failure'], ['0', '1', '2', '3']]);
    expect(run.answer('each[1]', 'skip').state).toBe('completed');
  });

  test('after an abort no other item goes on, however long the clean-up takes', () => {
    const steps = [work('a', { exit: '{{ item }}' }), approval('wait'), work('b', { note: 'b{{ index }}' })];
    const cleanUp = [approval('slow', { when: 'index == 0' })];
    const run = runInMemory({
      steps: [group('g', steps, { for_each: [1, 0, 0], concurrency: 2, finally: cleanUp, ...ask })],
    });
    expect(askedIn(run)).toEqual(['g[0]/a failure', 'g[1]/wait approval']);
    const aborted = run.answer('g[0]/a', 'abort');
    expect(askedIn(aborted)).toEqual(['g[0]/slow approval']);
    expect(aborted.answer('g[0]/slow', 'approve')).toMatchObject({
      state: 'failed',
      error: { message: expect.stringMatching(/^Step g\[0\]\/a failed/) },
      ledger: [],
    });
  });
});

describe('an approval cannot be got round', () => {
  test('a rejection never holds', () => {
    const run = runInMemory({ steps: [group('g', [approval('ok')], ask)] }, {}, { isGuided: true });
    expect(run.answer('g/ok', 'reject')).toMatchObject({ state: 'failed', error: { code: 'rejected' } });
  });

  test.each([
    ['an approval', approval('ok', { timeout: '1h', ...ask }), 'ok'],
    ['a group that holds one', group('g', [approval('ok')], { timeout: '1h', ...ask }), 'g'],
  ])('%s that times out cannot be skipped', (_, gate, path) => {
    const run = runInMemory({ steps: [gate, work('drop', { destructive: true })] }).wait(3_600_000);
    expect(run.awaiting).toMatchObject([
      { step_id: path, reason: 'failure', schema: { values: ['retry', 'abort'] } },
    ]);
  });
});

describe('who may repeat destructive work', () => {
  const [dba, ops] = ['dba', 'ops'].map((id) => approval(id, { approvers: [id] }));
  const destructive = { destructive: true };
  const lost = { loses: true };
  const timed = { timeout: '1h', ...ask };

  test.each([
    ['an interrupted step', work('a', { ...lost, ...destructive }), 'a recovery', ['dba']],
    ['a step that is not destructive', work('a', lost), 'a recovery', undefined],
    ['an interrupted part of it', group('g', [work('a', lost)], destructive), 'g/a recovery', ['dba']],
    ['a failed part of it', group('g', [failing('a', ask)], destructive), 'g/a failure', ['dba']],
    [
      'a part that only reads',
      group('g', [failing('a', { read_only: true, ...ask })], destructive),
      'g/a failure',
      undefined,
    ],
    [
      'the undo of a part',
      group('g', [work('a', { undo: lost }), failing('b')], destructive),
      'g/a/undo recovery',
      undefined,
    ],
    [
      'a destructive undo',
      group('g', [work('a', { undo: { ...lost, ...destructive } }), failing('b')]),
      'g/a/undo recovery',
      ['dba'],
    ],
    [
      'a group, by the approval that its retry would not ask again',
      group('g', [work('a', destructive), ops, work('b', destructive)], timed),
      'g failure',
      ['dba'],
    ],
  ])('%s', (_, step, asked, approvers) => {
    const run = runInMemory({ steps: [dba, step] })
      .answer('dba', 'approve')
      .wait(3_600_000);
    expect([askedIn(run), run.awaiting[0].retry_approval?.approvers]).toEqual([[asked], approvers]);
  });

  test('after a restore, any step from which the run would go on to it unasked', () => {
    const steps = [work('before'), dba, work('between'), work('drop', destructive), work('after')];
    let run = runInMemory({ steps }, {}, { restoredAt: 1 });
    const rules = {};
    while (run.awaiting.length > 0) {
      const [{ step_id, reason, retry_approval }] = run.awaiting;
      if (reason === 'recovery') rules[step_id] = retry_approval?.approvers ?? 'anyone';
      run = run.answer(step_id, reason === 'recovery' ? 'skip' : 'approve');
    }
    expect(rules).toEqual({ before: 'anyone', between: ['dba'], drop: ['dba'], after: 'anyone' });
  });
});

const broken = (id, more = {}) => shell(id, `${note(id)}; seq 30; test -e "mended-{{ run.id }}"`, more);
const lossy = defineExecutor({
  type: 'lossy',
  description: 'Loses its link in each attempt.',
  keys: z.object({}),
  targets: ['local'],
  execute: () => Promise.reject(new StepError('interrupted', 'The link dropped.')),
});
const PLAYBOOKS = {
  'gated-loss': {
    steps: [
      approval('dba', { approvers: ['dba'], allow_self: false }),
      { id: 'drop', type: 'lossy', target: 'local', destructive: true },
    ],
  },
  locked: { lock: 'held', steps: [broken('a', ask)] },
  parent: { steps: [call('child', { timeout: '1h' })] },
  asks: { steps: [call('child', ask)] },
  child: { steps: [shell('first', note('first')), broken('a')] },
  gated: {
    steps: [
      approval('dba', { approvers: ['dba'], allow_self: false }),
      approval('anyone'),
      broken('drop', { destructive: true, ...ask }),
    ],
  },
  'gated-call': {
    steps: [approval('dba', { approvers: ['dba'] }), call('child', { destructive: true, ...ask })],
  },
  manual: {
    steps: [{ id: 'dns', type: 'manual', instructions: 'Flip **it**.' }, broken('a')],
    outputs: [{ name: 'dns', value: '{{ outputs.dns }}' }],
  },
};
const { api, core, dir, finish } = await runtimeWith(PLAYBOOKS, { stepTypes: createStepTypes([lossy]) });
const mend = (runId) => writeFile(join(dir, `mended-${runId}`), '');
const asking = (runId, fields, after = 0) =>
  eventLike(api, runId, { event: 'awaiting_input', ...fields }, after);
const agent = core.as({ name: 'bot', role: 'agent' });

test('a held run shows the last lines, keeps its lock, and takes no answer from an agent', async () => {
  const runId = await start(api, 'locked');
  const { last_lines, error } = await asking(runId, { reason: 'failure' });
  expect([last_lines.length, last_lines.at(-1), error.code]).toEqual([20, '30', 'exit_code']);
  const second = await start(api, 'locked');
  await eventLike(api, second, { event: 'awaiting_lock', blocked_by: runId });
  await api.cancel(second);
  expect(await api.getRun(runId)).toMatchObject({
    state: 'awaiting_input',
    steps: [{ state: 'failed:exit_code' }],
  });
  await expect(agent.answer(runId, { step_id: 'a', value: 'skip' })).rejects.toMatchObject({
    code: 'forbidden',
  });

  await mend(runId);
  await api.answer(runId, { step_id: 'a', value: 'retry', comment: 'Mended.' });
  const run = await finish(runId);
  expect([run.state, run.ledger]).toEqual(['completed', ['a', 'a']]);
  expect(run.steps[0].answers).toMatchObject([
    { reason: 'failure', actor: 'operator', value: 'retry', comment: 'Mended.' },
  ]);
});

test.each([
  ['parent', true],
  ['asks', false],
])('the sub-run of %s holds at its own step, and its abort is not asked about again', async (id, guided) => {
  const { run_id } = await api.startRun({ playbook: `service_runbook:${id}`, guided });
  const { step_id } = await asking(run_id, { reason: 'failure' });
  expect(step_id).toMatch(/^[\da-f-]{36}\/a$/);
  await api.answer(run_id, { step_id, value: 'abort' });
  expect(await finish(run_id)).toMatchObject({ state: 'failed', guided, awaiting: [] });
});

test('only someone who could have approved a destructive step may retry it', async () => {
  const starter = core.as({ name: 'starter', role: 'operator', groups: ['dba'] });
  const dba = core.as({ name: 'second', role: 'operator', groups: ['dba'] });
  const runId = await start(starter, 'gated');
  for (const step_id of ['dba', 'anyone']) {
    await asking(runId, { step_id });
    await dba.answer(runId, { step_id, value: 'approve' });
  }
  const { retry_approval } = await asking(runId, { reason: 'failure' });
  expect(retry_approval).toEqual({ approvers: ['dba'], allow_self: false });
  const retry = { step_id: 'drop', value: 'retry' };
  for (const other of [api, starter, core.as({ name: 'root', role: 'admin' })])
    await expect(other.answer(runId, retry)).rejects.toMatchObject({ code: 'forbidden' });
  await mend(runId);
  await dba.answer(runId, retry);
  expect((await finish(runId)).state).toBe('completed');
});

test('or resume it after an interruption, as the console is told', async () => {
  const starter = { name: 'starter', role: 'operator', groups: ['dba'] } as const;
  const dba = core.as({ name: 'second', role: 'operator', groups: ['dba'] });
  const runId = await start(core.as(starter), 'gated-loss');
  await asking(runId, { step_id: 'dba' });
  await dba.answer(runId, { step_id: 'dba', value: 'approve' });
  const { id, prompt_id, retry_approval } = await asking(runId, { reason: 'recovery' });
  expect(retry_approval).toEqual({ approvers: ['dba'], allow_self: false });
  const resume = { step_id: 'drop', value: 'resume' };
  for (const other of [starter, { name: 'root', role: 'admin' } as const]) {
    const { code, message } = await core
      .as(other)
      .answer(runId, resume)
      .catch((error) => error);
    expect([code, message]).toEqual(['forbidden', expect.stringContaining('may resume the step')]);
    const { questions } = await core.forConsole(other).runAccess(runId);
    expect(questions[prompt_id]).toMatchObject({ any: undefined, choices: { resume: message } });
  }
  await dba.answer(runId, resume);
  await asking(runId, { reason: 'recovery' }, id);
  await api.answer(runId, { step_id: 'drop', value: 'skip' });
  expect(await finish(runId)).toMatchObject({ state: 'completed', steps: [{}, { attempt: 2 }] });
});

test('or retry a step of a destructive sub-run', async () => {
  const dba = core.as({ name: 'second', role: 'operator', groups: ['dba'] });
  const runId = await start(api, 'gated-call');
  await asking(runId, { step_id: 'dba' });
  await dba.answer(runId, { step_id: 'dba', value: 'approve' });
  const { step_id, retry_approval } = await asking(runId, { reason: 'failure' });
  expect(retry_approval).toEqual({ approvers: ['dba'], allow_self: true });
  await expect(api.answer(runId, { step_id, value: 'retry' })).rejects.toMatchObject({ code: 'forbidden' });
  await api.answer(runId, { step_id, value: 'skip' });
  expect((await finish(runId)).state).toBe('completed');
});

test('a manual step is for a person, gives who and their note, and is kept by a rerun', async () => {
  const runId = await start(api, 'manual');
  expect(await asking(runId, { reason: 'manual' })).toMatchObject({ question: 'Flip **it**.' });
  await expect(agent.answer(runId, { step_id: 'dns', value: 'done' })).rejects.toMatchObject({
    code: 'forbidden',
  });
  await api.answer(runId, { step_id: 'dns', value: 'done', comment: 'TTL 60' });
  expect((await finish(runId)).outputs).toEqual({ dns: { by: 'operator', note: 'TTL 60' } });
  const rerun = await finish((await api.rerun(runId)).run_id);
  expect([statesOf(rerun), rerun.outputs.dns.note]).toEqual([
    { dns: 'completed', a: 'failed:exit_code' },
    'TTL 60',
  ]);
});

test('a rerun of a guided run is guided', async () => {
  const { run_id } = await api.startRun({ playbook: 'service_runbook:child', guided: true });
  await asking(run_id, { reason: 'failure' });
  await api.answer(run_id, { step_id: 'a', value: 'abort' });
  await finish(run_id);
  const { run_id: again } = await api.rerun(run_id);
  await asking(again, { reason: 'failure' });
  await api.answer(again, { step_id: 'a', value: 'skip' });
  expect(await finish(again)).toMatchObject({ state: 'completed', guided: true, ledger: ['a'] });
});
