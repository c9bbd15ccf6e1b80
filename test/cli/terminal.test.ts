import { existsSync } from 'node:fs';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { openTerminal } from '../support/terminal.js';
import { approval, playbook, prompt, runIdIn, shell, untilFile, useProjects } from './fixtures.js';

const project = useProjects();

test('a partial line is redrawn in place, colours pass, and other escapes do nothing', async (context) => {
  const run = String.raw`printf '\033[31mred\033[0m\033[2J\033]0;taken\007\n'
    printf 'at 10%%'; ${untilFile('go')}; printf '\rat 100%%\n'`;
  const here = await project({
    'demo.yaml': playbook([shell('work', run)], { report: '# Summary\x1b]0;taken\x07\n\nAll **well**' }),
  });
  const terminal = await openTerminal(context, ['run', 'demo.yaml'], here);
  await terminal.waitFor(/│ at 10%\n.*\[1\/1\] work running \d/);
  await writeFile(join(here.cwd, 'go'), '');
  expect(await terminal.exitCode()).toBe(0);
  expect(await terminal.text()).toMatch(
    /work \(shell on local\)\n {2}│ red\n {2}│ at 100%\n {2}✓ completed in /,
  );
  expect(await terminal.text()).toContain('Summary\n\nAll well\n');
  expect(await terminal.text()).toMatch(/^Demo/);
  expect((await terminal.textWithColours()).replaceAll('\x1b[49m', '')).toContain('\x1b[31mred');
  expect(await terminal.title()).not.toBe('taken');
});

test('NO_COLOR leaves no colour in output or questions', async (context) => {
  const { cwd, env } = await project({
    'demo.yaml': playbook([shell('work', String.raw`printf '\033[31mred\n'`), prompt('word')]),
  });
  const terminal = await openTerminal(context, ['run', 'demo.yaml'], { cwd, env: { ...env, NO_COLOR: '1' } });
  await terminal.answer('Which word?', 'x');
  expect(await terminal.exitCode()).toBe(0);
  expect(await terminal.textWithColours()).not.toMatch(/\[(3|9)\dm/);
});

test('each input and question gets the control that suits its schema', async (context) => {
  const properties = { name: { type: 'string' }, port: { type: 'integer' } };
  const steps = [
    prompt('word', { default: 'plain' }),
    prompt('count', { schema: { type: 'integer', maximum: 9 } }),
    prompt('flag', { schema: { type: 'boolean' } }),
    prompt('size', { schema: { enum: [1, 2, 3] }, default: 2 }),
    prompt('service', { schema: { type: 'object', properties, required: ['name'] } }),
    prompt('ports', { schema: { type: 'array', items: { type: 'integer' } } }),
    prompt('zones', { schema: { type: 'array', items: { type: 'enum', values: ['north', 'south'] } } }),
    approval('gate'),
  ];
  const here = await project({
    'playbook.config.yaml': 'hosts: { one: { address: one.invalid }, two: { address: two.invalid } }\n',
    'demo.yaml': playbook(steps, {
      inputs: [{ name: 'host', schema: { type: 'host' }, description: 'Where' }],
      outputs: steps.map(({ id }) => ({ name: id, value: `{{ outputs.${id} }}` })),
    }),
  });
  const terminal = await openTerminal(context, ['run', 'demo.yaml'], here);
  const choose = async (question: string, ...keys: string[]) => {
    await terminal.read(question);
    await terminal.press(...keys, 'Enter');
  };
  await choose('host: Where', 'Down');
  await choose('Which word? (Enter for plain)');
  await terminal.answer('Which count? (a whole number up to 9)', '12');
  await terminal.waitFor(/└ .*9/);
  await choose('Which count?', 'C-u', '7');
  await terminal.answer('Which flag?', 'y');
  await choose('Which size?', 'Down');
  await terminal.answer('◆  name', 'web');
  await choose('◆  port');
  await terminal.answer('Item 1', '80');
  await choose('Item 2');
  await choose('south', 'Down', 'Space');
  await choose('● decide later', 'Down');
  await terminal.answer('Comment', 'looks right');
  expect(await terminal.exitCode()).toBe(0);
  expect(await here.show(runIdIn(await terminal.text()))).toMatchObject({
    inputs: { host: 'two' },
    outputs: {
      word: 'plain',
      count: 7,
      flag: true,
      size: 3,
      service: { name: 'web' },
      ports: [80],
      zones: ['south'],
      gate: { decision: 'approve', comments: ['looks right'] },
    },
  });
});

test('an Enter typed ahead answers nothing, and Enter alone does not approve', async (context) => {
  const here = await project({
    'demo.yaml': playbook([
      shell('wait', untilFile('go')),
      prompt('word', { default: 'unread' }),
      approval('gate'),
    ]),
  });
  const terminal = await openTerminal(context, ['run', 'demo.yaml'], here);
  await terminal.answer('wait running', 'ahead');
  // The next frame of the footer erases the echo, so that is nothing to wait for. tmux has written the keys by the
  // time that it answers another command.
  await terminal.text();
  await writeFile(join(here.cwd, 'go'), '');
  await terminal.answer('Which word?', 'read');
  await terminal.answer('● decide later', '');
  expect(await terminal.exitCode()).toBe(3);
  expect(await terminal.text()).toMatch(/completed in \S+: read\n[^]*playbook answer \S+ gate VALUE/);
});

test('Escape does nothing at a question, and Ctrl-D leaves it open', async (context) => {
  const here = await project({ 'demo.yaml': playbook([prompt('word')]) });
  const terminal = await openTerminal(context, ['run', 'demo.yaml'], here);
  await terminal.read('Which word?');
  await terminal.press('Escape', 'Escape', 'Escape', 'x', 'y');
  await terminal.waitFor('y█');
  await terminal.press('C-d');
  expect(await terminal.exitCode()).toBe(3);
  expect(await here.show(runIdIn(await terminal.text()))).toMatchObject({ state: 'awaiting_input' });
});

test('a terminal that is stopped with Ctrl-S holds up no step', async (context) => {
  const here = await project({
    'demo.yaml': playbook([shell('loud', `${untilFile('go')}; seq 20000`), shell('mark', 'touch ended')]),
  });
  const terminal = await openTerminal(context, ['run', 'demo.yaml'], here);
  await terminal.waitFor('loud running');
  await terminal.press('C-s');
  await writeFile(join(here.cwd, 'go'), '');
  await expect.poll(() => existsSync(join(here.cwd, 'ended'))).toBe(true);
  await terminal.press('C-q');
  expect(await terminal.exitCode()).toBe(0);
  expect(await terminal.text()).toContain('│ 19999\n  │ 20000\n');
});

test('attach asks no closed question, and one that is answered elsewhere or expires goes away', async (context) => {
  const here = await project({
    'demo.yaml': playbook([prompt('first'), prompt('second'), prompt('third', { timeout: '1s' })]),
  });
  const runId = runIdIn((await here.cli('run', 'demo.yaml', '--answer', 'first=1')).stdout);
  const terminal = await openTerminal(context, ['attach', runId], here);
  expect(await terminal.waitFor('◆  Which second?')).toContain('? Which first?\n');
  await here.cli('answer', runId, 'second', 'elsewhere');
  expect(await terminal.exitCode()).toBe(1);
  expect(await terminal.text()).toMatch(/: elsewhere\n[^]*failed \(timeout\)/);
  expect(await terminal.text()).not.toContain('◆');
});

test.for([
  ['a step', shell('long', 'sleep 300'), 'long running'],
  ['a question', prompt('word'), 'Which word?'],
] as const)('Ctrl-C at %s cancels the run and exits 130', async ([, step, sign], context) => {
  const here = await project({ 'demo.yaml': playbook([step]) });
  const terminal = await openTerminal(context, ['run', 'demo.yaml'], here);
  await terminal.waitFor(sign);
  await terminal.press('C-c');
  expect(await terminal.exitCode()).toBe(130);
  expect(await terminal.text()).toMatch(/Cancelling the run[^]*Run cancelled/);
});

test('a second Ctrl-C leaves without waiting for a step that ignores TERM', async (context) => {
  const here = await project({
    'demo.yaml': playbook([shell('deaf', "trap '' TERM; echo begun; sleep 300")]),
  });
  const terminal = await openTerminal(context, ['run', 'demo.yaml'], here);
  await terminal.waitFor('│ begun');
  const pressed = () => terminal.press('C-c').then(terminal.text);
  await expect.poll(pressed, { interval: 300 }).toContain('Left without waiting');
  expect(await terminal.exitCode()).toBe(130);
  expect(await terminal.text()).not.toContain('Run cancelled');
});

test('Ctrl-C in attach only leaves when another process works the run', async (context) => {
  const here = await project({ 'demo.yaml': playbook([shell('wait', `echo begun; ${untilFile('go')}`)]) });
  const run = here.start('run', 'demo.yaml');
  await run.waitFor('begun');
  const terminal = await openTerminal(context, ['attach', runIdIn(run.output())], here);
  await terminal.waitFor('│ begun');
  await terminal.press('C-c');
  expect(await terminal.exitCode()).toBe(130);
  await writeFile(join(here.cwd, 'go'), '');
  expect(await run.exitCode()).toBe(0);
});

test('after a crash, attach asks what to do with the step', async (context) => {
  const here = await project({
    'playbook.config.yaml': 'runtime: { lease: 2s }\n',
    'demo.yaml': playbook([
      shell('long', 'echo x >> marks; echo begun; sleep 300'),
      shell('after', 'echo on'),
    ]),
  });
  const run = here.start('run', 'demo.yaml');
  await run.waitFor('begun');
  run.child.kill('SIGKILL');
  const terminal = await openTerminal(context, ['attach', runIdIn(run.output())], here);
  await terminal.read('● decide later');
  await terminal.press('Down', 'Down', 'Enter');
  expect(await terminal.exitCode()).toBe(0);
  expect(await terminal.text()).toMatch(/\[2\/2\] after.*\n {2}│ on\n/);
  expect(await readFile(join(here.cwd, 'marks'), 'utf8')).toBe('x\n');
});
