import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readFile, writeFile } from 'node:fs/promises';
import { createServer, request as httpRequest } from 'node:http';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { afterAll, expect, test } from 'vitest';
import { connectAgent, serveTeam } from '../access/team.js';
import { CLI, runProgram } from '../support/cli.js';
import { query } from '../support/database.js';
import { ended, eventLike, projectFiles, prompt, shell, start } from '../support/runs.js';

const BYTES = randomBytes(3_000_000);
const PACKED = gzipSync('packed');
const hashOf = (bytes) => createHash('sha256').update(bytes).digest('hex');

const received = new Map();
const web = createServer(async (request, response) => {
  const { url, headers } = request;
  if (url === '/early')
    return void response.writeHead(200, { connection: 'close' }).end(() => request.socket.destroy());
  received.set(url, { type: headers['content-type'], body: await buffer(request) });
  if (url === '/moved') response.writeHead(307, { location: '/put' }).end();
  else if (url === '/packed') response.writeHead(200, { 'content-encoding': 'gzip' }).end(PACKED);
  else if (url === '/absent') response.writeHead(404).end('no such release');
  else if (url === '/huge') response.writeHead(200, { 'content-length': 2 ** 32 }).flushHeaders();
  else if (url === '/cut')
    response.writeHead(200, { 'content-length': 9 }).write('half', () => request.socket.destroy());
  else response.end(url === '/file' ? BYTES : '');
});
await once(web.listen(0, '127.0.0.1'), 'listening');
afterAll(() => void web.close().closeAllConnections());

const http = (id, more = {}) => ({
  id,
  type: 'http',
  target: 'local',
  url: `http://127.0.0.1:${web.address().port}/${id}`,
  on_error: 'continue',
  ...more,
});
const FILE = '{{ outputs.file.file }}';
const team = await serveTeam(
  projectFiles({
    web: {
      steps: [
        http('file', { save_to: 'release.bin' }),
        http('moved', { method: 'PUT', body: FILE }),
        http('form', {
          method: 'POST',
          headers: { 'Content-Type': 'multipart/form-data' },
          body: {
            note: 'é',
            plain: FILE,
            named: { filename: 'b.gz', content_type: 'application/gzip', content: FILE },
          },
        }),
        http('packed', { save_to: 'as-sent' }),
        { ...http('packed', { save_to: 'unpacked', headers: { 'Accept-Encoding': 'gzip' } }), id: 'asked' },
        ...['absent', 'huge', 'cut'].map((id) => http(id, { save_to: id })),
        shell('large', 'head -c 30000000 /dev/zero', { stdout_to: 'large' }),
        http('early', { method: 'PUT', body: '{{ outputs.large.file }}' }),
      ],
    },
    take: {
      inputs: [
        { name: 'one', schema: { type: 'file' } },
        { name: 'more', schema: { type: 'array', items: { type: 'file' } }, default: [] },
      ],
      steps: [
        shell('twin', 'cat', { for_each: '{{ inputs.more }}', stdin: '{{ item }}', stdout_to: 'twin' }),
      ],
    },
    ask: { steps: [prompt('which', { schema: { type: 'file' } })] },
  }),
  { ann: ['operator'], eve: ['viewer'] },
);
const { api, cwd, request, remote, cli, databaseUrl } = team;
await writeFile(join(cwd, 'a "b".html'), BYTES);
await writeFile(join(cwd, 'small'), 'small');

test('an http step saves a body and sends a file, whole or not at all', async () => {
  const run_id = await start(api, 'web');
  await eventLike(api, run_id, { event: 'awaiting_input', step_id: 'early', reason: 'recovery' });
  const { steps } = await api.getRun(run_id);
  const { file, packed, asked, absent, huge, cut, early } = Object.fromEntries(
    steps.map(({ step_id, outputs, error }) => [step_id, { ...outputs, error }]),
  );
  expect(file).toEqual({
    status: 200,
    headers: expect.anything(),
    error: null,
    file: expect.objectContaining({ sha256: hashOf(BYTES) }),
  });
  expect([received.get('/put').type, hashOf(received.get('/put').body)]).toEqual([
    'application/octet-stream',
    hashOf(BYTES),
  ]);

  const { type, body } = received.get('/form');
  const form = await new Response(body, { headers: { 'content-type': type } }).formData();
  const partOf = async (part) => [part.name, part.type, hashOf(Buffer.from(await part.arrayBuffer()))];
  expect([form.get('note'), await partOf(form.get('plain')), await partOf(form.get('named'))]).toEqual([
    'é',
    ['release.bin', 'application/octet-stream', hashOf(BYTES)],
    ['b.gz', 'application/gzip', hashOf(BYTES)],
  ]);

  expect([packed.file.sha256, asked.file.sha256]).toEqual([hashOf(PACKED), hashOf('packed')]);
  expect([absent.body, absent.error.code, huge.error.code, cut.error.code]).toEqual([
    'no such release',
    'http_status',
    'limit',
    'connection',
  ]);
  expect(early.error.code).toBe('interrupted');
  expect((await api.listArtifacts(run_id)).artifacts.map(({ name }) => name)).toEqual([
    'release.bin',
    'as-sent',
    'unpacked',
    'large',
  ]);
});

test.each([
  ['through a server', remote('ann')],
  ['on the database', {}],
])('the command line uploads paths, lists files and writes one out, %s', async (_way, env) => {
  const inputs = ['--input', 'one=a "b".html', '--input', 'more=["small", "~/a \\"b\\".html"]'];
  const { code, stdout } = await cli(['run', 'service_runbook:take', '--json', ...inputs], env);
  const runId = JSON.parse(stdout.split('\n')[0]).run_id;
  expect(code).toBe(0);
  expect((await cli(['artifacts', runId], env)).stdout).toMatch(/^twin +5 bytes +twin\[0\] +[\da-f-]{36} /m);

  const ambiguous = await cli(['artifacts', runId, 'twin'], env);
  const [, id] = /(\S+) {2}twin\[1\]/.exec(ambiguous.stderr);
  expect([ambiguous.code, ambiguous.stdout]).toEqual([2, '']);
  const variables = {
    DATABASE_URL: databaseUrl,
    PLAYBOOK_VAULT_KEY: Buffer.alloc(32, 7).toString('base64'),
    ...env,
  };
  await runProgram('sh', ['-c', '"$@" > out', 'sh', process.execPath, CLI, 'artifacts', runId, id], {
    cwd,
    env: variables,
  });
  expect(hashOf(await readFile(join(cwd, 'out')))).toBe(hashOf(BYTES));
});

test('a path that cannot be read is refused before anything is stored, and an answer may be a path', async () => {
  const count = async () => (await query(databaseUrl, 'select from playbook_artifacts')).length;
  const before = await count();
  const refusals = [];
  for (const inputs of [['one=absent'], ['one=playbooks'], ['one=small', 'other=1']])
    refusals.push(
      (
        await cli(
          ['run', 'service_runbook:take', ...inputs.flatMap((each) => ['--input', each])],
          remote('ann'),
        )
      ).stderr,
    );
  expect(refusals).toEqual(
    [/there is no absent/, /is a folder/, /^There is no input "other"/].map((words) =>
      expect.stringMatching(words),
    ),
  );
  expect(await count()).toBe(before);

  const { stdout } = await cli(
    ['run', 'service_runbook:ask', '--json', '--answer', 'which=small'],
    remote('ann'),
  );
  expect(stdout).toContain(hashOf('small'));
});

test('a download is an attachment whatever its name, is audited, and is not for viewers', async () => {
  const upload = (as) =>
    request('POST', `/artifacts?name=${encodeURIComponent('é".html')}`, { as, body: '<script>' });
  expect((await upload('eve')).status).toBe(403);
  const one = await (await upload('ann')).json();
  const runId = await start(team.as('ann'), 'take', { one });
  const path = `/playbook-runs/${runId}/artifacts/${encodeURIComponent(one.name)}`;
  expect((await request('GET', path, { as: 'eve' })).status).toBe(403);

  const response = await request('GET', path, { as: 'ann' });
  expect(Object.fromEntries(response.headers)).toMatchObject({
    'content-type': 'application/octet-stream',
    'content-disposition': expect.stringMatching(/^attachment;/),
    'content-length': '8',
    'x-content-type-options': 'nosniff',
  });
  expect(await response.text()).toBe('<script>');
  expect(await team.as('ann').readArtifact(runId, one.artifact)).toMatchObject(one);
  expect((await api.readAudit()).entries).toContainEqual(
    expect.objectContaining({
      actor: 'ann',
      action: 'artifact.downloaded',
      run_id: runId,
      detail: { artifact: one.artifact, size: 8 },
    }),
  );
});

test('an upload is refused by its length at once, and one that is cut leaves nothing', async () => {
  const open = (name, length) =>
    httpRequest(`${team.url}/api/v1/artifacts?name=${name}`, {
      method: 'POST',
      headers: { authorization: `Bearer ${team.token}`, 'content-length': length },
    }).on('error', () => {});
  const huge = open('huge', 2 ** 31 + 1);
  huge.flushHeaders();
  expect((await once(huge, 'response'))[0].statusCode).toBe(413);
  huge.destroy();

  const rows = () => query(databaseUrl, `select from playbook_artifacts where name = 'half'`);
  const half = open('half', 2 * BYTES.length);
  half.write(BYTES);
  await expect.poll(rows).toHaveLength(1);
  half.destroy();
  await expect.poll(rows).toHaveLength(0);
  expect((await request('POST', '/artifacts?name=../x', { as: 'ann', body: '' })).status).toBe(400);
});

test('an agent gives a text as a file', async () => {
  const tool = await connectAgent(cwd, remote('ann'));
  const one = await tool('upload_file', { name: 'patch.sql', text: 'select 1' });
  const { run_id } = await tool('start_run', { playbook: 'service_runbook:take', inputs: { one } });
  expect((await ended(api, run_id)).inputs.one.sha256).toBe(hashOf('select 1'));
});
