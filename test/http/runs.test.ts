import { expect, test } from 'vitest';
import { parseJson } from '../../src/protocol/json.js';
import { serveProject } from './served-project.js';
import { collect } from './serving.js';

const { api, as, request, url } = await serveProject();

test('the same actor, playbook, inputs and key give the same run, and any difference a new one', async () => {
  const first = { playbook: 'journey:echo', inputs: { value: { a: 1, b: 2 } }, idempotency_key: 'same' };
  const { run_id, created } = await api.startRun(first);
  expect(created).toBe(true);
  const reordered = { ...first, playbook: 'journeys:echo', inputs: { value: { b: 2, a: 1 } } };
  expect(await api.startRun(reordered)).toMatchObject({ run_id, created: false });

  const others = [
    await as('approver').startRun(first),
    await api.startRun({ ...first, inputs: { value: { a: 2 } } }),
    await api.startRun({ ...first, idempotency_key: 'other' }),
    await api.startRun({ ...first, idempotency_key: undefined }),
    await api.startRun({ ...first, idempotency_key: undefined }),
  ];
  expect(new Set([run_id, ...others.map((run) => run.run_id)]).size).toBe(6);
});

test('twenty identical requests at once start one run', async () => {
  const start = () => api.startRun({ playbook: 'journey:echo', idempotency_key: 'at once' });
  const runs = await Promise.all(Array.from({ length: 20 }, start));
  expect(new Set(runs.map((run) => run.run_id)).size).toBe(1);
  expect(runs.filter((run) => run.created)).toHaveLength(1);
});

test('pages give each run once, newest first, while new runs arrive', async () => {
  const playbook = 'service_runbook:ask';
  const ids = [];
  for (let n = 0; n < 6; n++) ids.unshift((await api.startRun({ playbook })).run_id);

  const pages = [];
  let cursor: string | undefined;
  do {
    const page = await api.listRuns({ playbook, limit: 2, cursor });
    pages.push(page.runs.map((run) => run.run_id));
    cursor = page.next_cursor ?? undefined;
    await api.startRun({ playbook });
  } while (cursor);
  expect(pages).toEqual([ids.slice(0, 2), ids.slice(2, 4), ids.slice(4)]);
});

test('a cancelled run ends, and the filters find it', async () => {
  const { run_id } = await api.startRun({ playbook: 'service_runbook:approve' });
  await collect(api.watch(run_id), 'awaiting_input');
  const response = await request(`/playbook-runs/${run_id}/cancel`, { method: 'POST' });
  expect([response.status, await response.text()]).toEqual([202, '']);
  expect((await collect(api.watch(run_id))).at(-1)).toMatchObject({ state: 'cancelled' });

  expect((await api.listRuns({ status: 'cancelled' })).runs).toMatchObject([{ run_id }]);
  expect((await api.listRuns({ status: 'cancelled', kind: 'journey' })).runs).toEqual([]);
  const blanks = await request('/playbook-runs?kind=&status=cancelled&playbook=&limit=&cursor=');
  expect(await blanks.json()).toMatchObject({ runs: [{ run_id }] });
});

test.each([
  ['64-bit integers', '{"id": 9007199254740993}'],
  ['names that JavaScript treats specially', '{"__proto__": {"x": 1}, "constructor": "é😀"}'],
])('%s come back as they were sent', async (_, text) => {
  const value = parseJson(text);
  const { run_id } = await api.startRun({ playbook: 'journey:echo', inputs: { value } });
  const { outputs } = (await collect(api.watch(run_id))).at(-1);
  const entries = Object.entries(value!).sort();
  expect(Object.entries(outputs.value).sort()).toEqual(entries);
  expect(Object.entries((await api.getRun(run_id)).inputs.value!).sort()).toEqual(entries);
});

test('a body may have a BOM, and null for what it leaves out', async () => {
  const body = '\uFEFF{"playbook": "journey:echo",\r\n"inputs": null, "idempotency_key": null}\r\n';
  const response = await request('/playbook-runs', { method: 'POST', body });
  expect(response.status).toBe(201);
  expect((await fetch(url + response.headers.get('Location'))).status).toBe(401);
});

test('the catalogue lists playbooks, guides and invalid files', async () => {
  const { playbooks, invalid } = await as('viewer').listPlaybooks();
  expect(playbooks).toContainEqual(expect.objectContaining({ ref: 'onboarding:guide', runnable: false }));
  expect(invalid).toMatchObject([{ errors: [{ message: expect.stringContaining('target') }] }]);
  expect(await api.getPlaybook('service-runbooks:ask')).toMatchObject({
    ref: 'service_runbook:ask',
    steps: [{ step_id: 'name', type: 'prompt' }],
  });
});

test('the health routes need no token', async () => {
  for (const path of ['/healthz', '/readyz']) {
    const response = await fetch(url + path);
    expect([response.status, await response.json()]).toEqual([200, { status: 'ok' }]);
    expect(response.headers.get('X-Content-Type-Options')).toBe('nosniff');
  }
});
