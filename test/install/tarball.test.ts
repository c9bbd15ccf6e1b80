import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { runProgram } from '../support/cli.js';
import { createProject } from '../support/project.js';
import { copyProductionPackages, ROOT } from './packages.js';

const HELLO = `
kind: service_runbook
id: hello
title: Hello
allow_local: true
runtime:
  steps:
    - { id: greet, type: shell, target: local, run: echo "six times seven is $((6 * 7))" }
`;

test('a packed tarball, installed in another folder, runs a playbook', { timeout: 180_000 }, async () => {
  const cwd = await createProject({ 'hello.yaml': HELLO });
  const npm = (...args: string[]) =>
    runProgram('npm', [...args, '--offline', '--no-audit', '--no-update-notifier'], { cwd });

  const packed = await npm('pack', ROOT, '--json');
  expect(packed.code, packed.stderr).toBe(0);
  const [{ filename, files }] = JSON.parse(packed.stdout);
  const shipped =
    /^(dist\/.*\.(js|d\.ts)|(dist\/console|web\/runner|migrations|schemas|ops)\/.*|package\.json|README\.md|LICENSE)$/;
  expect(files.filter(({ path }) => !shipped.test(path))).toEqual([]);
  expect(files.find(({ path }) => path === 'dist/cli/main.js').mode & 0o111).toBe(0o111);

  // npm asks the registry for a dependency unless the project lists it, has it and has linked its commands.
  const { dependencies } = JSON.parse(await readFile(join(ROOT, 'package.json'), 'utf8'));
  await writeFile(join(cwd, 'package.json'), JSON.stringify({ type: 'module', dependencies }));
  await copyProductionPackages(cwd);
  await npm('rebuild', '--ignore-scripts');
  const installed = await npm('install', `./${filename}`);
  expect(installed.code, installed.stderr).toBe(0);

  const run = await runProgram(join(cwd, 'node_modules/.bin/playbook'), ['run', 'hello.yaml'], { cwd });
  expect(run).toMatchObject({ code: 0, stdout: expect.stringContaining('six times seven is 42') });

  await writeFile(
    join(cwd, 'imports.js'),
    `import 'playbook-runtime';
     import * as client from 'playbook-runtime/client';
     console.log(Object.keys(client).join());`,
  );
  expect(await runProgram(process.execPath, ['imports.js'], { cwd })).toMatchObject({
    stdout: 'ApiError,createClient\n',
    stderr: '',
  });
  const schema = join(cwd, 'node_modules/playbook-runtime/schemas/playbook-runtime.schema.json');
  expect(JSON.parse(await readFile(schema, 'utf8'))).toHaveProperty('$schema');
});
