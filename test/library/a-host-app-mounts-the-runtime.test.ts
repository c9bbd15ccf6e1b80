import { once } from 'node:events';
import Koa from 'koa';
import { pino } from 'pino';
import { beforeAll, expect, test } from 'vitest';
import { z } from 'zod';
import { createClient } from '../../src/client/index.js';
import { createRuntime, defineExecutor, StepError } from '../../src/index.js';
import { createDatabase } from '../support/database.js';
import { createProject } from '../support/project.js';
import { allEvents, ended, eventLike, projectFiles, prompt, start } from '../support/runs.js';

const shout = defineExecutor({
  type: 'shout',
  description: 'Prints its text in capitals.',
  keys: z.object({ text: z.string() }),
  modes: { text: 'text' },
  targets: ['local'],
  async execute({ config, write, recordUsage }) {
    if (config.text === 'refuse') throw new StepError('assertion', 'It will not.');
    if (config.text === 'bug') throw new TypeError('A bug in the executor.');
    recordUsage({ letters: config.text.length });
    await write('stdout', `${config.text.toUpperCase()}\n`);
    return { at: new Date(0) as any };
  },
});

const files = projectFiles({
  greet: {
    steps: [prompt('word'), { id: 'say', type: 'shout', target: 'local', text: '{{ outputs.word }}' }],
  },
});

let runtime, url;

beforeAll(async () => {
  const database = await createDatabase();
  const dir = await createProject(files);
  runtime = createRuntime({
    dir,
    databaseUrl: database.url,
    env: {},
    executors: [shout],
    logger: pino({ level: 'silent' }),
  });
  const app = new Koa();
  app.use((ctx, next) => {
    ctx.state.role = /^Bearer (viewer|operator)$/.exec(ctx.get('authorization'))?.[1];
    return next();
  });
  app.use(
    runtime.middleware({ authenticate: ({ state: { role } }) => role && { name: `the ${role}`, role } }),
  );
  app.use((ctx) => void (ctx.body = "the host's own page"));
  const server = app.listen(0, '127.0.0.1');
  await Promise.all([once(server, 'listening'), runtime.start()]);
  url = `http://127.0.0.1:${(server.address() as any).port}`;
  return async () => {
    await runtime.stop();
    server.close().closeAllConnections();
    await database.drop();
  };
});

async function greet(api, word: string) {
  const runId = await start(api, 'greet');
  await eventLike(api, runId, { event: 'awaiting_input' });
  await api.answer(runId, { step_id: 'word', value: word });
  return ended(api, runId);
}

test("a run with the host's own step type, over HTTP under the host's own auth", async () => {
  const api = createClient({ url, token: 'operator' });
  const run = await greet(api, 'hello');
  expect(run).toMatchObject({ state: 'completed', actor: 'the operator' });
  expect(run.steps[1]).toMatchObject({ outputs: { at: '1970-01-01T00:00:00.000Z' }, usage: { letters: 5 } });
  expect(await allEvents(api, run.run_id)).toContainEqual(
    expect.objectContaining({ event: 'stdout', line: 'HELLO' }),
  );
});

test("the host's auth decides, and its other routes are untouched", async () => {
  await expect(start(createClient({ url, token: 'stranger' }), 'greet')).rejects.toMatchObject({
    status: 401,
  });
  await expect(start(createClient({ url, token: 'viewer' }), 'greet')).rejects.toMatchObject({ status: 403 });
  expect(await (await fetch(`${url}/home`)).text()).toBe("the host's own page");
});

test('in process, a StepError keeps its code and any other error is internal', async () => {
  expect(await greet(runtime, 'refuse')).toMatchObject({ actor: 'library', error: { code: 'assertion' } });
  expect(await greet(runtime.as({ name: 'a bot', role: 'agent' }), 'bug')).toMatchObject({
    actor: 'a bot',
    error: { code: 'internal', message: 'Step say failed: A bug in the executor.' },
  });
});

test('a runtime that is not started says so', async () => {
  await expect(createRuntime().listRuns()).rejects.toThrow('Call start() first');
});
