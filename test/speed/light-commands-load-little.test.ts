import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { runProgram, SHIPPED_CLI } from '../support/cli.js';
import { createProject } from '../support/project.js';

const HEAVY =
  /node_modules\/(pg|kysely|graphile-worker|ssh2|koa|pino|@anthropic-ai|@modelcontextprotocol|@opentelemetry)\/|dist\/persistence\//;

const FILES = {
  'playbook.config.yaml': 'hosts:\n  web: { address: web.example.com }\n',
  'playbooks/ask.yaml': `
kind: service_runbook
id: ask
title: Ask
runtime:
  steps:
    - { id: look, type: ssh, target: 'host:web', run: uptime }
    - { id: judge, type: claude, target: local, model: any, prompt: 'Is this well?', expects: text, on_error: fail }
`,
};

/** V8's coverage report names every script that the process ran. */
async function scriptsLoadedBy(args: string[]) {
  const cwd = await createProject(FILES);
  const dir = join(cwd, 'coverage');
  const { code, stdout, stderr } = await runProgram(process.execPath, [SHIPPED_CLI, ...args], {
    cwd,
    env: { NODE_V8_COVERAGE: dir },
  });
  expect(code, stdout + stderr).toBe(0);
  const [report] = await readdir(dir);
  return JSON.parse(await readFile(join(dir, report), 'utf8')).result.map(({ url }) => url);
}

test.each(['--help', 'validate', 'list'])(
  'playbook %s loads no database, ssh or SDK code',
  async (command) => {
    const scripts = await scriptsLoadedBy([command]);
    expect(scripts).toContainEqual(expect.stringContaining('node_modules/commander/'));
    expect(scripts.filter((url) => HEAVY.test(url))).toEqual([]);
  },
);
