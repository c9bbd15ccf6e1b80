import { beforeAll, expect, test } from 'vitest';
import { stringifyJson } from '../../src/protocol/json.js';
import { startAnthropic } from '../support/anthropic.js';
import { startCore } from '../support/core.js';
import { allEvents, ended, eventLike, projectFiles, start, statesOf } from '../support/runs.js';
import { sendJson, startWebServer } from '../support/web.js';

const SECRET = "Tr0ub4dor's horse/Battery&staple";
const ODD_JSON = '{"__proto__":{"a":1},"id":9223372036854775807,"nul":"\\u0000"}';
let api, web, claude;

beforeAll(async () => {
  web = await startWebServer(({ url, headers }, response) => {
    if (url === '/drop') response.destroy();
    else if (url === '/odd') sendJson(response, 200, ODD_JSON);
    else sendJson(response, 500, { url, authorization: headers.authorization });
  });
  claude = await startAnthropic(({ messages }) =>
    messages[0].content === 'Busy'
      ? { status: 429, error: { type: 'rate_limit_error' } }
      : { text: ['It is ', ...claude.env.ANTHROPIC_API_KEY], stopReason: 'max_tokens' },
  );
  const http = (id, url, more = {}) => ({
    id,
    type: 'http',
    target: 'local',
    url,
    on_error: 'continue',
    ...more,
  });
  const ask = (prompt, more = {}) => ({
    id: 'ask',
    type: 'claude',
    target: 'local',
    prompt,
    model: 'm',
    expects: 'text',
    on_error: 'continue',
    ...more,
  });
  const files = projectFiles({
    leaky: {
      steps: [
        http(
          'placed',
          `http://ops:{{ secrets.word }}@127.0.0.1:${web.port}/{{ secrets.word }}?q={{ secrets.word }}`,
        ),
        http('whole', '{{ secrets.hook }}'),
      ],
    },
    lost: { steps: [http('post', `${web.url}/drop`, { method: 'POST' })] },
    odd: {
      steps: [
        http('get', `${web.url}/odd`),
        http('post', `${web.url}/back`, { method: 'POST', body: '{{ outputs.get.body }}' }),
      ],
    },
    cut: { steps: [ask('Key?')] },
    busy: { steps: [ask('Busy', { timeout: '1s' })] },
  });
  const hook = `HTTP://LocalHost:${web.port}/drop`;
  const env = { ...claude.env, PLAYBOOK_SECRET_WORD: SECRET, PLAYBOOK_SECRET_HOOK: hook };
  const started = await startCore({ files, env });
  api = started.core.as({ name: 'initiator', role: 'operator' });
  return async () => {
    await started.stop();
    await Promise.all([web.stop(), claude.stop()]);
  };
});

async function shownOf(playbook: string) {
  const runId = await start(api, playbook);
  const events = await allEvents(api, runId);
  const run = await api.getRun(runId);
  return { run, text: stringifyJson([events, run]) };
}

test('a secret in a URL that fails is shown in no form, even when the server echoes it', async () => {
  const { run, text } = await shownOf('leaky');
  expect(statesOf(run)).toEqual({ placed: 'failed:http_status', whole: 'failed:connection' });
  const { headers } = await web.request(({ url }) => url.includes('Tr0ub4dor'));
  expect(text).not.toMatch(/Tr0ub4dor|staple|localhost|drop/i);
  expect(text).not.toContain(headers.authorization.slice('Basic '.length, -4));
  expect(run.steps[1].error.message).toMatch(/^GET •{8} failed: the connection was closed/);
});

test('a POST whose connection is lost is neither tolerated nor sent again, and the operator is asked', async () => {
  const runId = await start(api, 'lost');
  expect(await eventLike(api, runId, { event: 'awaiting_input' })).toMatchObject({ reason: 'recovery' });
  await api.answer(runId, { step_id: 'post', value: 'abort' });
  expect((await ended(api, runId)).steps[0].error.message).toContain('may or may not have acted');
  expect(web.requests.filter(({ method, url }) => method === 'POST' && url === '/drop')).toHaveLength(1);
});

test('JSON passes from one request to the next unchanged', async () => {
  await ended(api, await start(api, 'odd'));
  expect((await web.request(({ url }) => url === '/back')).body).toBe(ODD_JSON);
});

test("a failed claude step keeps its usage, and the runtime's API key is masked", async () => {
  const { run, text } = await shownOf('cut');
  expect(run.steps).toMatchObject([
    { state: 'failed:claude_truncated', outputs: { value: 'It is ••••••••' }, usage: { input_tokens: 25 } },
  ]);
  expect(text).not.toContain('0123456789abcdef');
});

test('a claude step that is rate-limited to the end times out, and on_error takes over', async () => {
  const { run } = await shownOf('busy');
  expect([run.state, statesOf(run)]).toEqual(['completed', { ask: 'failed:timeout' }]);
});
