import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { runCli } from '../support/cli.js';
import { ROOT } from './shipped.js';

const files = readdirSync(`${ROOT}playbooks`, { recursive: true, encoding: 'utf8' }).filter((file) =>
  /(?<!\.test)\.yaml$/.test(file),
);

test('the shipped project validates with no warning', async () => {
  expect(await runCli(['validate'], { cwd: ROOT })).toEqual({
    code: 0,
    stdout: expect.stringMatching(/^\d+ files: valid\n$/),
    stderr: '',
  });
});

test.for(files)('%s has a guide and a report, and the manual names it and its inputs', (file) => {
  const { kind, id, guide, runtime } = parse(readFileSync(`${ROOT}playbooks/${file}`, 'utf8'));
  expect(guide).toMatch(/\w/);
  expect(runtime.report).toMatch(/^# /);
  const sections = readFileSync(`${ROOT}docs/playbooks.md`, 'utf8').split(/^#+ /m);
  const section = sections.find((text) => text.startsWith(`\`${kind}:${id}\``));
  expect(section).toBeDefined();
  for (const { name } of runtime.inputs) expect(section).toContain(`\`${name}\``);
});
