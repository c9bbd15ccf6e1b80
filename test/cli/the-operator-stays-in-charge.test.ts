import { existsSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { openTerminal } from '../support/terminal.js';
import { eventsIn, playbook, prompt, runIdIn, shell, untilFile, useProjects } from './fixtures.js';

const project = useProjects();

const snap = shell('snap', 'echo snap-1', {
  name: 'Take a snapshot',
  description: 'It is kept for a day.',
  undo: { run: 'echo drop {{ result.stdout }}' },
});
const dns = {
  id: 'dns',
  type: 'manual',
  instructions: 'Point it at **db-2**.',
  undo: { instructions: 'Point it back.' },
};
const verify = shell('verify', 'echo lag too high; test -e mended');
const change = { 'demo.yaml': playbook([snap, dns, verify]) };

test('a guided run holds a failure, and a cancel then undoes it, asking for what is done by hand', async () => {
  const { cli } = await project(change);
  const run = await cli('run', 'demo.yaml', '--guided', '--no-input', '--answer', 'dns=done');
  const runId = runIdIn(run.stdout);
  expect(run.code).toBe(3);
  expect(run.stdout).toContain('[1/3] snap: Take a snapshot (shell on local)\n  It is kept for a day.\n');
  expect(run.stdout).toMatch(/Step verify failed: .*\n {2}Its last lines:\n {4}│ lag too high\n/);
  expect(run.stdout).toContain(
    `playbook answer ${runId} verify VALUE\n\nVALUE is one of retry, skip, abort.`,
  );

  const cancel = await cli('cancel', runId);
  expect(cancel.code).toBe(3);
  expect(cancel.stdout).toContain('Step dns/undo is waiting to be done by hand:\n  Point it back.');
  expect(cancel.stdout).not.toContain('Step verify');

  const last = await cli('answer', runId, 'dns/undo', 'done', '--comment', 'TTL is 60 s');
  expect(last.code).toBe(130);
  expect(last.stdout).toContain('snap/undo (shell on local)\ndrop snap-1\n');
  const account = 'Undone\n  dns\n  snap\n\nNot undone\n  verify: it did not complete';
  expect(last.stdout).toContain(account);
  expect(last.stdout).toContain('(2 steps completed, 1 failed)');

  const { stdout: shown } = await cli('show', runId);
  expect(shown).toMatch(/snap: Take a snapshot +shell +local +completed +[\d -]*\d\d:\d\d:\d\d /);
  expect(shown).toContain('snap/undo\n  run: echo drop snap-1\n');
  expect(shown).toMatch(/dns\/undo\n {2}[\d-]+ [\d:]+ \S+ answered done\n {4}> TTL is 60 s\n/);
  expect(shown).toContain(account);

  const { stdout: log } = await cli('logs', runId, '--timestamps');
  expect(log).toMatch(/^[\d-]{10} [\d:]{8} drop snap-1$/m);
  expect(
    log
      .trimEnd()
      .split('\n')
      .filter((line) => !/^[\d-]{10} [\d:]{8}/.test(line)),
  ).toEqual([]);

  const rerun = await cli('rerun', runId, '--force', '--step', '--json');
  expect(rerun.code).toBe(3);
  expect(eventsIn(rerun.stdout).at(-1)).toMatchObject({
    reason: 'paused',
    next_step: { command: { run: 'echo snap-1' } },
  });
});

test("a step's own question and the runtime's never get each other's answers", async () => {
  const action = prompt('action', { schema: { type: 'enum', values: ['continue', 'skip'] } });
  const { cli, show } = await project({ 'demo.yaml': playbook([action]) });
  const run = await cli('run', 'demo.yaml', '--step', '--answer', 'action=skip');
  const runId = runIdIn(run.stdout);
  expect(run.code).toBe(3);
  expect(run.stdout).toContain(`playbook answer ${runId} action VALUE --reason paused`);

  const unsure = { code: 2, stderr: expect.stringContaining('might be meant for') };
  expect(await cli('answer', runId, 'action', 'skip')).toMatchObject(unsure);
  expect((await cli('answer', runId, 'action', 'continue', '--reason', 'paused')).code).toBe(3);
  // A second person sends the same word, a moment too late.
  expect(await cli('answer', runId, 'action', 'continue')).toMatchObject(unsure);
  expect((await cli('answer', runId, 'action', 'continue', '--reason', 'paused')).code).toBe(2);
  expect((await show(runId)).awaiting).toMatchObject([{ reason: 'prompt' }]);
});

test('with no terminal, the other items of a loop are finished before the command leaves a held one', async () => {
  const each = shell('each', `test {{ item }} != 1; ${untilFile('go')}; touch done-{{ item }}`, {
    for_each: [1, 2, 3],
    concurrency: 2,
    on_error: 'ask',
  });
  const { start, cwd } = await project({ 'demo.yaml': playbook([each]) });
  const run = start('run', 'demo.yaml');
  await run.waitFor('Step each[0] waits for an answer');
  await writeFile(join(cwd, 'go'), '');
  expect(await run.exitCode()).toBe(3);
  expect([1, 2, 3].map((item) => existsSync(join(cwd, `done-${item}`)))).toEqual([false, true, true]);
  expect(run.output()).toContain("'each[0]' VALUE\n");
});

test('a detached run is guided, and once it is paused it asks before its next step', async () => {
  const steps = [shell('slow', `touch began; ${untilFile('go')}`), shell('next', 'echo next')];
  const { cli, cwd, show } = await project({ 'demo.yaml': playbook(steps) });
  const runId = (await cli('run', 'demo.yaml', '--detach', '--guided')).stdout.trim();
  await expect.poll(() => existsSync(join(cwd, 'began'))).toBe(true);
  expect(await cli('pause', runId)).toMatchObject({
    code: 0,
    stderr: expect.stringContaining('Pausing run'),
  });
  await writeFile(join(cwd, 'go'), '');

  const attached = await cli('attach', runId);
  expect(attached.code).toBe(3);
  expect(attached.stdout).toContain('! The run is pausing, as ');
  expect(attached.stdout).toContain('It would run as shell on local\n    run: echo next\n');
  expect((await cli('runs', '--limit', '1')).stdout).toContain('awaiting_input, paused (');
  expect(await show(runId)).toMatchObject({ guided: true, awaiting: [{ step_id: 'next' }] });
});

test('at a terminal a person steps, does a step by hand with a note, and retries a failure', async (context) => {
  const here = await project({ 'demo.yaml': playbook([{ ...dns, name: 'Flip DNS' }, verify]) });
  const terminal = await openTerminal(context, ['run', 'demo.yaml', '--step', '--guided'], here);
  await terminal.read(/dns: Flip DNS\n.*It would run as manual(?! on)[^]*paused before step dns/);
  await terminal.press('Down', 'Enter');
  await terminal.read(/Point it at db-2\.[^]*Is it done\?/);
  await terminal.press('Down', 'Enter');
  await terminal.answer('Note', 'TTL is 60 s');
  await terminal.read(/Its last lines:\n +│ lag too high[^]*retry[^]*skip[^]*abort/);
  await writeFile(join(here.cwd, 'mended'), '');
  await terminal.press('Down', 'Enter');
  expect(await terminal.exitCode()).toBe(0);
  expect((await here.show(runIdIn(await terminal.text()))).steps).toMatchObject([
    { outputs: { note: 'TTL is 60 s' }, answers: [{ value: 'continue' }, { value: 'done' }] },
    { attempt: 2, answers: [{ reason: 'failure', value: 'retry' }] },
  ]);
});

test('a held failure goes from the terminal when someone else cancels, so the clean-up can ask', async (context) => {
  const here = await project(change);
  const terminal = await openTerminal(
    context,
    ['run', 'demo.yaml', '--guided', '--answer', 'dns=done'],
    here,
  );
  const runId = runIdIn(await terminal.waitFor('Step verify failed'));
  expect(await here.cli('cancel', runId)).toMatchObject({
    code: 3,
    stdout: expect.stringContaining('dns/undo'),
  });
  await terminal.waitFor(/Point it back\.[^]*Is it done\?/);
  await terminal.press('C-d');
  expect(await terminal.exitCode()).toBe(3);
});

test('plan shows labels and undos, and test names the undos that no case ran', async () => {
  const { cli } = await project({
    'demo.yaml': playbook([snap]),
    'demo.test.yaml': 'cases:\n  - name: it works\n    expect: { state: completed }\n',
  });
  expect((await cli('plan', 'demo.yaml')).stdout).toContain(
    [
      'snap: Take a snapshot (shell on local)',
      '  It is kept for a day.',
      '  run: echo snap-1',
      '  If a later step fails, it is taken back by:',
      '    snap/undo (shell on local)',
      '      run: echo drop ⟨',
    ].join('\n'),
  );
  expect((await cli('test', 'demo.yaml')).stdout).toContain(
    '✓ it works\n  No case ran these undo steps: snap/undo\n',
  );
});
