import { once } from 'node:events';
import { createServer, type RequestListener, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { describe, expect, onTestFinished, test } from 'vitest';
import { ApiError, createClient } from '../../src/client/index.js';
import { Transport } from '../../src/client/transport.js';
import { watchEvents } from '../../src/client/watch.js';
import { Viewers } from '../../src/http/viewers.js';
import type { WatchOptions } from '../../src/protocol/api.js';
import { aborted, completed, line, scriptedCore } from '../http/scripted-core.js';
import { collect, serve } from '../http/serving.js';

/** Plays what a proxy or a broken network makes of a server. */
async function listen(listener: RequestListener) {
  const server = createServer(listener).listen(0, '127.0.0.1');
  onTestFinished(() => server.close().closeAllConnections());
  await once(server, 'listening');
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

describe('requests', () => {
  test('an unreachable server is named, also by a watch', async () => {
    const { url, api, close } = await serve(scriptedCore({}));
    await close();
    for (const attempt of [() => api.listRuns(), () => collect(api.watch('run'))]) {
      const error = await attempt().catch((thrown) => thrown);
      expect(error).toBeInstanceOf(ApiError);
      expect(error).toMatchObject({ code: 'unavailable', message: expect.stringContaining(url) });
      expect(error.message).toContain('ECONNREFUSED');
    }
  });

  test.each([200, 301, 502])("somebody else's %i is never taken for success", async (status) => {
    const url = await listen((_, response) => {
      response.writeHead(status, status === 301 ? { Location: '/moved' } : {}).end('<html>');
    });
    const api = createClient({ url });
    const refusal = { code: 'unavailable', message: expect.stringContaining(url) };
    await expect(api.startRun({ playbook: 'a:b' })).rejects.toMatchObject(refusal);
    await expect(api.answer('run', { step_id: 'ask' })).rejects.toMatchObject(refusal);
    await expect(api.cancel('run')).rejects.toMatchObject(refusal);
    await expect(collect(api.watch('run'))).rejects.toMatchObject(refusal);
  });

  test('names stay within their place in the URL, under any spelling of the base', async () => {
    const url = await listen((request, response) => response.end(JSON.stringify({ path: request.url })));
    for (const base of ['/ops', '/ops/', '/ops/api/v1/']) {
      const api = createClient({ url: url + base });
      expect(await api.getPlaybook('a/b?c#d')).toEqual({ path: '/ops/api/v1/playbooks/a%2Fb%3Fc%23d' });
      expect(await api.getRun('..')).toEqual({ path: '/ops/api/v1/playbook-runs/%22..%22' });
      expect(await api.listRuns({ kind: 'a&b', cursor: undefined })).toEqual({
        path: '/ops/api/v1/playbook-runs?kind=a%26b',
      });
    }
  });

  test('a bad URL or token is refused, and no secret is quoted', () => {
    expect(() => createClient({ url: 'localhost:8080' })).toThrow('must begin with http://');
    expect(() => createClient({ url: 'http://user:hunter2@localhost' })).toThrow(/^(?!.*hunter2).*password/);
    expect(() => createClient({ url: 'http://localhost', token: 'hunter2\nx' })).toThrow(
      /^(?!.*hunter2).*token/,
    );
  });
});

describe('watch', () => {
  const stream = (response: ServerResponse) =>
    response.writeHead(200, { 'Content-Type': 'text/event-stream' });
  const frame = (id: number, event = 'stdout') => `id: ${id}\nevent: ${event}\ndata: {"line": "é"}\n\n`;

  test('goes on after a restart of the server, with no gap or duplicate', async () => {
    async function* batches({ after = 0, signal }: WatchOptions) {
      yield after < 4 ? [line(after + 1), line(after + 2)] : [completed(after + 1)];
      await aborted(signal);
    }
    const core = scriptedCore({ openStream: async (_, options) => batches(options) });
    let server = await serve(core);
    const ids = [];
    for await (const { id } of server.api.watch('run')) {
      ids.push(id);
      if (id % 2 === 1) continue;
      await server.close();
      server = await serve(core, { port: server.port });
    }
    expect(ids).toEqual([1, 2, 3, 4, 5]);
  });

  test('outlasts half an event, a cut, a 502, a 429 and silence', async () => {
    const script: ((response: ServerResponse) => void)[] = [
      (response) => stream(response).end(frame(1) + frame(2).slice(0, -1)),
      (response) => response.destroy(),
      (response) => response.writeHead(502).end('<html>'),
      (response) => stream(response).write(frame(2)),
      () => {},
      (response) => response.writeHead(429).end('{"code": "too_many_viewers", "detail": "Full."}'),
      (response) => stream(response).end(frame(3, 'from_the_future') + frame(4, 'run_completed')),
    ];
    const asked: unknown[] = [];
    const url = await listen((request, response) => {
      script[asked.push(request.headers['last-event-id']) - 1](response);
    });
    const events = await collect(watchEvents(new Transport({ url }), '/events', { silenceMs: 1_000 }));
    expect(events.map(({ id }) => id)).toEqual([1, 2, 3, 4]);
    expect(asked).toEqual([undefined, '1', '1', '1', '2', '2', '2']);
  });

  test('gives up when its token is no longer good', async () => {
    let requests = 0;
    const url = await listen((_, response) => {
      if (requests++ === 0) stream(response).end(frame(1));
      else response.writeHead(401).end('{"code": "unauthenticated", "detail": "Revoked."}');
    });
    await expect(collect(createClient({ url }).watch('run'))).rejects.toMatchObject({ status: 401 });
  });

  test('reads only as fast as events are taken, and picks up after being dropped for that', async () => {
    const total = 1_000;
    let dropped = false;
    async function* batches({ after = 0 }: WatchOptions) {
      let id = after;
      try {
        while (++id < total) yield [line(id, 'x'.repeat(60_000))];
        yield [completed(total)];
      } finally {
        dropped ||= id < total;
      }
    }
    const core = scriptedCore({ openStream: async (_, options) => batches(options) });
    const { api } = await serve(core, { viewers: new Viewers({ stallMs: 200 }) });
    const ids = [];
    for await (const { id } of api.watch('run')) {
      if (ids.push(id) === 1) await expect.poll(() => dropped).toBe(true);
    }
    expect(ids).toEqual(Array.from({ length: total }, (_, index) => index + 1));
  });

  test.each(['abort', 'break'])('%s ends it quietly and hangs up', async (how) => {
    let closed: Promise<unknown> | undefined;
    const url = await listen((_, response) => {
      closed = once(response, 'close');
      stream(response).write(frame(1));
    });
    const controller = new AbortController();
    const ids = [];
    for await (const { id } of createClient({ url }).watch('run', { signal: controller.signal })) {
      ids.push(id);
      if (how === 'break') break;
      setImmediate(() => controller.abort());
    }
    await closed;
    expect(ids).toEqual([1]);
  });
});
