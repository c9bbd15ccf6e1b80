import { createHash, randomBytes } from 'node:crypto';
import { mkdir, readFile, rm, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { afterAll, expect, test } from 'vitest';
import { sweepArtifacts } from '../../src/persistence/artifacts/sweep.js';
import { expireEventsOnce } from '../../src/persistence/events/expire-events.js';
import { openDatabase } from '../../src/persistence/open-database.js';
import { Vault } from '../../src/persistence/vault/vault.js';
import { startCore, VAULT_KEY } from '../support/core.js';
import { query } from '../support/database.js';
import { call, ended, eventLike, playbookText, projectFiles, prompt, shell, start } from '../support/runs.js';

const MIB = 2 ** 20;
const FILE = { name: 'given', schema: { type: 'file' } };
const hashOf = (bytes) => createHash('sha256').update(bytes).digest('hex');
const hash = (id, stdin) => shell(id, 'sha256sum | cut -d" " -f1', { stdin });
const copy = (id, keys) => ({ id, type: 'copy', target: 'local', ...keys });

const { core, dir, databaseUrl, stop } = await startCore({
  files: {
    ...projectFiles(
      {
        make: {
          inputs: [{ name: 'script' }],
          steps: [shell('make', 'eval {{ unchecked(inputs.script) }}', { stdout_to: 'made.bin' })],
          outputs: [{ name: 'file', value: '{{ outputs.make.file }}' }],
        },
        take: { inputs: [FILE], steps: [hash('hash', '{{ inputs.given }}\n')] },
        guess: {
          inputs: [{ name: 'given', schema: { type: 'object' } }],
          steps: [hash('hash', '{{ inputs.given }}')],
        },
        ask: { steps: [prompt('which', { schema: { type: 'file' } }), hash('hash', '{{ outputs.which }}')] },
        optional: {
          inputs: [{ ...FILE, default: null }],
          steps: [{ ...hash('hash', '{{ inputs.given }}'), when: 'inputs.given != null' }],
        },
        poll: {
          steps: [
            shell('poll', 'echo x >> tries; cat tries', {
              stdout_to: 'tries',
              until: 'result.file.size == 6',
              every: '1ms',
            }),
          ],
        },
        parent: {
          steps: [call('make', { with: { script: 'echo inner' } }), hash('hash', '{{ outputs.call.file }}')],
        },
        resume: {
          inputs: [FILE],
          steps: [
            shell('make', 'head -c 100 /dev/urandom', { stdout_to: 'made.bin' }),
            shell('gate', 'test -e open'),
            hash('made', '{{ outputs.make.file }}'),
            hash('given', '{{ inputs.given }}'),
          ],
        },
        misuse: {
          inputs: [FILE],
          steps: [
            shell('make', 'echo x', { stdout_to: 'x' }),
            shell('path', 'cat {{ inputs.given }}'),
            shell('joined', 'cat', { stdin: 'a {{ inputs.given }}' }),
            shell('whole', 'cat', { stdin: '{{ outputs.make }}' }),
            copy('content', { content: '{{ inputs.given }}', to: 'never' }),
            copy('name', { artifact: '{{ inputs.given.name }}', to: 'never' }),
          ].map((step) => ({ ...step, on_error: 'continue' })),
        },
        folder: { steps: [prompt('wait'), copy('conf', { from: 'conf', to: 'out' })] },
      },
      { runtime: { artifact_max_bytes: 5 * MIB } },
    ),
    'playbooks/conf/a.yaml': 'not: a playbook',
    'playbooks/conf/inner/b': 'one',
  },
});
const { db, close } = await openDatabase(
  { DATABASE_URL: databaseUrl },
  { idleInTransactionMs: 60_000, onError() {} },
);
afterAll(() => close().then(stop));

const [ann, bob] = ['ann', 'bob'].map((name) => core.as({ name, role: 'operator' }));
const run = async (id, inputs = {}, api = ann) => ended(api, await start(api, id, inputs));
const upload = (bytes, api = ann) => api.uploadArtifact({ name: 'given.bin', content: new Blob([bytes]) });
const download = async (runId, name) => buffer((await ann.readArtifact(runId, name)).content);
const stdoutOf = (detail, id) => detail.steps.find(({ step_id }) => step_id === id).outputs.stdout;
const stored = async () =>
  (await query(databaseUrl, 'select id from playbook_artifacts')).map(({ id }) => id);

test.each([0, 1, MIB, 2 * MIB + 1])(
  '%i bytes go from an upload to a step and to a download',
  async (size) => {
    const bytes = randomBytes(size);
    const given = await upload(bytes);
    expect(given).toEqual({ artifact: expect.any(String), name: 'given.bin', size, sha256: hashOf(bytes) });
    const detail = await run('take', { given });
    expect(stdoutOf(detail, 'hash')).toBe(given.sha256);
    expect(detail.steps[0].command.stdin).toContain(`given.bin (`);
    expect(hashOf(await download(detail.run_id, 'given.bin'))).toBe(given.sha256);
  },
);

test('the database holds it only sealed, and a chunk that was changed or moved does not open', async () => {
  const { run_id, outputs } = await run('make', { script: 'yes plain-words | head -c 3000000 || :' });
  const chunks = `playbook_artifact_chunks where artifact_seq = (select seq from playbook_artifacts where id = $1)`;
  const rows = await query(databaseUrl, `select sealed from ${chunks} order by number`, [
    outputs.file.artifact,
  ]);
  expect(rows.map(({ sealed }) => sealed.includes('plain-words'))).toEqual([false, false, false]);

  const moved = chunks.replace(' where', ` set sealed = $2 where number = 1 and`);
  await query(databaseUrl, `update ${moved}`, [outputs.file.artifact, rows[0].sealed]);
  await expect(download(run_id, 'made.bin')).rejects.toThrow('was changed in the database');
  expect((await run('take', { given: outputs.file })).error.message).toMatch('was changed in the database');
});

test('a file past the limit is refused, and neither it nor a failed script leaves half a file', async () => {
  const before = await stored();
  const endless = await run('make', { script: 'cat /dev/zero' });
  expect(endless.error).toEqual({
    code: 'limit',
    message: expect.stringContaining('over the limit of 5 MiB'),
  });
  expect((await run('make', { script: 'head -c 3000000 /dev/zero; false' })).error.code).toBe('exit_code');

  const unread = { [Symbol.asyncIterator]: () => expect.unreachable() };
  await expect(ann.uploadArtifact({ name: 'big', content: unread, size: 5 * MIB + 1 })).rejects.toMatchObject(
    { code: 'too_large' },
  );
  expect(await stored()).toEqual(before);
});

test("a later attempt's file takes the place of the earlier one", async () => {
  const before = await stored();
  const { run_id } = await run('poll');
  await sweepArtifacts(db);
  expect((await ann.listArtifacts(run_id)).artifacts).toMatchObject([
    { name: 'tries', size: 6, step_id: 'poll' },
  ]);
  expect((await stored()).length).toBe(before.length + 1);
});

test("a sub-run's file serves its parent, and is listed with it", async () => {
  const detail = await run('parent');
  expect(stdoutOf(detail, 'hash')).toBe(hashOf('inner\n'));
  expect((await ann.listArtifacts(detail.run_id)).artifacts).toMatchObject([
    { run_id: detail.steps[0].subrun_id },
  ]);
});

test('a question takes a file, and an input may be left out', async () => {
  const runId = await start(ann, 'ask');
  await eventLike(ann, runId, { event: 'awaiting_input' });
  const value = await upload('answer');
  for (const wrong of ['given.bin', { ...value, sha256: hashOf('what the approver expects') }])
    await expect(ann.answer(runId, { step_id: 'which', value: wrong })).rejects.toMatchObject({
      code: 'invalid_answer',
    });
  await ann.answer(runId, { step_id: 'which', value });
  expect(stdoutOf(await ended(ann, runId), 'hash')).toBe(value.sha256);
  expect((await run('optional')).steps[0].state).toBe('skipped');
  expect((await run('optional', { given: value })).steps[0].state).toBe('completed');
});

test("a file's id opens nothing to someone who may not have the file", async () => {
  const given = await upload('for ann');
  await expect(start(bob, 'take', { given })).rejects.toThrow('is not one that bob may have');

  const inputs = [FILE];
  const steps = [{ id: 'noop', type: 'set', value: 1 }];
  await writeFile(
    join(dir, 'playbooks/closed.yaml'),
    playbookText('closed', { inputs, steps }, { permissions: { run: ['dba'] } }),
  );
  const dba = core.as({ name: 'ann', role: 'operator', groups: ['dba'] });
  const { run_id } = await run('closed', { given }, dba);
  await expect(start(bob, 'take', { given })).rejects.toMatchObject({ code: 'invalid_inputs' });
  expect((await run('guess', { given }, bob)).error.message).toMatch("is not one of this run's files");
  for (const api of [bob, core.as({ name: 'eve', role: 'viewer', groups: ['dba'] })]) {
    await expect(api.listArtifacts(run_id)).rejects.toMatchObject({ code: 'forbidden' });
    await expect(api.readArtifact(run_id, given.artifact)).rejects.toMatchObject({ code: 'forbidden' });
  }

  // Another member may pass it on to an open playbook, where it stays closed to others.
  const carl = core.as({ name: 'carl', role: 'operator', groups: ['dba'] });
  const open = await run('take', { given }, carl);
  expect((await carl.listArtifacts(open.run_id)).artifacts).toHaveLength(1);
  expect((await bob.listArtifacts(open.run_id)).artifacts).toEqual([]);
  await expect(bob.readArtifact(open.run_id, 'given.bin')).rejects.toMatchObject({ code: 'not_found' });
});

test("a file's description is never taken for its content", async () => {
  const { steps } = await run('misuse', { given: await upload('x') });
  expect(steps.slice(1).map(({ error }) => error.message)).toEqual(
    [/Give it as `stdin`/, /cannot be joined to text/, /add `.file`/, /use `artifact`/, /is not a file/].map(
      (words) => expect.stringMatching(words),
    ),
  );
});

test('the same file, uploaded again, is the same start to an idempotency key', async () => {
  const startWith = async (text) =>
    (
      await ann.startRun({
        playbook: 'service_runbook:take',
        inputs: { given: await upload(text) },
        idempotency_key: 'k',
      })
    ).run_id;
  const [first, again, other] = [await startWith('same'), await startWith('same'), await startWith('other')];
  expect([again === first, other === first]).toEqual([true, false]);
  await Promise.all([ended(ann, first), ended(ann, other)]);
});

test('a run pins a folder as it starts, and the catalogue sees it change', async () => {
  const pinned = await start(ann, 'folder');
  await eventLike(ann, pinned, { event: 'awaiting_input' });
  const { version } = await ann.getPlaybook('service_runbook:folder');
  await writeFile(join(dir, 'playbooks/conf/inner/c'), 'new');
  expect((await ann.getPlaybook('service_runbook:folder')).version).not.toBe(version);
  expect((await ann.listPlaybooks()).invalid).toEqual([]);
  await ann.answer(pinned, { step_id: 'wait', value: 'go' });
  expect((await ended(ann, pinned)).state).toBe('completed');
  expect(await readFile(join(dir, 'out/inner/b'), 'utf8')).toBe('one');
  await expect(readFile(join(dir, 'out/inner/c'))).rejects.toThrow('ENOENT');
  expect((await ann.getSource(pinned)).side_files.map(({ path }) => path)).toEqual([
    'conf/a.yaml',
    'conf/inner/b',
  ]);

  await mkdir(join(dir, 'private'));
  await writeFile(join(dir, 'private/key'), 'key');
  for (const target of ['private', 'private/key']) {
    await symlink(join(dir, target), join(dir, 'playbooks/conf/link'));
    await expect(start(ann, 'folder')).rejects.toThrow('leads through a link to outside');
    await rm(join(dir, 'playbooks/conf/link'));
  }
});

test('files go with the events of the last run that holds them, and an upload that no run takes goes too', async () => {
  const expire = async (runId) => {
    await query(
      databaseUrl,
      `update playbook_runs set finished_at = now() - interval '2 days' where id = $1`,
      [runId],
    );
    await expireEventsOnce(db, { host: '', dir: '', config: '' }, 86_400_000);
    await sweepArtifacts(db);
  };
  const [given, unused] = [await upload('input'), await upload('unused')];
  const first = await run('resume', { given });
  const made = first.steps[0].outputs.file;
  await writeFile(join(dir, 'open'), '');
  const second = await ended(bob, (await bob.rerun(first.run_id)).run_id);
  expect([stdoutOf(second, 'made'), stdoutOf(second, 'given')]).toEqual([made.sha256, given.sha256]);

  await expire(first.run_id);
  await expect(download(first.run_id, 'made.bin')).rejects.toMatchObject({ code: 'events_expired' });
  expect(hashOf(await download(second.run_id, 'made.bin'))).toBe(made.sha256);

  await query(databaseUrl, `update playbook_artifacts set expires_at = now() where id = $1`, [
    unused.artifact,
  ]);
  await expire(second.run_id);
  expect(
    (await stored()).filter((id) => [given, unused, made].some(({ artifact }) => artifact === id)),
  ).toEqual([]);
  expect((await ann.planRerun(second.run_id, { from: 'made' })).force_reasons).toEqual([
    expect.stringContaining('no longer stored (made.bin)'),
  ]);
  await expect(ann.rerun(second.run_id)).rejects.toThrow('given.bin is no longer kept');
});

test('a file opens under a new vault key alone, once the key has been rotated', async () => {
  const { run_id, outputs } = await run('make', { script: 'echo kept' });
  const PLAYBOOK_VAULT_KEY = randomBytes(32).toString('base64');
  const rotation = await new Vault({ PLAYBOOK_VAULT_KEY, PLAYBOOK_VAULT_OLD_KEYS: VAULT_KEY }).rotateKey(
    db,
    'test',
  );
  expect(rotation.problems).toEqual([]);
  await expect(download(run_id, 'made.bin')).rejects.toMatchObject({ code: 'vault_locked' });

  const other = await startCore({
    files: {},
    serve: false,
    env: { DATABASE_URL: databaseUrl, PLAYBOOK_VAULT_KEY },
  });
  const { content } = await other.core
    .as({ name: 'ann', role: 'operator' })
    .readArtifact(run_id, outputs.file.artifact);
  expect(String(await buffer(content))).toBe('kept\n');
  await other.stop();
});
