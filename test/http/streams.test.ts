import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { type AddressInfo, createServer } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { createClient, type PlaybookApi } from '../../src/client/index.js';
import { needProgram } from '../support/needs.js';
import { createProject } from '../support/project.js';
import { serveProject } from './served-project.js';
import { collect, linesOf } from './serving.js';

const { api, dir, request, url } = await serveProject();

/** The step ends only once its first line has been seen, so a stream that is held back anywhere hangs. */
async function watchLive(client: PlaybookApi) {
  const gate = join(dir, randomUUID());
  const { run_id } = await client.startRun({ playbook: 'service_runbook:gated', inputs: { gate } });
  const events = [];
  for await (const event of client.watch(run_id)) {
    events.push(event);
    if (event.event === 'stdout' && event.line === 'before') await writeFile(gate, '');
  }
  return { run_id, events };
}

test('an empty line and an unfinished last one come before step_completed, live and replayed alike', async () => {
  const { run_id, events } = await watchLive(api);
  expect(linesOf(events)).toEqual(['before', 'a', '', 'b']);
  expect(events.slice(-3)).toMatchObject([
    { line: 'b' },
    { event: 'step_completed' },
    { event: 'run_completed' },
  ]);
  expect(await collect(api.watch(run_id))).toEqual(events);
});

test('a stream resumes after any id, and Last-Event-ID wins over ?after=', async () => {
  const { run_id, events } = await watchLive(api);
  for (const [index, { id }] of events.entries()) {
    expect(await collect(api.watch(run_id, { after: id }))).toEqual(events.slice(index + 1));
  }

  const idsFrom = async (query: string, headers = {}) => {
    const response = await request(`/playbook-runs/${run_id}/events${query}`, { headers });
    const ids = [...(await response.text()).matchAll(/^id: (\d+)$/gm)].map((match) => Number(match[1]));
    return response.status === 200 ? ids : response.status;
  };
  const [third, second, last] = events.slice(-3).map(({ id }) => id);
  expect(await idsFrom(`?after=${third}`)).toEqual([second, last]);
  expect(await idsFrom(`?after=${third}`, { 'Last-Event-ID': String(second) })).toEqual([last]);
  expect(await idsFrom(`?after=${last}`)).toBe(204);
  expect(await idsFrom('?after=999999999999999')).toBe(204);
});

test('reconnecting again and again while 1 to 100,000 prints gives each number once, in order', async () => {
  const { run_id } = await api.startRun({ playbook: 'service_runbook:count' });
  const events = [];
  let connections = 0;
  while (events.at(-1)?.event !== 'run_completed') {
    // Each connection is cut at another place within the stored batches.
    let left = 1 + ((++connections * 1_237) % 8_009);
    for await (const event of api.watch(run_id, { after: events.at(-1)?.id })) {
      events.push(event);
      if (--left === 0) break;
    }
  }
  const lines = linesOf(events);
  expect(connections).toBeGreaterThan(20);
  expect(lines.length).toBe(100_000);
  expect(lines.findIndex((line, index) => line !== String(index + 1))).toBe(-1);
});

test('behind a default nginx, lines arrive as they are printed', async (context) => {
  const program = needProgram(context, 'nginx');
  const port = await freePort();
  // All that is set is where nginx keeps its files, and the one proxy_pass.
  const prefix = await createProject({
    'nginx.conf': `
      daemon off; pid nginx.pid; error_log stderr;
      events {}
      http {
        access_log off;
        ${['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((name) => `${name}_temp_path ${name};`).join(' ')}
        server { listen 127.0.0.1:${port}; location / { proxy_pass ${url}; } }
      }`,
  });
  const nginx = spawn(program, ['-p', prefix, '-c', join(prefix, 'nginx.conf')], { stdio: 'inherit' });
  const exited = once(nginx, 'exit');
  onTestFinished(async () => {
    nginx.kill();
    await exited;
  });
  const proxy = `http://127.0.0.1:${port}`;
  await expect.poll(async () => (await fetch(`${proxy}/healthz`)).headers.get('Server')).toMatch(/^nginx/);

  const { events } = await watchLive(createClient({ url: proxy, token: 'initiator' }));
  expect(linesOf(events)).toEqual(['before', 'a', '', 'b']);
});

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}
