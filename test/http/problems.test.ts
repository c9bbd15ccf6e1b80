import { randomUUID } from 'node:crypto';
import { expect, test } from 'vitest';
import { serveProject } from './served-project.js';
import { collect } from './serving.js';

const { api, request, url } = await serveProject();

const waiting = (await api.startRun({ playbook: 'service_runbook:ask' })).run_id;
const ended = (await api.startRun({ playbook: 'journey:echo' })).run_id;
await collect(api.watch(waiting), 'awaiting_input');
await collect(api.watch(ended));

type Request = [path: string, init?: RequestInit];

const post = (path: string, body: unknown, headers = {}): Request => [
  path,
  { method: 'POST', headers, body: typeof body === 'string' ? body : JSON.stringify(body) },
];
const start = (body: unknown, headers = {}) => post('/playbook-runs', body, headers);
const answer = (body: unknown, headers = {}) => post(`/playbook-runs/${waiting}/input`, body, headers);
const echo = (value: string) => start(`{"playbook": "journey:echo", "inputs": {"value": ${value}}}`);
const viewer = { Authorization: 'Bearer viewer' };
const nowhere = `/playbook-runs/${randomUUID()}`;
const twoMiB = 'x'.repeat(2 ** 21);

// prettier-ignore
const CASES: [what: string, status: number, code: string, detail: RegExp, request: Request][] = [
  ['no body', 400, 'invalid_request', /no body/, start('')],
  ['bad JSON', 400, 'invalid_request', /not valid JSON/, start('{playbook: x}')],
  ['bad UTF-8', 400, 'invalid_request', /UTF-8/, ['/playbook-runs', { method: 'POST', body: Buffer.from('"\xe9"', 'latin1') }]],
  ['a list for a body', 400, 'invalid_request', /Expected an object/, start([])],
  ['no playbook', 400, 'invalid_request', /playbook: Required/, start({})],
  ['a list for inputs', 400, 'invalid_request', /inputs: Expected an object/, start({ playbook: 'a:b', inputs: [] })],
  ['a NUL in a key', 400, 'invalid_request', /idempotency_key/, start({ playbook: 'a:b', idempotency_key: '\0' })],
  ['deep nesting', 400, 'invalid_request', /100 levels/, echo('['.repeat(50_000) + ']'.repeat(50_000))],
  ['a number past the largest', 400, 'invalid_request', /too large/, echo('{"n": 1e999}')],
  ['a misspelt value', 400, 'invalid_request', /"vaule".*value/, answer({ step_id: 'name', vaule: 'x' })],
  ['an unknown status', 400, 'invalid_request', /awaiting_input/, ['/playbook-runs?status=waiting']],
  ['an unknown filter', 400, 'invalid_request', /"state".*status/, ['/playbook-runs?state=failed']],
  ['a limit past the limit', 400, 'invalid_request', /limit.*500/, ['/playbook-runs?limit=501']],
  ['a made-up cursor', 400, 'invalid_request', /cursor/, ['/playbook-runs?cursor=x']],
  ['a made-up steps cursor', 400, 'invalid_request', /cursor/, [`/playbook-runs/${ended}?steps_cursor=x`]],
  ['a bad event id', 400, 'invalid_request', /after/, [`/playbook-runs/${ended}/events?after=-1`]],
  ['a missing input', 400, 'invalid_inputs', /service/, start({ playbook: 'service_runbook:install' })],
  ['an invalid playbook', 400, 'invalid_playbook', /target/, start({ playbook: 'service_runbook:broken' })],
  ['a guide', 400, 'not_runnable', /guide/, start({ playbook: 'onboarding:guide' })],
  ['an unfit answer', 400, 'invalid_answer', /string|text/, answer({ step_id: 'name', value: 1 })],
  ['no token', 401, 'unauthenticated', /no token/, ['/playbooks', { headers: { Authorization: '' } }]],
  ['a wrong token', 401, 'unauthenticated', /not valid/, [`/playbook-runs/${ended}/events`, { headers: { Authorization: 'Bearer x' } }]],
  ['a viewer who starts', 403, 'forbidden', /viewer/, start({ playbook: 'journey:echo' }, viewer)],
  ['a viewer who answers', 403, 'forbidden', /viewer/, answer({ step_id: 'name' }, viewer)],
  ['a viewer who cancels', 403, 'forbidden', /viewer/, post(`/playbook-runs/${waiting}/cancel`, '', viewer)],
  ['a playbook off the allow-list', 403, 'local_execution_refused', /local_execution_allowlist/, start({ playbook: 'service_runbook:unlisted' })],
  ['an unknown route', 404, 'not_found', /playbook-runs/, ['/runs']],
  ['a route outside the API', 404, 'not_found', /playbook-runs/, ['/../../elsewhere']],
  ['an unknown playbook', 404, 'playbook_not_found', /journey:echo/, start({ playbook: 'journey:ecko' })],
  ['a bad escape in a reference', 404, 'playbook_not_found', /./, ['/playbooks/%E0%00']],
  ['an unknown run', 404, 'run_not_found', /./, [nowhere]],
  ['a run id that is none', 404, 'run_not_found', /./, ['/playbook-runs/%00']],
  ["an unknown run's stream", 404, 'run_not_found', /./, [`${nowhere}/events`]],
  ['the stream of a run id that is none', 404, 'run_not_found', /./, ['/playbook-runs/x/events']],
  ['an answer to an unknown run', 404, 'run_not_found', /./, post(`${nowhere}/input`, { step_id: 'name' })],
  ['a cancel of an unknown run', 404, 'run_not_found', /./, post(`${nowhere}/cancel`, '')],
  ['a wrong method', 405, 'method_not_allowed', /takes POST, not GET/, [`${nowhere}/cancel`]],
  ['a step that is not waiting', 409, 'not_waiting', /./, answer({ step_id: 'other', value: 'x' })],
  ['a made-up prompt id', 409, 'stale_prompt', /./, answer({ step_id: 'name', prompt_id: 'x' })],
  ['a cancel after the end', 409, 'run_ended', /./, post(`/playbook-runs/${ended}/cancel`, '')],
  ['a large body', 413, 'too_large', /1 MiB/, answer({ step_id: 'name', value: twoMiB })],
  ['a large body of no stated length', 413, 'too_large', /1 MiB/, ['/playbook-runs', { method: 'POST', body: new Blob([twoMiB]).stream(), duplex: 'half' }]],
];

test.each(CASES)('%s is a %i %s', async (_, status, code, detail, [path, init]) => {
  const response = await request(path, init);
  expect(await response.json()).toEqual({
    title: expect.any(String),
    status,
    code,
    detail: expect.stringMatching(detail),
  });
  expect([response.status, response.headers.get('Content-Type')]).toEqual([
    status,
    'application/problem+json',
  ]);
  expect((await api.getRun(waiting)).state).toBe('awaiting_input');
});

test('a 401 names the scheme, and a 405 the methods', async () => {
  expect((await fetch(`${url}/api/v1/playbooks`)).headers.get('WWW-Authenticate')).toMatch(/^Bearer /);
  expect((await request('/playbook-runs', { method: 'DELETE' })).headers.get('Allow')).toBe(
    'GET, HEAD, POST',
  );
  expect((await fetch(`${url}/healthz`, { method: 'POST' })).headers.get('Allow')).toBe('GET, HEAD');
});
