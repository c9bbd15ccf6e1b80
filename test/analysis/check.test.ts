import { describe, expect, test } from 'vitest';
import { checkPlaybook } from '../../src/analysis/check/check.js';
import { hosts, valid } from '../spec/samples.js';
import { approval, group, playbookText, prompt, set, shell } from '../support/runs.js';

const inputs = [
  { name: 'flag', schema: { type: 'boolean' } },
  { name: 'env', schema: { type: 'enum', values: ['dev', 'prod'] } },
  { name: 'n', schema: { type: 'integer' } },
  { name: 'list', schema: { type: 'array' } },
];
const parsed = (runtime) => valid(playbookText('x', { inputs, ...runtime }));
const check = (runtime, budget?) => checkPlaybook(parsed(runtime), hosts, budget);
const errorsOf = (runtime) => check(runtime).findings.filter(({ severity }) => severity === 'error');
const make = (more = {}) => shell('a', 'true', more);
const use = (more = {}) => shell('b', 'echo {{ outputs.a.stdout }}', more);

describe('a sound playbook passes', () => {
  test.each(
    Object.entries({
      'in a straight line': { steps: [make(), use()] },
      'behind has()': { steps: [make({ when: 'inputs.flag' }), use({ when: 'has(outputs.a)' })] },
      'with has() on either side': {
        steps: [make({ when: 'inputs.flag' }), set('b', "{{ outputs.a.stdout == '' && has(outputs.a) }}")],
      },
      'behind a test of state': {
        steps: [make({ on_error: 'continue' }), use({ when: "steps.a.state == 'completed'" })],
      },
      'under the same condition': {
        steps: [make({ when: "inputs.env == 'prod'" }), set('c', 1), use({ when: '"dev" != inputs.env' })],
      },
      'under a stricter one': {
        steps: [make({ when: 'inputs.n > 3' }), use({ when: 'inputs.n >= 5 && inputs.flag' })],
      },
      'under the same condition on a result': {
        steps: [
          shell('c', 'true'),
          make({ when: "outputs.c.stdout.contains('x')" }),
          use({ when: 'outputs.c.stdout.contains("x")' }),
        ],
      },
      'through a value that was set': {
        steps: [set('go', '{{ inputs.flag }}'), make({ when: 'outputs.go' }), use({ when: 'inputs.flag' })],
      },
      'after a tolerated exit code': { steps: [make({ on_error: 'continue' }), use()] },
      'with a default': {
        steps: [prompt('a', { timeout: '1m', on_error: { default_to: 'x' } }), set('b', '{{ outputs.a }}')],
      },
      'in a report that tests the outcome': {
        steps: [make()],
        report: "{{ run.outcome == 'completed' ? outputs.a.stdout : 'no' }}",
      },
      'in each item of a loop': {
        steps: [
          group('g', [make({ when: 'item > 1' }), use({ when: 'item > 1' })], {
            for_each: '{{ inputs.list }}',
          }),
        ],
      },
      'after polling and an approval': {
        steps: [approval('ok'), make({ until: "result.stdout == 'up'" }), use({ destructive: true })],
      },
    }),
  )('%s', (_name, runtime) => {
    expect([errorsOf(runtime), check(runtime).verdict]).toEqual([[], 'passed']);
  });
});

describe('a read of what was never produced is shown with its path', () => {
  test.each([
    [
      { steps: [shell('c', 'true', { on_error: 'continue' }), make({ when: 'inputs.flag' }), use()] },
      'step "b"',
      ['c succeeds', 'a is skipped'],
    ],
    [
      { steps: [make({ when: 'inputs.n > 5' }), use({ when: 'inputs.n > 3' })] },
      'step "b"',
      ['a is skipped'],
    ],
    [
      { steps: [make({ target: 'host:db', on_error: 'continue' }), use()] },
      'step "b"',
      ['a fails (connection)'],
    ],
    [{ steps: [shell('c', 'true'), make()], finally: [use()] }, 'step "b"', ['c fails (exit_code)']],
    [
      { steps: [approval('ok'), make()], report: '{{ outputs.a.stdout }}' },
      '`outputs` or `report`',
      ['ok is rejected'],
    ],
    [
      { steps: [prompt('a')], outputs: [{ name: 'o', value: '{{ outputs.a }}' }] },
      '`outputs` or `report`',
      ['a is under way when the run is cancelled'],
    ],
    [
      { steps: [group('g', [make({ when: 'inputs.flag' })]), set('b', '{{ outputs.g.a.stdout }}')] },
      'step "b"',
      ['g/a is skipped'],
    ],
  ])('%#', (runtime, subject, path) => {
    expect(errorsOf(runtime)).toMatchObject([
      { kind: 'missing_output', message: expect.stringContaining(subject), path },
    ]);
  });
});

test.each([
  ["inputs.env == 'test'"],
  ['inputs.n > 5 && inputs.n < 3'],
  ["steps.a.state == 'failed:exit_code'"],
])('a step under %s can never run', (when) => {
  expect(errorsOf({ steps: [make(), group('g', [set('c', 1)], { when })] })).toMatchObject([
    { kind: 'unreachable', message: expect.stringContaining('step "g"') },
  ]);
});

test('a destructive step with no approval is found, should one ever get past the parser', () => {
  const playbook = parsed({ steps: [approval('ok', { when: 'inputs.flag' }), make()] });
  playbook.runtime.steps[1].destructive = true;
  expect(checkPlaybook(playbook, hosts).findings).toMatchObject([
    { kind: 'unapproved', path: ['ok is skipped'], assuming: ['inputs.flag is false'] },
  ]);
});

test("a fault that needs the operator's skip is only a warning", () => {
  expect(check({ steps: [make(), use()] })).toMatchObject({
    verdict: 'passed',
    findings: [{ severity: 'warning', skipped: 'a', path: ['a is interrupted and skipped'] }],
  });
});

describe('100 conditional steps', () => {
  const range = Array.from({ length: 50 }, (_, at) => at);
  const many = {
    inputs: range.map((at) => ({ name: `f${at}`, schema: { type: 'boolean' } })),
    steps: [
      ...range.map((at) => shell(`make${at}`, 'true', { when: `inputs.f${at}` })),
      ...range.map((at) =>
        shell(`use${at}`, `echo {{ outputs.make${at}.stdout }}`, { when: `inputs.f${at}` }),
      ),
    ],
  };

  test(
    'take moves in proportion to their number, where the paths are 2^50 and more',
    { timeout: 180_000 },
    () => {
      const { verdict, moves } = check(many);
      expect([verdict, moves < 100 * 100]).toEqual(['passed', true]);
    },
  );

  test('past the budget are not proven, and never passed', () => {
    expect(check(many, 100)).toMatchObject({ verdict: 'not proven', findings: [] });
  });
});
