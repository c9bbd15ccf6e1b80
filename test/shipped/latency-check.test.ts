import { beforeAll, beforeEach, expect, test } from 'vitest';
import pipeline from '../../pipelines/latency-budget.mjs';
import { needProgram } from '../support/needs.js';
import { startWebServer } from '../support/web.js';
import { rowsOf, startShipped } from './shipped.js';

const CHECK = 'service_runbook:latency-check';
const EXPERIMENT = 'experiment:http-latency';
let shipped, web;

beforeAll(async () => {
  web = await startWebServer(({ url }, response) => {
    if (url === '/drop') response.destroy();
    else if (url === '/slow') setTimeout(() => response.end(), 30);
    else response.writeHead(url === '/broken' ? 500 : 200).end();
  });
  shipped = await startShipped({ allow: [CHECK, EXPERIMENT] });
  return () => Promise.all([shipped.stop(), web.stop()]);
});
beforeEach((context) => void needProgram(context, 'curl'));

test('a URL within its budget passes, after as many requests as were asked for', async () => {
  const url = `${web.url}/fine?a=[1-9]&b=$HOME`;
  const run = await shipped.run(CHECK, { urls: [url], requests: 3, budget_ms: 60_000 });
  expect(run.state).toBe('completed');
  expect(rowsOf(run)).toEqual([
    [url, 'ok', '0', expect.stringMatching(/^\d+$/), expect.stringMatching(/^\d+$/)],
  ]);
  expect(web.requests.filter((seen) => web.url + seen.url === url)).toHaveLength(3);
});

test('slow, failing and silent URLs fail the run, and the report tells them apart', async () => {
  const urls = ['slow', 'broken', 'drop'].map((path) => `${web.url}/${path}`);
  const run = await shipped.run(CHECK, { urls, requests: 2, budget_ms: 10 });
  expect([run.state, run.error.code]).toEqual(['failed', 'assertion']);
  expect(rowsOf(run).map((row) => row.slice(1, 3))).toEqual([
    ['**too slow**', '0'],
    ['**failing**', '2'],
    ['**failing**', '2'],
  ]);
});

test('the experiment runs by itself', async () => {
  const run = await shipped.run(EXPERIMENT, { url: web.url, requests: 2 });
  expect(run.outputs.samples).toMatchObject([{ status: 200 }, { status: 200 }]);
  expect(run.report).toContain('2 of 2 succeeded');
});

test('the pipeline takes percentiles by nearest rank, of the requests that succeeded', () => {
  const samples = Array.from({ length: 20 }, (_, at) => ({ status: 200, seconds: (20 - at) / 100 }));
  const measurements = [{ url: 'u', samples: [{ status: 0, seconds: 0 }, ...samples] }];
  expect(pipeline.stages.statistics({ inputs: { measurements } })).toEqual([
    { url: 'u', failed: 1, p50_ms: 100, p95_ms: 190 },
  ]);
});
