import { describe, expect, it } from 'vitest';
import { stringify } from 'yaml';
import { approval, group, playbookText } from '../support/runs.js';
import { faultsOf } from './samples.js';

const set = (id, more = {}) => ({ id, type: 'set', value: 1, ...more });
const drop = (more = {}) => set('drop', { destructive: true, ...more });
const inputs = [{ name: 'a', schema: { type: 'boolean' } }];
const faults = (steps, more = {}) => faultsOf(playbookText('x', { inputs, steps, ...more }));
const named = (rows) =>
  rows.map(([steps, ...rest]) => [
    stringify(steps, { collectionStyle: 'flow', lineWidth: 0 }),
    steps,
    ...rest,
  ]);

describe('control flow', () => {
  it.each([
    ['every without until', [set('a', { every: '1s' })], '`until`'],
    ['fail_when without until', [set('a', { fail_when: 'true' })], '`until`'],
    ['concurrency without for_each', [set('a', { concurrency: 2 })], '`for_each`'],
    ['item outside a loop', [set('a', { value: '{{ item }}' })], 'item'],
    ['result outside a condition', [set('a', { value: '{{ result }}' })], 'result'],
    ['until with retry', [set('a', { until: 'true', retry: { attempts: 2 } })], '`retry`'],
    ['a sleep with no unit', [{ id: 'a', type: 'sleep', duration: 5 }], 'is not a duration'],
    ['an empty group', [group('g', [])], '`steps`'],
    [
      'a parallel sibling',
      [group('g', [set('a'), set('b', { value: '{{ outputs.a }}' })], { parallel: true })],
      'a',
    ],
    [
      "a group's step from outside",
      [group('g', [set('a')]), set('b', { value: '{{ outputs.a }}' })],
      'outputs.a',
    ],
    ['group.outcome outside finally', [group('g', [set('a', { value: '{{ group.outcome }}' })])], 'group'],
    ['until on a destructive step', [approval('ok'), drop({ until: 'true' })], 'destructive'],
    [
      'more than 100 steps at once',
      [
        group('g', [set('a', { for_each: '{{ [1] }}', concurrency: 50 })], {
          for_each: '{{ [1] }}',
          concurrency: 3,
        }),
      ],
      '100',
    ],
  ])('refuses %s', (_name, steps, fault) => {
    expect(faults(steps)).toEqual([expect.stringContaining(fault)]);
  });

  it('lets nested steps see the names around them', () => {
    const inner = set('b', {
      for_each: [1],
      value: '{{ web }}{{ item + index + outputs.a + outputs.first }}',
    });
    const steps = [set('first'), group('g', [set('a'), inner], { for_each: '{{ groups.web }}', as: 'web' })];
    expect(faults([...steps, set('last', { value: '{{ outputs.g[0].a }}' })])).toEqual([]);
  });
});

describe('a destructive step', () => {
  it.each(
    named([
      [[approval('ok'), drop()]],
      [[approval('ok', { when: 'inputs.a' }), drop({ when: 'inputs.a && true' })]],
      [[approval('ok'), group('g', [drop()], { for_each: [1] })]],
      [[group('g', [approval('ok')]), drop()]],
      [[group('g', [approval('ok')], { finally: [drop({ when: "steps.ok.state == 'completed'" })] })]],
      [[approval('ok'), group('g', [set('a')], { finally: [drop()] })]],
    ]),
  )('is gated in %s', (_text, steps) => {
    expect(faults(steps)).toEqual([]);
  });

  it.each(
    named([
      [[drop()]],
      [[drop(), approval('ok')]],
      [[approval('ok', { on_error: 'continue' }), drop()]],
      [[approval('ok', { on_error: { default_to: {} } }), drop()]],
      [[approval('ok', { when: 'inputs.a' }), drop()]],
      [[approval('ok', { when: 'inputs.a' }), drop({ when: 'inputs.a || true' })]],
      [[approval('ok', { for_each: '{{ groups.web }}' }), drop()]],
      [[group('g', [approval('ok'), drop()], { parallel: true })]],
      [[group('g', [approval('ok')], { on_error: 'continue' }), drop()]],
      [[group('g', [approval('ok')], { finally: [drop()] })]],
    ]),
  )('is refused in %s', (_text, steps) => {
    expect(faults(steps)).toEqual([expect.stringContaining('could run without an approval')]);
  });

  it("is not gated by an approval that reads another group's outcome", () => {
    const when = "group.outcome == 'failed'";
    const cleanUp = (steps, more = {}) => [group('g', [set('a')], { finally: [group('undo', steps, more)] })];
    const inner = (more) => group('inner', [set('b')], { finally: [drop(more)] });
    expect(faults(cleanUp([approval('ok', { when }), inner({ when })]))).toEqual([
      expect.stringContaining('could run without an approval'),
    ]);
    expect(faults(cleanUp([approval('ok'), inner({})], { when }))).toEqual([]);
  });

  it("is refused in the run's finally, which follows a rejection too", () => {
    expect(faults([approval('ok')], { finally: [drop()] })).toHaveLength(1);
  });
});
