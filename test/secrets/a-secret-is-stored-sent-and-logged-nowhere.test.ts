import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { beforeAll, expect, test } from 'vitest';
import { stringifyJson } from '../../src/protocol/json.js';
import { runCli, spawnServer } from '../support/cli.js';
import { VAULT_KEY } from '../support/core.js';
import { createDatabase, query } from '../support/database.js';
import { createProject } from '../support/project.js';
import { allEvents, ended, eventLike, projectFiles, prompt, shell, start } from '../support/runs.js';

const MASK = '••••••••';

/** Each has a core of letters and digits that survives quoting and URL or JSON encoding, to search for. */
const cores = Object.fromEntries(
  ['vault', 'env', 'typed', 'input', 'made', 'child', 'changed'].map((name) => [
    name,
    `${name}${randomBytes(12).toString('hex')}`,
  ]),
);
const secret = (name: string) => `it's "${cores[name]}" & more`;
const digest = (text: string) => createHash('sha256').update(text).digest('hex');
const hashOf = (id: string, value: string) => shell(id, `printf %s {{ ${value} }} | sha256sum | cut -c1-64`);
const call = (id: string, values = {}) => ({
  id: 'call',
  type: 'subplaybook',
  target: 'local',
  playbook: `service_runbook:${id}`,
  with: values,
});

const files = projectFiles({
  everywhere: {
    inputs: [
      { name: 'password', sensitive: true },
      { name: 'note', default: '' },
    ],
    steps: [
      { id: 'ask-key', type: 'prompt_secret', target: 'local', question: 'Key?', save_as: 'key' },
      shell(
        'print',
        'echo {{ secrets.stored }}; echo {{ secrets.from_env }} >&2; set -x; : {{ secrets.key }} {{ secrets.password }}',
      ),
      shell('make', `cat made`, { sensitive: true }),
      {
        id: 'derive',
        type: 'set',
        value: { basic: '{{ base64("user:" + secrets.ask_key) }}' },
        with: { copy: '{{ secrets.stored }}' },
      },
      prompt('pause', { question: 'Is it {{ secrets.stored }}?' }),
      shell('again', 'echo {{ outputs.print.stdout }}; cat made; echo; echo {{ outputs.derive.basic }}'),
      hashOf('h-print', 'outputs.print.stdout'),
      hashOf('h-made', 'outputs.make.stdout'),
      hashOf('h-key', 'secrets.key'),
      hashOf('h-password', 'secrets.password'),
      shell('fail', 'echo {{ secrets.stored }} >&2; exit 1', { cwd: '{{ secrets.stored }}' }),
    ],
    outputs: [{ name: 'leak', value: '{{ outputs.print.stdout }}' }],
    report: 'Used {{ secrets.key }} and {{ outputs.make.stdout }}.',
  },
  parent: {
    steps: [
      { id: 'key', type: 'prompt_secret', target: 'local', question: 'Key?' },
      call('child', { plain: '{{ secrets.stored }}' }),
      shell('print', 'echo {{ outputs.call.own }}'),
      hashOf('h-own', 'outputs.call.own'),
    ],
  },
  child: {
    inputs: [{ name: 'plain' }],
    steps: [
      { id: 'own', type: 'prompt_secret', target: 'local', question: 'Another?' },
      shell('print', 'echo {{ inputs.plain }}; echo {{ secrets.key }}; echo {{ secrets.own }}'),
      hashOf('h-plain', 'inputs.plain'),
      hashOf('h-key', 'secrets.key'),
    ],
    outputs: [{ name: 'own', value: '{{ secrets.own }}' }],
  },
  url: {
    inputs: [{ name: 'base' }],
    steps: [
      {
        id: 'get',
        type: 'http',
        target: 'local',
        url: '{{ inputs.base }}/{{ secrets.stored }}?key={{ secrets.stored }}',
        on_error: 'continue',
      },
      {
        id: 'dropped',
        type: 'http',
        target: 'local',
        url: '{{ inputs.base }}/drop?key={{ secrets.stored }}',
      },
    ],
  },
  cut: {
    steps: [
      shell('long', `printf %s {{ secrets.stored }}; printf "%0${2 ** 20 - 30}d" 0`, {
        output_mode: 'summary',
      }),
    ],
  },
  rotated: {
    steps: [
      shell('save', 'printf %s {{ secrets.changing }} > saved'),
      prompt('pause', { default: 'ok' }),
      shell('print', 'cat saved'),
    ],
  },
  unread: {
    steps: [
      prompt('wait'),
      shell('print', 'cat old'),
      shell('never', ': {{ secrets.changing }}', { when: 'false' }),
    ],
  },
  missing: { steps: [shell('first', 'touch ran'), shell('second', 'echo {{ secrets.nowhere }}')] },
  shown: {
    steps: [
      shell('get', 'echo {{ secrets.stored }}'),
      prompt('ask', { default: '{{ outputs.get.stdout }}' }),
    ],
  },
});

let server,
  cwd,
  env,
  logs = '';

async function restart(changed = {}) {
  await server?.kill('SIGKILL');
  logs += server?.stderr() ?? '';
  server = await spawnServer({ cwd, databaseUrl: env.DATABASE_URL, env: { ...env, ...changed } });
}

const setSecret = (name: string, stdin: string) => runCli(['secret', 'set', name], { cwd, env, stdin });

beforeAll(async () => {
  const database = await createDatabase();
  cwd = await createProject({ ...files, made: secret('made'), old: secret('changed') });
  env = {
    DATABASE_URL: database.url,
    PLAYBOOK_VAULT_KEY: VAULT_KEY,
    PLAYBOOK_SECRET_FROM_ENV: secret('env'),
  };
  await setSecret('stored', secret('vault'));
  await restart();
  return () => server.kill().then(database.drop);
});

/** Looks in every row of every table, in the stream, in the API's view and in the server's log. */
async function expectNoTrace(runId: string) {
  const tables = await query(
    env.DATABASE_URL,
    `select format('%I.%I', schemaname, tablename) as name from pg_tables where schemaname in ('public', 'playbook_queue')`,
  );
  const rows = await Promise.all(
    tables.map(({ name }) => query(env.DATABASE_URL, `select t::text from ${name} t`)),
  );
  const all = stringifyJson([
    rows,
    await allEvents(server.api, runId),
    await server.api.getRun(runId),
    logs + server.stderr(),
  ]);
  expect(all).toContain(runId);
  const traces = Object.values(cores).flatMap((core) => [core.slice(-16), Buffer.from(core).toString('hex')]);
  expect(traces.filter((trace) => all.includes(trace))).toEqual([]);
}

async function answerNext(runId: string, reason: string, value: string, after = 0) {
  const asked = await eventLike(server.api, runId, { event: 'awaiting_input', reason }, after);
  await server.api.answer(runId, { step_id: asked.step_id, value });
  return asked;
}

const outputsOf = (run) => Object.fromEntries(run.steps.map((step) => [step.step_id, step.outputs]));

test('from every source, through every sink, across a restart, while later steps get the real values', async () => {
  const runId = await start(server.api, 'everywhere', { password: secret('input'), note: secret('vault') });
  await answerNext(runId, 'secret', secret('typed'));
  await eventLike(server.api, runId, { event: 'awaiting_input', step_id: 'pause' });
  await restart();
  const asked = await answerNext(runId, 'prompt', `pasted ${secret('vault')}`);
  const run = await ended(server.api, runId);

  const id = { secret_id: expect.stringMatching(/^vlt_/) };
  expect(asked.question).toBe(`Is it ${MASK}?`);
  expect(run).toMatchObject({
    state: 'failed',
    inputs: { password: id, note: MASK },
    outputs: { leak: MASK },
    report: `Used ${MASK} and ${MASK}.`,
  });
  expect(outputsOf(run)).toMatchObject({
    'ask-key': id,
    make: id,
    derive: { basic: MASK },
    pause: { value: `pasted ${MASK}` },
    again: { stdout: [MASK, MASK, MASK].join('\n') },
    'h-print': { stdout: digest(secret('vault')) },
    'h-made': { stdout: digest(secret('made')) },
    'h-key': { stdout: digest(secret('typed')) },
    'h-password': { stdout: digest(secret('input')) },
  });
  const lines = (await allEvents(server.api, runId)).filter(({ line }) => line !== undefined);
  expect(lines.filter(({ step_id }) => step_id === 'make')).toEqual([]);
  await expectNoTrace(runId);
});

test('passed down to a sub-run, and up from one', async () => {
  const runId = await start(server.api, 'parent');
  const first = await answerNext(runId, 'secret', secret('typed'));
  const second = await answerNext(runId, 'secret', secret('child'), first.id);
  expect(outputsOf(await ended(server.api, runId))).toMatchObject({
    call: { own: MASK },
    print: { stdout: MASK },
    'h-own': { stdout: digest(secret('child')) },
  });
  expect(outputsOf(await server.api.getRun(second.run_id))).toMatchObject({
    print: { stdout: [MASK, MASK, MASK].join('\n') },
    'h-plain': { stdout: digest(secret('vault')) },
    'h-key': { stdout: digest(secret('typed')) },
  });
  await expectNoTrace(runId);
});

test('in the URL of a request that fails', async () => {
  const echo = createServer((request, response) => {
    if (request.url.startsWith('/drop')) request.destroy();
    else response.writeHead(500).end(`No such page: ${request.url}`);
  });
  await once(echo.listen(0, '127.0.0.1'), 'listening');
  const runId = await start(server.api, 'url', { base: `http://127.0.0.1:${(echo.address() as any).port}` });
  const run = await ended(server.api, runId).finally(() => echo.close());
  expect(run.steps.map(({ state }) => state)).toEqual(['failed:http_status', 'failed:connection']);
  await expectNoTrace(runId);
});

test('cut in two by the limit on captured output', async () => {
  const runId = await start(server.api, 'cut');
  const [{ outputs }] = (await ended(server.api, runId)).steps;
  expect([outputs.truncated, outputs.stdout.slice(0, 10)]).toEqual([true, `${MASK}00`]);
  await expectNoTrace(runId);
});

test.each(['rotated', 'unread'])('changed in the vault while the run waits (%s)', async (playbook) => {
  await setSecret('changing', secret('changed'));
  const runId = await start(server.api, playbook);
  await eventLike(server.api, runId, { event: 'awaiting_input' });
  await setSecret('changing', 'a newer value');
  await answerNext(runId, 'prompt', 'ok');
  expect(outputsOf(await ended(server.api, runId)).print.stdout).toBe(MASK);
  await expectNoTrace(runId);
});

test('as the default of a question', async () => {
  const runId = await start(server.api, 'shown');
  expect((await ended(server.api, runId)).error).toEqual({
    code: 'expression',
    message: expect.stringContaining('default holds a secret'),
  });
  await expectNoTrace(runId);
});

test('a missing secret refuses the start, and says how to set it', async () => {
  await expect(start(server.api, 'missing')).rejects.toMatchObject({
    code: 'missing_secrets',
    message: expect.stringMatching(/playbook secret set nowhere.*PLAYBOOK_SECRET_NOWHERE/),
  });
  expect((await server.api.listRuns({ playbook: 'service_runbook:missing' })).runs).toEqual([]);
});

test('a server without the key starts no such run, and leaves a waiting one for a server that has it', async () => {
  const runId = await start(server.api, 'rotated');
  await eventLike(server.api, runId, { event: 'awaiting_input' });
  await restart({ PLAYBOOK_VAULT_KEY: undefined });
  await expect(start(server.api, 'rotated')).rejects.toMatchObject({
    code: 'vault_locked',
    message: expect.stringContaining('PLAYBOOK_VAULT_KEY'),
  });
  await answerNext(runId, 'prompt', 'ok');
  await expect.poll(server.stderr).toContain('cannot take the run');
  await restart();
  expect((await ended(server.api, runId)).state).toBe('completed');
});
