import { expect, test } from 'vitest';
import { runCase } from '../../src/analysis/judge-case.js';
import { readTestFile } from '../../src/analysis/test-file.js';
import { formatDiagnostic } from '../../src/spec/diagnostics.js';
import { hosts, valid } from '../spec/samples.js';
import { group, playbookText, prompt, shell } from '../support/runs.js';

const playbook = valid(
  playbookText('x', {
    steps: [
      prompt('version', { default: '1' }),
      prompt('ratio', { schema: { type: 'number' }, default: 1 }),
      shell('a', 'true'),
      group('roll', [shell('health', 'true')], { for_each: [1, 2], when: "outputs.a.stdout != ''" }),
    ],
    report: '{{ outputs.version }} {{ outputs.ratio }} {{ has(outputs.a) ? outputs.a.stdout : 0 }}.',
  }),
);
const read = (keys) => readTestFile('x.test.yaml', `cases:\n  - { name: c, ${keys} }\n`, playbook.runtime);

function differencesOf(keys) {
  const { cases, diagnostics } = read(keys);
  expect(diagnostics).toEqual([]);
  return runCase(playbook, cases[0], hosts).differences;
}

test.each([
  ['steps: { a: { result: ok } }', /the result of step "a" must be/],
  ['steps: { a: { result: { stdot: ok } } }', /unknown key `stdot`.*\n.*stdout/],
  ['steps: { a: { result: { exit_code: one } } }', /`exit_code` must be/],
  ['steps: { a: { recover: skip } }', /`recover` has no effect/],
  ['steps: { roll: { error: timeout } }', /`roll` is a group/],
  ['steps: { version: { result: x } }', /a question has no `result`.*\n.*`answers`/],
  ["steps: { 'health[1]': { error: timeout } }", /`health\[1\]` would match no step/],
])('%s would have no effect, and is refused with its place', (keys, message) => {
  const [only, ...others] = read(`${keys}, expect: { state: failed }`).diagnostics.map(formatDiagnostic);
  expect([only, others]).toEqual([expect.stringMatching(message), []]);
  expect(only).toMatch(/^x\.test\.yaml:2:\d+: /);
});

test('a case must expect something', () => {
  expect(read('expect: {}').diagnostics).toMatchObject([{ message: expect.stringContaining('is empty') }]);
});

test('an answer and an output that look like numbers keep their text', () => {
  const keys = 'answers: { version: 3.10, ratio: 0.50 }, steps: { a: { result: { stdout: 0644 } } }';
  expect(differencesOf(`${keys}, expect: { report: ['3.10 0.5 0644.'] }`)).toEqual([]);
});

test('a loop has run only if one of its items has', () => {
  expect(differencesOf('expect: { not_ran: [roll] }')).toEqual([]);
  expect(differencesOf('steps: { a: { result: { stdout: x } } }, expect: { ran: [roll] }')).toEqual([]);
});

test('a step that is resumed for ever fails its case', () => {
  const keys = 'steps: { a: { error: interrupted, recover: resume } }, expect: { state: completed }';
  expect(differencesOf(keys)).toEqual([expect.stringContaining('resumed for ever')]);
});

test.each([
  [shell('a', 'true', { expect_exit: 3 }), '{ exit_code: 3 }', '{ exit_code: 0 }'],
  [
    { id: 'a', type: 'http', target: 'local', url: 'http://localhost', expect_status: '2xx' },
    '{ status: 204 }',
    '{ status: 404 }',
  ],
  [
    { id: 'a', type: 'http', target: 'local', url: 'http://localhost', expect_status: ['3xx', 404] },
    '{ status: 302 }',
    '{ status: 200 }',
  ],
])('a mock is judged as a real result is, under %j', (step, good, bad) => {
  const one = valid(playbookText('x', { steps: [step] }));
  const text = `cases:
  - { name: good, steps: { a: { result: ${good} } }, expect: { state: completed } }
  - { name: bad, steps: { a: { result: ${bad} } }, expect: { state: failed } }`;
  const { cases } = readTestFile('x.test.yaml', text, one.runtime);
  expect(cases.map((each) => runCase(one, each, hosts).differences)).toEqual([[], []]);
});
