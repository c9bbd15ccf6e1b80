import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { afterAll, beforeAll, vi } from 'vitest';
import { stringify } from 'yaml';
import { CLI, cleanEnv, NODE_FLAGS, runCli } from '../support/cli.js';
import { createDatabase } from '../support/database.js';
import { createProject } from '../support/project.js';

export const shell = (id: string, run: string, more = {}) => ({
  id,
  type: 'shell',
  target: 'local',
  run,
  ...more,
});

export const prompt = (id: string, more = {}) => ({
  id,
  type: 'prompt',
  target: 'local',
  question: `Which ${id}?`,
  ...more,
});

export const approval = (id: string, more = {}) => ({
  id,
  type: 'approval',
  target: 'local',
  question: 'Go on?',
  ...more,
});

/** Holds a step until the test creates the file. */
export const untilFile = (name: string) => `until [ -e ${name} ]; do sleep 0.05; done`;

export function playbook(steps: object[], runtime = {}, id = 'demo') {
  return stringify({
    kind: 'service_runbook',
    id,
    title: 'Demo',
    allow_local: true,
    runtime: { ...runtime, steps },
  });
}

export const runIdIn = (text: string) => /[0-9a-f]{8}-[0-9a-f-]{27}/.exec(text)![0];

export const eventsIn = (stdout: string) =>
  stdout
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));

/** One database for the test file. The function that it returns makes a project folder that uses it. */
export function useProjects() {
  let database: Awaited<ReturnType<typeof createDatabase>>;
  beforeAll(async () => void (database = await createDatabase()));
  afterAll(() => database.drop());

  return async (files: Record<string, string>) => {
    const cwd = await createProject(files);
    const env = { DATABASE_URL: database.url };
    const cli = (...args: string[]) => runCli(args, { cwd, env });
    return {
      cwd,
      env,
      cli,
      show: async (runId: string) => JSON.parse((await cli('show', runId, '--json')).stdout),
      /** The command as a child that the test can signal. */
      start(...args: string[]) {
        const child = spawn(process.execPath, [...NODE_FLAGS, CLI, ...args], {
          cwd,
          env: cleanEnv(cwd, env),
        });
        const closed = once(child, 'close');
        let output = '';
        for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += chunk));
        return {
          child,
          output: () => output,
          waitFor: (text: string) => vi.waitUntil(() => output.includes(text), { timeout: 45_000 }),
          exitCode: async () => (await closed)[0],
        };
      },
    };
  };
}
