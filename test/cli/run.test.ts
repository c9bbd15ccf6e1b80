import { existsSync } from 'node:fs';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { CLI, runCli, runProgram } from '../support/cli.js';
import { eventsIn, playbook, prompt, runIdIn, shell, untilFile, useProjects } from './fixtures.js';

const project = useProjects();

test('a completed run prints plain text with its progress, outputs and report, and exits 0', async () => {
  const { cli } = await project({
    'demo.yaml': playbook(
      [
        shell('first', String.raw`printf 'a\n\n\033[31mred\033[0m\033]0;title\007\nb'`),
        shell('never', 'echo no', { when: 'false' }),
        shell('last', 'echo {{ inputs.port + 1 }}'),
      ],
      {
        inputs: [{ name: 'port', schema: { type: 'integer' } }],
        outputs: [{ name: 'next', value: '{{ outputs.last.stdout }}' }],
        report: '# Done\n\nPort **{{ inputs.port }}**',
      },
    ),
  });
  const { code, stdout, stderr } = await cli('run', 'demo.yaml', '--input', 'port=8080');
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  expect(stdout).toContain('[1/3] first (shell on local)\na\n\nred\nb\n  ✓ completed in ');
  expect(stdout).toContain('[2/3] never\n  - skipped\n');
  expect(stdout).toContain('# Done\n\nPort **8080**\n\nOutputs\n  next: 8081\n');
  expect(stdout).toMatch(/Run completed in \S+ \(2 steps completed, 1 skipped\)\n$/);
});

test('a failed run exits 1, and --json prints one event per line', async () => {
  const { cli } = await project({ 'demo.yaml': playbook([shell('bad', 'echo oops >&2; exit 7')]) });
  const { code, stdout } = await cli('run', 'demo.yaml', '--json');
  expect(code).toBe(1);
  expect(eventsIn(stdout)).toMatchObject([
    { event: 'run_started', playbook: 'service_runbook:demo', v: 1 },
    { event: 'step_started', step_id: 'bad' },
    { event: 'stderr', line: 'oops' },
    { event: 'step_completed', state: 'failed:exit_code', exit_code: 7 },
    { event: 'run_completed', state: 'failed' },
  ]);
});

test.for([
  [['--input', 'port=many'], 'port'],
  [['--input', 'port'], 'NAME=VALUE'],
  [['--input', 'port=1', '--input', 'port=2'], 'twice'],
  [['--answer', 'mark=x'], 'The steps that ask are: colour, size.'],
  [['--no-input', '--answer', 'size=1'], '--answer colour=VALUE (or --defaults)'],
  [['--no-input', '--defaults'], '--answer size=VALUE'],
  [['--detach', '--input', 'port=many'], 'port'],
  [['--frobnicate'], 'unknown option'],
] as const)('%j is refused with exit 2 before any step runs', async ([flags, message]) => {
  const { cli, cwd } = await project({
    'demo.yaml': playbook(
      [shell('mark', 'touch ran'), prompt('colour', { default: 'red' }), prompt('size')],
      {
        inputs: [{ name: 'port', schema: { type: 'integer' }, default: 1 }],
      },
    ),
  });
  const { code, stdout, stderr } = await cli('run', 'demo.yaml', ...flags);
  expect({ code, stdout }).toEqual({ code: 2, stdout: '' });
  expect(stderr).toContain(message);
  expect(existsSync(join(cwd, 'ran'))).toBe(false);
});

test('a repeat with the same idempotency key shows the first run and runs nothing', async () => {
  const { cli, cwd } = await project({ 'playbooks/demo.yaml': playbook([shell('mark', 'echo x >> marks')]) });
  const first = await cli('run', 'service-runbooks:demo', '--idempotency-key', 'k');
  const second = await cli('run', 'service_runbook:demo', '--idempotency-key', 'k');
  expect([first.code, second.code]).toEqual([0, 0]);
  expect(second.stdout).toBe(first.stdout);
  expect(await readFile(join(cwd, 'marks'), 'utf8')).toBe('x\n');
});

test('--detach returns while the run works, and a detached process finishes it', async () => {
  const { cli, cwd } = await project({
    'demo.yaml': playbook([
      shell('wait', untilFile('go')),
      prompt('word'),
      shell('say', 'echo {{ outputs.word }}'),
    ]),
  });
  const { code, stdout } = await cli('run', 'demo.yaml', '--detach', '--answer', 'word=finished');
  expect({ code, stdout }).toEqual({ code: 0, stdout: `${runIdIn(stdout)}\n` });
  await writeFile(join(cwd, 'go'), '');
  const logs = await cli('logs', '-f', stdout.trim());
  expect(logs.stdout).toMatch(/^finished\n[^]*Run completed/m);
});

test('a reader that goes away, as head does, does not disturb the run', async () => {
  const { cwd, env } = await project({
    'demo.yaml': playbook([shell('loud', 'seq 50000'), shell('mark', 'touch ended')]),
  });
  const script = 'set -o pipefail; "$@" run demo.yaml | head -n 1';
  const result = await runProgram('bash', ['-c', script, 'bash', process.execPath, CLI], { cwd, env });
  expect(result).toEqual({ code: 0, stdout: 'Demo (service_runbook:demo)\n', stderr: '' });
  expect(existsSync(join(cwd, 'ended'))).toBe(true);
});

test('a reader that stalls holds up no step, and still gets every line', async () => {
  const { start, cwd } = await project({
    'demo.yaml': playbook([shell('loud', 'seq 100000'), shell('mark', 'touch ended')]),
  });
  const run = start('run', 'demo.yaml');
  run.child.stdout.pause();
  await expect.poll(() => existsSync(join(cwd, 'ended'))).toBe(true);
  run.child.stdout.resume();
  expect(await run.exitCode()).toBe(0);
  const numbers = run.output().match(/^\d+$/gm)!;
  expect(numbers.length).toBe(100_000);
  expect(numbers.every((line, at) => Number(line) === at + 1)).toBe(true);
});

test('SIGINT cancels the run and exits 130', async () => {
  const { start, show } = await project({ 'demo.yaml': playbook([shell('long', 'echo begun; sleep 300')]) });
  const run = start('run', 'demo.yaml');
  await run.waitFor('begun');
  run.child.kill('SIGINT');
  expect(await run.exitCode()).toBe(130);
  expect(await show(runIdIn(run.output()))).toMatchObject({ state: 'cancelled' });
});

test.for([
  ['SIGTERM', 143],
  ['SIGHUP', 129],
] as const)('%s lets the step end, and attach goes on from the next', async ([signal, code]) => {
  const { start, cli, cwd } = await project({
    'demo.yaml': playbook([
      shell('one', `echo begun; ${untilFile('go')}; echo one >> marks`),
      shell('two', 'echo two >> marks'),
    ]),
  });
  const run = start('run', 'demo.yaml');
  await run.waitFor('begun');
  run.child.kill(signal);
  await run.waitFor('playbook attach');
  await writeFile(join(cwd, 'go'), '');
  expect(await run.exitCode()).toBe(code);
  expect(await readFile(join(cwd, 'marks'), 'utf8')).toBe('one\n');
  expect((await cli('attach', runIdIn(run.output()))).code).toBe(0);
  expect(await readFile(join(cwd, 'marks'), 'utf8')).toBe('one\ntwo\n');
});

test('attach takes a run over when the command that worked it leaves', async () => {
  const { start, cwd } = await project({
    'demo.yaml': playbook([shell('one', `echo begun; ${untilFile('go')}`), shell('two', 'echo second')]),
  });
  const run = start('run', 'demo.yaml');
  await run.waitFor('begun');
  const attached = start('attach', runIdIn(run.output()));
  await attached.waitFor('begun');
  run.child.kill('SIGTERM');
  await run.waitFor('playbook attach');
  await writeFile(join(cwd, 'go'), '');
  expect(await attached.exitCode()).toBe(0);
  expect(attached.output()).toContain('\nsecond\n');
});

test('the host health check measures this machine and gives a verdict', async () => {
  const { env } = await project({});
  const cwd = fileURLToPath(new URL('../..', import.meta.url));
  const { code, stdout, stderr } = await runCli(['run', 'service_runbook:host-health', '--defaults'], {
    cwd,
    env,
  });
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  expect(stdout).toMatch(/\| Disk \| \d+% used, [\d.]+ of [\d.]+ GiB free \| 90% \|/);
  expect(stdout).toMatch(/\| Memory \| \d+% used, [\d.]+ of [\d.]+ GiB free \|/);
  expect(stdout).toMatch(/\| Load \| \d+% of \d+ cores/);
  expect(stdout).toMatch(/Verdict: \*\*(healthy|needs attention)\*\*/);
});
