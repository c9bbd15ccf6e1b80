import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { cp, readdir, readFile, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join, relative } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { runProgram, spawnServer } from '../support/cli.js';
import { createProject } from '../support/project.js';
import { copyProductionPackages, ROOT } from './packages.js';

const SHIPPED =
  /^(dist\/.*\.(js|d\.ts)|dist\/bin\/LICENSES\.md|(dist\/console|web\/runner|migrations|schemas|ops|docs|playbooks|pipelines)\/.*|package\.json|(README|CHANGELOG)\.md)$/;

/** With the developer's own npm settings, since a build from git takes its tools from the cache that `npm ci` filled. */
async function npm(cwd: string, ...args: string[]) {
  const settings = Object.entries(process.env).filter(([name]) =>
    /^npm_config_(cache|registry)$/i.test(name),
  );
  const env = { ...Object.fromEntries(settings), HOME: homedir(), npm_config_offline: 'true' };
  const done = await runProgram('npm', [...args, '--no-audit', '--no-update-notifier'], { cwd, env });
  expect(done.code, done.stderr).toBe(0);
}

async function gitUrlOfThisTree() {
  const folder = await createProject({});
  const git = (cwd: string, ...args: string[]) => execFileSync('git', args, { cwd, encoding: 'utf8' });
  const files = git(ROOT, 'ls-files', '-z', '--cached', '--others', '--exclude-standard').split('\0');
  for (const file of files.filter((name) => name && existsSync(join(ROOT, name))))
    await cp(join(ROOT, file), join(folder, file));
  git(folder, 'init', '-q');
  git(folder, 'add', '.');
  git(folder, '-c', 'user.name=test', '-c', 'user.email=test@example.com', 'commit', '-qm', 'All');
  return `git+file://${folder}`;
}

// npm builds the clone, packs it and installs that tarball, so this covers a tarball too.
test('installed from a git URL, it runs and serves', { timeout: 900_000 }, async () => {
  // npm asks the registry for a dependency unless the project lists it, has it and has linked its commands.
  const { dependencies } = JSON.parse(await readFile(join(ROOT, 'package.json'), 'utf8'));
  const cwd = await createProject({ 'package.json': JSON.stringify({ type: 'module', dependencies }) });
  await copyProductionPackages(cwd);
  await npm(cwd, 'rebuild', '--ignore-scripts');
  await npm(cwd, 'install', await gitUrlOfThisTree());
  const installed = join(cwd, 'node_modules/playbook-runtime');
  const shipped = (await readdir(installed, { recursive: true, withFileTypes: true }))
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => relative(installed, join(parentPath, name)));
  expect(shipped.filter((path) => !SHIPPED.test(path))).toEqual([]);

  const cli = join(cwd, 'node_modules/.bin/playbook');
  expect(await runProgram(cli, ['init'], { cwd })).toMatchObject({ code: 0 });
  expect(await runProgram(cli, ['run', 'playbooks/hello.yaml'], { cwd })).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('Hello, world!'),
  });

  const server = await spawnServer({ cli, cwd });
  onTestFinished(() => server.kill());
  expect((await server.api.listRuns()).runs).toMatchObject([{ state: 'completed' }]);
  // The package's examples are no part of the project.
  expect(shipped).toContain('playbooks/host-health.yaml');
  expect((await server.api.listPlaybooks()).playbooks).toMatchObject([{ id: 'hello' }]);
  const [script] = /\/assets\/[^"]+\.js/.exec(await (await fetch(server.url)).text());
  expect((await fetch(server.url + script)).headers.get('content-type')).toMatch(/javascript/);

  await writeFile(
    join(cwd, 'imports.js'),
    `import { createRequire } from 'node:module';
     import { createRuntime } from 'playbook-runtime';
     import { createClient } from 'playbook-runtime/client';
     const schema = createRequire(import.meta.url)('playbook-runtime/schema.json');
     console.log(typeof createRuntime, typeof createClient, schema.type);`,
  );
  expect(await runProgram(process.execPath, ['imports.js'], { cwd })).toMatchObject({
    stdout: 'function function object\n',
    stderr: '',
  });
});
