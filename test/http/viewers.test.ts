import { once } from 'node:events';
import { get, type IncomingMessage } from 'node:http';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { Viewers } from '../../src/http/viewers.js';
import { ApiError } from '../../src/protocol/errors.js';
import { aborted, completed, line, scriptedCore } from './scripted-core.js';
import { serve } from './serving.js';

const EVENTS = '/playbook-runs/run/events';

/** Unlike fetch, it reads nothing until it is told to. */
async function open(url: string): Promise<IncomingMessage> {
  const request = get(`${url}/api/v1${EVENTS}`, { headers: { Authorization: 'Bearer viewer' } });
  return (await once(request, 'response'))[0];
}

/** A run that prints one line and then nothing. */
function quietRun() {
  const run = { readers: 0, core: scriptedCore({ openStream: async (_, { signal }) => batches(signal) }) };
  async function* batches(signal?: AbortSignal) {
    run.readers++;
    try {
      yield [line(1)];
      await aborted(signal);
    } finally {
      run.readers--;
    }
  }
  return run;
}

test('a frame has the id and the name, and the rest as one line of data', async () => {
  async function* batches() {
    yield [line(1, ': a\rb\n'), completed(2, { n: 2n ** 63n })];
  }
  const response = await (await serve(scriptedCore({ openStream: async () => batches() }))).request(EVENTS);
  const common = '"v":1,"run_id":"run","ts":"2026-01-01T00:00:00.000Z"';
  expect(response.headers.get('Content-Type')).toBe('text/event-stream');
  expect(await response.text()).toBe(
    ': ok\n\n' +
      `event: stdout\nid: 1\ndata: {${common},"step_id":"print","line":": a\\rb\\n"}\n\n` +
      `event: run_completed\nid: 2\ndata: {${common},"state":"completed","outputs":{"n":9223372036854775808}}\n\n`,
  );
});

test('a quiet stream has heartbeats, and is released when the viewer leaves', async () => {
  const run = quietRun();
  const response = await open((await serve(run.core, { viewers: new Viewers({ heartbeatMs: 10 }) })).url);
  let beats = 0;
  for await (const received of createInterface(response))
    if (received === ': heartbeat' && ++beats === 3) break;
  expect(run.readers).toBe(1);
  response.destroy();
  await expect.poll(() => run.readers).toBe(0);
});

test('a viewer that stops reading holds the reader back, and is then dropped', async () => {
  const batch = Array.from({ length: 1024 }, (_, n) => line(n + 1, 'x'.repeat(1024)));
  let mebibytes = 0;
  let released = false;
  async function* batches() {
    try {
      while (++mebibytes < 500) yield batch;
    } finally {
      released = true;
    }
  }
  const core = scriptedCore({ openStream: async () => batches() });
  const response = await open((await serve(core, { viewers: new Viewers({ stallMs: 100 }) })).url);

  await expect.poll(() => released).toBe(true);
  // The two sockets' buffers hold a few.
  expect(mebibytes).toBeLessThan(50);
  await expect(text(response)).rejects.toThrow('aborted');
});

test('past the limit a viewer is refused, until another leaves', async () => {
  const run = quietRun();
  const server = await serve(run.core, { viewers: new Viewers({ limit: 2 }) });
  const [first] = await Promise.all([open(server.url), open(server.url)]);

  const refused = await server.request(EVENTS);
  expect(await refused.json()).toMatchObject({
    status: 429,
    code: 'too_many_viewers',
    detail: expect.stringContaining('2 viewers'),
  });
  first.destroy();
  await expect.poll(() => run.readers).toBe(1);
  expect((await open(server.url)).statusCode).toBe(200);
});

test('a refused stream and a HEAD request keep no place', async () => {
  const { core } = quietRun();
  const openStream: typeof core.openStream = (id, options, actor) =>
    id === 'run'
      ? core.openStream(id, options, actor)
      : Promise.reject(new ApiError('events_expired', 'Gone.'));
  const server = await serve(scriptedCore({ openStream }), { viewers: new Viewers({ limit: 1 }) });
  expect((await server.request('/playbook-runs/old/events')).status).toBe(410);
  expect((await server.request(EVENTS, { method: 'HEAD' })).status).toBe(200);
  expect((await open(server.url)).statusCode).toBe(200);
});

test('closing the server ends its streams cleanly', async () => {
  const run = quietRun();
  const server = await serve(run.core);
  const response = await server.request(EVENTS);
  const [received] = await Promise.all([response.text(), server.close()]);
  expect(received).toMatch(/event: stdout\n.*\n.*\n\n$/);
  expect(run.readers).toBe(0);
});

const refuse = () => Promise.reject(new Error('connection refused'));
async function* breakOff() {
  yield [line(1)];
  await refuse();
}

test.each([
  ['on opening', { openStream: refuse }, {}],
  ['while draining', { openStream: () => Promise.reject(new ApiError('unavailable', 'Stopping.')) }, {}],
  ['in mid-stream', { openStream: async () => breakOff() }, {}],
  ['in authentication', {}, { authenticate: refuse }],
])('a failure %s is a 200 that ends, after which an EventSource reconnects', async (_, parts, options) => {
  const response = await (await serve(scriptedCore(parts), options)).request(EVENTS);
  expect([response.status, response.headers.get('Content-Type')]).toEqual([200, 'text/event-stream']);
  expect(await response.text()).toMatch(/^: ok\n\n(event: stdout\n.*\n.*\n\n)?$/);
});
