import { readFile } from 'node:fs/promises';
import { expect, test } from 'vitest';
import { runCli, spawnServer } from '../support/cli.js';
import { createProject } from '../support/project.js';
import { playbook, prompt, runIdIn, shell, useProjects } from './fixtures.js';

const project = useProjects();

const files = {
  'playbook.config.yaml':
    'runtime: { local_execution_enabled: true, local_execution_allowlist: [service_runbook:demo] }\n',
  'playbooks/demo.yaml': playbook(
    [prompt('word'), shell('say', 'echo {{ outputs.word }} {{ inputs.n + 1 }}')],
    {
      inputs: [{ name: 'n', schema: { type: 'integer' }, default: 0 }],
    },
  ),
};

test('with PLAYBOOK_URL, commands in an empty folder work through the server', async (context) => {
  const { cwd, env } = await project(files);
  const server = await spawnServer({ cwd, databaseUrl: env.DATABASE_URL });
  context.onTestFinished(() => server.kill());
  const remote = {
    cwd: await createProject({}),
    env: { PLAYBOOK_URL: server.url, PLAYBOOK_TOKEN: server.token },
  };
  const cli = (...args: string[]) => runCli(args, remote);

  expect((await cli('list')).stdout).toContain('service_runbook:demo');
  // It was given its admin token, so it prints no link that would sign a reader of its log in.
  expect(server.stdout()).toBe(`Serving at ${server.url}\n`);
  const run = await cli('run', 'service_runbook:demo', '--input', 'n=41');
  const runId = runIdIn(run.stdout);
  expect(run.code).toBe(3);
  expect(await cli('answer', runId.slice(0, 8), 'word', 'hello')).toMatchObject({ code: 0, stdout: '' });
  expect(await cli('attach', runId)).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('\nhello 42\n'),
  });

  const detached = (await cli('run', 'service_runbook:demo', '--detach')).stdout.trim();
  expect((await cli('cancel', detached)).code).toBe(0);
  expect((await cli('logs', '-f', detached)).stdout).toContain('Run cancelled');

  const stranger = await runCli(['runs'], { ...remote, env: { ...remote.env, PLAYBOOK_TOKEN: 'wrong' } });
  expect(stranger).toMatchObject({ code: 2, stderr: expect.stringContaining('PLAYBOOK_TOKEN') });
});

test("serve keeps its token out of its output, and a server's run waits for it once it has stopped", async (context) => {
  const { start, cli, cwd } = await project(files);
  const server = start('serve', '--port', '0');
  context.onTestFinished(() => void server.child.kill());
  await server.waitFor('Serving at');
  const [, url, file] = /Serving at (\S+) \(the admin token is in (.+)\)/.exec(server.output())!;
  const token = (await readFile(file!, 'utf8')).trim();
  const run = await runCli(['run', 'service_runbook:demo'], {
    cwd,
    env: { PLAYBOOK_URL: url, PLAYBOOK_TOKEN: token },
  });
  expect(run.code).toBe(3);

  server.child.kill('SIGTERM');
  expect(await server.exitCode()).toBe(0);
  expect(server.output()).not.toContain(token);
  expect(await cli('answer', runIdIn(run.stdout), 'word', 'later')).toMatchObject({
    code: 0,
    stderr: expect.stringContaining('once `playbook serve` runs'),
  });
});
