import { existsSync } from 'node:fs';
import { relative } from 'node:path';
import { expect, test } from 'vitest';
import { findPlaybookFiles } from '../../src/spec/playbook-file.js';
import { runCli } from '../support/cli.js';
import { ROOT } from './shipped.js';

const files = (await findPlaybookFiles(`${ROOT}playbooks`)).map((file) => relative(ROOT, file));

test('every shipped playbook has a test file, which the catalogue does not take for a playbook', () => {
  expect(files).toContain('playbooks/http-latency/http-latency.yaml');
  expect(files.filter((file) => file.includes('.test.'))).toEqual([]);
  expect(files.filter((file) => !existsSync(ROOT + file.replace(/\.\w+$/, '.test.yaml')))).toEqual([]);
});

test('their cases pass, and reach every step', async () => {
  const { code, stdout, stderr } = await runCli(['test', 'playbooks'], { cwd: ROOT });
  expect(stdout).not.toMatch(/✗|No case reached/);
  expect([code, stderr, stdout.match(/^playbooks\/.*/gm)?.length]).toEqual([0, '', files.length]);
});

test(
  'each of them passes check, and warns only that an operator can break its rules',
  { timeout: 900_000 },
  async () => {
    const env = { NODE_OPTIONS: '--max-semi-space-size=64' };
    const { code, stdout } = await runCli(['check', 'playbooks', '--json'], { cwd: ROOT, env });
    const results = JSON.parse(stdout).playbooks.map(({ file, verdict, findings }) => [
      file,
      verdict,
      findings.flatMap(({ kind, message }) => (kind === 'broken_rule' ? [] : message)),
    ]);
    expect([results, code]).toEqual([files.map((file) => [file, 'passed', []]), 0]);
  },
);
