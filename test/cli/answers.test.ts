import { expect, test } from 'vitest';
import { approval, eventsIn, playbook, prompt, runIdIn, shell, useProjects } from './fixtures.js';

const project = useProjects();

const size = prompt('size', { schema: { type: 'integer', maximum: 9 } });

test('with no terminal a question exits 3, and each answer moves the run on', async () => {
  const { cli } = await project({
    'demo.yaml': playbook([
      shell('before', 'echo earlier'),
      size,
      prompt('colour', { default: 'red' }),
      shell('say', 'echo {{ outputs.size + 1 }} {{ outputs.colour }}'),
    ]),
  });
  const run = await cli('run', 'demo.yaml');
  const runId = runIdIn(run.stdout);
  expect(run.code).toBe(3);
  expect(run.stdout).toContain(`Which size?\n\n  playbook answer ${runId} size VALUE\n`);

  expect(await cli('answer', runId, 'size', '10')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('9'),
  });
  expect(await cli('answer', runId, 'colour', 'x')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('The run waits at: size.'),
  });

  const first = await cli('answer', runId.slice(0, 8), 'size', '4');
  expect(first.code).toBe(3);
  expect(first.stdout).toContain(`playbook answer ${runId} colour VALUE`);
  expect(first.stdout).not.toContain('earlier');

  const second = await cli('answer', runId.slice(-8), 'colour');
  expect(second).toMatchObject({ code: 0, stdout: expect.stringContaining('\n5 red\n') });
});

test('--answer and --defaults together satisfy --no-input', async () => {
  const { cli } = await project({
    'demo.yaml': playbook([
      prompt('first', { default: 'a' }),
      prompt('second', { default: 'b' }),
      approval('gate'),
      shell('say', 'echo {{ outputs.first }} {{ outputs.second }}'),
    ]),
  });
  const flags = ['--no-input', '--defaults', '--answer', 'second=x=y', '--answer', 'gate=approve'];
  expect(await cli('run', 'demo.yaml', ...flags)).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('\na x=y\n'),
  });
});

test('--no-input does not start on answers that would be refused, or not be enough', async () => {
  const steps = [
    shell('say', 'echo started'),
    size,
    approval('two', { min_approvals: 2 }),
    approval('other', { allow_self: false }),
    approval('ops', { approvers: ['ops'] }),
    approval('each', { for_each: [1, 2] }),
    prompt('where', { schema: { type: 'host' } }),
  ];
  const { cli } = await project({
    'demo.yaml': playbook(steps),
    'playbook.config.yaml': 'hosts: { a-host: { address: example.com } }',
  });
  const flags = [
    'size=big',
    'two=approve',
    'other=approve',
    'ops=approve',
    'each=approve',
    'each[1]=typo',
    'where=nowhere',
  ].flatMap((each) => ['--answer', each]);
  expect(await cli('run', 'demo.yaml', '--no-input', ...flags)).toEqual({
    code: 2,
    stdout: '',
    stderr: expect.stringMatching(
      /size: .*integer.*\n.*two: .*2 people.*\n.*other: .*allow_self.*\n.*ops: .*members of ops.*\n.*each\[1\]: .*\n.*where: .*host/,
    ),
  });
});

test('an unfit --answer says why and leaves the run open, to be listed, shown and cancelled', async () => {
  const { cli } = await project({ 'demo.yaml': playbook([size]) });
  const run = await cli('run', 'demo.yaml', '--answer', 'size=big', '--json');
  const { event, run_id: runId } = eventsIn(run.stdout).at(-1);
  expect({ code: run.code, event }).toEqual({ code: 3, event: 'awaiting_input' });
  expect(run.stderr).toMatch(/The answer to size was refused: [^]*playbook answer/);

  expect((await cli('runs', '--status', 'awaiting_input')).stdout).toContain(runId);
  expect((await cli('show', runId)).stdout).toMatch(/size +prompt +local +awaiting_input[^]*playbook answer/);
  expect(await cli('logs', runId)).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/Which size\?\n$/),
  });
  expect(await cli('cancel', runId)).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('Run cancelled'),
  });
  expect((await cli('cancel', runId)).code).toBe(2);
});

test('under allow_self: false the initiator is refused, by --answer and by answer', async () => {
  const { cli, show } = await project({ 'demo.yaml': playbook([approval('gate', { allow_self: false })]) });
  const run = await cli('run', 'demo.yaml', '--answer', 'gate=approve');
  const runId = runIdIn(run.stdout);
  expect(run).toMatchObject({ code: 3, stderr: expect.stringContaining('allow_self') });
  expect(await cli('answer', runId, 'gate', 'approve')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('allow_self'),
  });
  expect(await show(runId)).toMatchObject({ state: 'awaiting_input', awaiting: [{ step_id: 'gate' }] });
});

test('an approval that needs a second person exits 3 after the first', async () => {
  const { cli } = await project({ 'demo.yaml': playbook([approval('gate', { min_approvals: 2 })]) });
  const run = await cli('run', 'demo.yaml');
  expect(await cli('answer', runIdIn(run.stdout), 'gate', 'approve')).toMatchObject({
    code: 3,
    stdout: expect.stringContaining('Step gate is waiting'),
  });
});

test('a run that cannot be found is refused with exit 2', async () => {
  const { cli } = await project({});
  expect(await cli('show', 'zzzz')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('playbook runs'),
  });
  expect((await cli('logs', '00000000-0000-4000-8000-000000000000')).code).toBe(2);
});
