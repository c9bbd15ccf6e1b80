import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { planPlaybook } from '../../src/analysis/plan.js';
import { placeAt } from '../../src/machines/outline.js';
import { recoveryQuestion } from '../../src/machines/operator-questions.js';
import { hosts, valid } from '../spec/samples.js';
import { runCli } from '../support/cli.js';
import { createProject } from '../support/project.js';
import { approval, group, playbookText, shell } from '../support/runs.js';

const deploy = playbookText('deploy', {
  inputs: [
    { name: 'version' },
    { name: 'token', sensitive: true },
    { name: 'wipe', schema: { type: 'boolean' }, default: false },
  ],
  steps: [
    approval('confirm', { question: 'Ship {{ inputs.version }}?' }),
    shell('install', 'touch ran; install {{ inputs.version }} {{ secrets.token }}'),
    shell('wipe', 'rm x', { when: 'inputs.wipe', destructive: true }),
    group(
      'roll',
      [
        shell('health', 'curl {{ item }} {{ outputs.install.stdout }}', {
          until: "result.stdout == 'ok'",
          every: '1m',
          timeout: '5m',
        }),
      ],
      { for_each: ['a', 'b'] },
    ),
    { id: 'soak', type: 'sleep', duration: '7d' },
    shell('announce', 'echo {{ outputs.wipe.stdout }}', { when: "outputs.install.stdout != ''" }),
  ],
  finally: [shell('roll-back', 'true', { when: "run.outcome == 'failed'" })],
});

const CASES = `# Kept as written.
cases:
  - name: rolls back when the health check fails
    inputs: { version: 3.10, token: t }
    answers: { confirm: approve }
    steps: { install: { result: { stdout: ok } }, health: { error: timeout } }
    expect: { state: failed, error: timeout, ran: [install, health, roll-back], not_ran: [announce] }
  - name: waits for a slow host <b>
    inputs: { version: 3.10, token: t }
    answers: { confirm: approve }
    steps: { health: [{ result: { exit_code: 7 } }, { result: { stdout: ok } }] }
    expect: { state: completed, steps: { 'roll[1]/health': completed, wipe: skipped } }
`;

async function project(cases = CASES) {
  const cwd = await createProject({ 'playbooks/deploy.yaml': deploy, 'playbooks/deploy.test.yaml': cases });
  // A database that cannot be reached shows that none is needed.
  const cli = (...args) => runCli(args, { cwd, env: { DATABASE_URL: 'postgres:///none?host=/none' } });
  return { cwd, cli, read: (file) => readFile(join(cwd, file), 'utf8') };
}

test('plan fills inputs in, expands loops, hides secrets, marks what is unknown, and runs nothing', async () => {
  const { cli, read } = await project();
  const args = ['plan', 'playbooks/deploy.yaml', '--input', 'version=3.10', '--input', 'token=hunter2'];
  const { code, stdout } = await cli(...args);
  expect([code, stdout.split('\n')]).toEqual([
    0,
    expect.arrayContaining([
      '  question: Ship 3.10?',
      '  run: touch ran; install 3.10 ⟨secrets.token⟩',
      'wipe is skipped destructive (shell on local, when inputs.wipe)',
      '      run: curl b ⟨outputs.install.stdout⟩',
      "roll-back may run (finally, shell on local, when run.outcome == 'failed')",
      '  run: echo ⟨missing: outputs.wipe⟩',
    ]),
  ]);
  expect(stdout).not.toContain('hunter2');
  expect((await cli(...args, '--mermaid')).stdout).toMatch(
    /^flowchart TD\n.*s1\{\{"confirm.*\n[^]*subgraph s\d+\["roll\[1\]"\]/,
  );
  await expect(read('ran')).rejects.toThrow('ENOENT');
});

test('test passes on a virtual clock, lists what no case reached, and writes JUnit', async () => {
  const { cli, read } = await project();
  expect(await cli('test', '--junit', 'reports/out.xml')).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/No case reached: wipe, announce\n\n2 cases: passed/),
  });
  expect(await read('reports/out.xml')).toMatch(
    /tests="2" failures="0"[^]*name="waits for a slow host &#60;b&#62;"/,
  );
});

test('a case that fails shows the differences and the path, and a misspelt step is refused', async () => {
  const { cli, cwd } = await project(CASES.replace('state: failed', 'state: completed'));
  const { code, stdout } = await cli('test', 'playbooks/deploy.test.yaml');
  expect([code, stdout]).toEqual([
    1,
    expect.stringMatching(
      /deploy\.test\.yaml:3\n +state: expected "completed", got "failed"[^]*roll\[0\]\/health failed:timeout/,
    ),
  ]);
  await writeFile(
    join(cwd, 'playbooks/deploy.test.yaml'),
    CASES.replace('not_ran: [announce]', 'not_ran: [anounce]'),
  );
  expect(await cli('test')).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/deploy\.test\.yaml:7:\d+: .*`anounce`.*\n.*announce/),
  });
});

test('cases that would not be run are refused', async () => {
  const { cli, cwd } = await project();
  await writeFile(join(cwd, 'playbooks/new.yaml'), playbookText('new', { steps: [shell('a', 'true')] }));
  await writeFile(join(cwd, 'playbooks/old.test.yaml'), CASES);
  expect([await cli('test'), await cli('test', 'playbooks/deploy.yaml', 'playbooks/new.yaml')]).toMatchObject(
    [
      {
        code: 2,
        stderr: expect.stringContaining(
          'playbooks/old.test.yaml tests playbooks/old.yaml, which is not there',
        ),
      },
      { code: 2, stderr: expect.stringContaining('playbooks/new.yaml has no tests') },
    ],
  );
});

test('plan says that a host is not in the inventory, unless its name is not known yet', () => {
  const steps = [shell('a', 'true', { target: 'host:{{ inputs.where }}' })];
  const playbook = valid(playbookText('x', { inputs: [{ name: 'where' }], steps }));
  const notes = [{}, { where: 'db' }, { where: 'nowhere' }].map(
    (inputs) => planPlaybook(playbook, inputs, hosts).steps[0].notes,
  );
  expect(notes).toEqual([[], [], [expect.stringMatching(/^would fail: .*nowhere/)]]);
});

test('check shows a fault, and saves its path once as a case that runs', async () => {
  const { cli, read } = await project();
  const { code, stdout } = await cli('check', '--write-tests');
  expect([code, stdout]).toEqual([
    1,
    expect.stringMatching(
      /step "announce" reads `outputs.wipe`.*\n {2}If inputs.wipe is false[^]*3\. wipe is skipped/,
    ),
  ]);
  await cli('check', '--write-tests');
  const written = await read('playbooks/deploy.test.yaml');
  expect(written).toMatch(/^# Kept as written[^]*error: expression/);
  // What a step does anyway needs no mock.
  expect(written).not.toContain('exit_code: 0');
  expect((await cli('test')).stdout).toContain('3 cases: passed');
});

test('saving a case leaves the values and line endings of the others as they were typed', async () => {
  const typed = [
    'cases:',
    '  - name: typed',
    '    inputs: { version: 007, token: 9007199254740993, wipe: true }',
    '    secrets:',
    '    answers: { confirm: approve }',
    '    expect: { state: failed }',
    '',
  ].join('\r\n');
  const { cli, read } = await project(typed);
  await cli('check', '--write-tests');
  expect((await read('playbooks/deploy.test.yaml')).slice(0, typed.length)).toBe(typed);
  expect((await cli('test')).stdout).toContain('2 cases: passed');
});

test('the recovery question names what would miss a skipped step', () => {
  const steps = [
    shell('a', 'true'),
    shell('b', 'echo {{ outputs.a.stdout }}'),
    shell('c', 'echo {{ outputs.a.stdout }}', { when: 'has(outputs.a)' }),
  ];
  const { runtime } = valid(playbookText('x', { steps, report: '{{ outputs.a.stdout }}' }));
  expect(recoveryQuestion({ procedure: runtime }, placeAt(runtime, '0')).question).toMatch(
    /will miss its output: b, the run's outputs or report\.$/,
  );
});
