import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import Koa from 'koa';
import { pino } from 'pino';
import { describe, expect, onTestFinished, test } from 'vitest';
import { apiMiddleware } from '../../src/http/api-middleware.js';
import { scriptedCore } from './scripted-core.js';
import { logger, serve } from './serving.js';

const failing = { listRuns: () => Promise.reject(new Error('password=hunter2')) };

test('an unexpected fault is logged, and not shown', async () => {
  const logged: string[] = [];
  const server = await serve(scriptedCore({ api: failing }), {
    logger: pino({}, { write: (entry) => logged.push(entry) }),
  });
  const error = await server.api.listRuns().catch((thrown) => thrown);
  expect(error).toMatchObject({ status: 500, code: 'internal' });
  expect(error.message).not.toContain('hunter2');
  expect(logged).toEqual([expect.stringContaining('hunter2')]);
});

test('without its database a server is alive but not ready', async () => {
  const server = await serve(scriptedCore({ api: failing, isReady: async () => false }));
  expect((await fetch(`${server.url}/healthz`)).status).toBe(200);
  expect((await fetch(`${server.url}/readyz`)).status).toBe(503);
  await expect(server.api.listRuns()).rejects.toMatchObject({ status: 503, code: 'unavailable' });
});

test('a port in use says what to do', async () => {
  const { port } = await serve(scriptedCore({}));
  await expect(serve(scriptedCore({}), { port })).rejects.toMatchObject({
    name: 'SetupError',
    message: expect.stringMatching(new RegExp(`:${port}\\.\\n.*in use.*--port`)),
  });
});

test('closing lets a request in flight finish', async () => {
  let closed: Promise<void> | undefined;
  const cancel = async () => void (closed = server.close());
  const server = await serve(scriptedCore({ api: { cancel } }));
  await server.api.cancel('run');
  await closed;
  await expect(server.api.cancel('run')).rejects.toMatchObject({ code: 'unavailable' });
});

describe("mounted in a host's app", () => {
  async function mount(before: Koa.Middleware = (_, next) => next()) {
    const answers: unknown[] = [];
    const core = scriptedCore({ api: { answer: async (_, { value }) => void answers.push(value) } });
    const app = new Koa()
      .use(before)
      .use(apiMiddleware({ core, logger, authenticate: () => ({ name: 'signed-in', role: 'operator' }) }))
      .use((ctx) => void (ctx.body = "the host's page"));
    const server = app.listen(0, '127.0.0.1');
    onTestFinished(() => void server.close());
    await once(server, 'listening');
    const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    const answer = async (headers = {}) => {
      const body = '{"step_id": "ask", "value": 9007199254740993}';
      return (await fetch(`${url}/api/v1/playbook-runs/run/input`, { method: 'POST', body, headers })).status;
    };
    return { url, answer, answers };
  }

  test('other paths are left to the host', async () => {
    expect(await (await fetch(`${(await mount()).url}/api/v10`)).text()).toBe("the host's page");
  });

  test.each([
    ['text and value', (raw: string) => ({ rawBody: raw, body: JSON.parse(raw) }), 9007199254740993n],
    ['value alone', (raw: string) => ({ body: JSON.parse(raw) }), 9007199254740992],
  ])("a body is taken from the host's parser, which leaves its %s", async (_, leave, expected) => {
    const { answer, answers } = await mount(async (ctx, next) => {
      Object.assign(ctx.request, leave(await text(ctx.req)));
      await next();
    });
    expect([await answer(), answers]).toEqual([204, [expected]]);
  });

  test("another site's form cannot act with the host's cookie", async () => {
    const { answer } = await mount();
    expect(await answer({ Origin: 'https://other.example', 'Content-Type': 'text/plain' })).toBe(403);
    expect(await answer({ Origin: 'https://host.example', 'Content-Type': 'application/json' })).toBe(204);
  });
});
