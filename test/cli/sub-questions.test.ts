import { expect, test } from 'vitest';
import { openTerminal } from '../support/terminal.js';
import { playbook, prompt, shell, useProjects } from './fixtures.js';

const project = useProjects();

test("--no-input and --answer know the questions of a sub-playbook's sub-playbook", async () => {
  const calling = (id: string) => ({
    id: 'call',
    type: 'subplaybook',
    target: 'local',
    playbook: `service_runbook:${id}`,
  });
  const passingOn = { outputs: [{ name: 'said', value: '{{ outputs.call.said }}' }] };
  const said = { outputs: [{ name: 'said', value: '{{ outputs.size }} {{ outputs.colour }}' }] };
  const { cli } = await project({
    'demo.yaml': playbook([calling('middle'), shell('say', 'echo got {{ outputs.call.said }}')]),
    'middle.yaml': playbook([calling('inner')], passingOn, 'middle'),
    'inner.yaml': playbook([prompt('size'), prompt('colour', { default: 'red' })], said, 'inner'),
  });
  const flags = ['run', 'demo.yaml', '--no-input', '--defaults'];
  expect(await cli(...flags)).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/Add:\n {2}--answer size=VALUE\n$/),
  });
  expect(await cli(...flags, '--answer', 'size=big')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('got big red\n'),
  });
});

test('a sensitive input is not shown as it is typed', async (context) => {
  const here = await project({
    'demo.yaml': playbook([shell('check', 'test {{ secrets.pin }} = "hunter""2-pin"')], {
      inputs: [{ name: 'pin', sensitive: true }],
    }),
  });
  const env = { ...here.env, PLAYBOOK_VAULT_KEY: Buffer.alloc(32, 'test').toString('base64') };
  const terminal = await openTerminal(context, ['run', 'demo.yaml'], { cwd: here.cwd, env });
  await terminal.answer('pin', 'hunter2-pin');
  expect(await terminal.exitCode(), await terminal.text()).toBe(0);
  expect(await terminal.text()).not.toContain('hunter2');
});
