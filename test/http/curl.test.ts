import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { expect, onTestFinished, test } from 'vitest';
import { runProgram, spawnServer } from '../support/cli.js';
import { createDatabase } from '../support/database.js';
import { needProgram } from '../support/needs.js';
import { createProject } from '../support/project.js';
import { FILES } from './playbooks.js';

test('curl alone starts a run, follows it, answers it and reconnects', async (context) => {
  const program = needProgram(context, 'curl');
  const [cwd, database] = await Promise.all([createProject(FILES), createDatabase()]);
  const server = await spawnServer({ cwd, databaseUrl: database.url });
  onTestFinished(() => server.kill('SIGTERM'));
  const common = ['-q', '-sS', '--noproxy', '*', '-H', `Authorization: Bearer ${server.token}`];

  async function curl(path: string, ...args: string[]) {
    const words = [...common, '-w', '%{http_code}', ...args, server.url + path];
    const { stdout } = await runProgram(program, words, { cwd });
    return { status: Number(stdout.slice(-3)), body: JSON.parse(stdout.slice(0, -3) || 'null') };
  }

  async function follow(path: string, until: string | undefined, ...args: string[]) {
    const child = spawn(program, [...common, '-N', ...args, server.url + path]);
    const frames: Record<string, any>[] = [];
    let frame: Record<string, any> = {};
    for await (const text of createInterface(child.stdout)) {
      const [, name, value] = /^(\w+): (.*)$/.exec(text) ?? [];
      if (name) frame[name] = name === 'event' ? value : JSON.parse(value);
      if (text !== '' || !frame.event) continue;
      frames.push(frame);
      if (frame.event === until) break;
      frame = {};
    }
    child.kill();
    return frames;
  }

  // No Content-Type is given, so curl calls it a form.
  const request =
    '{"playbook": "service_runbook:install", "inputs": {"service": "a&b=c"}, "idempotency_key": "k"}';
  const started = await curl('/api/v1/playbook-runs', '-d', request);
  const { run_id, events_url } = started.body;
  const run = `/api/v1/playbook-runs/${run_id}`;
  expect(started).toEqual({ status: 201, body: { run_id, state: 'pending', events_url: `${run}/events` } });
  expect(await curl('/api/v1/playbook-runs', '-d', request)).toMatchObject({ status: 200, body: { run_id } });

  const before = await follow(events_url, 'awaiting_input');
  expect(before).toMatchObject([
    { event: 'run_started', data: { playbook: 'service_runbook:install', actor: 'admin' } },
    { event: 'step_started', data: { step_id: 'look', step_index: 0, type: 'shell', target: 'local' } },
    { event: 'stdout', data: { step_id: 'look', line: 'checking a&b=c' } },
    { event: 'stdout', data: { step_id: 'look', line: 'found' } },
    { event: 'step_completed', data: { step_id: 'look', state: 'completed', exit_code: 0 } },
    { event: 'step_started', data: { step_id: 'ask-hostname', step_index: 1 } },
    { event: 'awaiting_input', data: { question: 'Which hostname?', default: 'grafana.example.com' } },
  ]);

  const answer = (value: string) =>
    curl(`${run}/input`, '-d', JSON.stringify({ step_id: 'ask-hostname', value }));
  expect(await answer('Not A Host')).toMatchObject({ status: 400, body: { code: 'invalid_answer' } });
  expect((await curl(run)).body).toMatchObject({
    state: 'awaiting_input',
    awaiting: [{ step_id: 'ask-hostname' }],
  });
  expect(await answer('dash.example.com')).toEqual({ status: 204, body: null });

  const after = await follow(events_url, undefined, '-H', `Last-Event-ID: ${before.at(-1)!.id}`);
  expect(after).toMatchObject([
    { event: 'input_received', data: { step_id: 'ask-hostname', actor: 'admin' } },
    { event: 'step_completed', data: { outputs: { value: 'dash.example.com' } } },
    { event: 'step_started', data: { step_id: 'serve' } },
    { event: 'stdout', data: { line: 'serving dash.example.com' } },
    { event: 'step_completed', data: { step_id: 'serve' } },
    { event: 'run_completed', data: { state: 'completed', outputs: { url: 'https://dash.example.com' } } },
  ]);

  const replay = await follow(events_url, undefined);
  expect(replay).toEqual([...before, ...after]);
  for (const [index, { id, data }] of replay.entries()) {
    expect(id).toBeGreaterThan(replay[index - 1]?.id ?? 0);
    expect(data).toMatchObject({ v: 1, run_id, ts: expect.stringMatching(/^\d{4}-.*Z$/) });
  }

  expect((await curl(events_url, '-H', `Last-Event-ID: ${replay.at(-1)!.id}`)).status).toBe(204);
  expect((await curl('/api/v1/playbook-runs?kind=service_runbook&status=completed')).body).toMatchObject({
    runs: [{ run_id }],
    next_cursor: null,
  });
  expect(await curl(`${run}/cancel`, '-X', 'POST')).toMatchObject({
    status: 409,
    body: { code: 'run_ended' },
  });
});
