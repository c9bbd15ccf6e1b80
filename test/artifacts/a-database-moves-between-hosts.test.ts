import { createHash } from 'node:crypto';
import { readdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { spawnServer } from '../support/cli.js';
import { VAULT_KEY } from '../support/core.js';
import { createDatabase, query } from '../support/database.js';
import { needProgram } from '../support/needs.js';
import { createProject } from '../support/project.js';
import { ended, eventLike, projectFiles, start } from '../support/runs.js';
import { startSshd } from '../support/sshd.js';

const ROWS = 'select count(*), md5(string_agg(blob::text, $$$$ order by n)) from blobs';
const ssh = (id, host, run, more = {}) => ({
  id,
  type: 'ssh',
  target: `host:${host}`,
  cwd: '~',
  run,
  ...more,
});

test('a dump goes from one host to another byte for byte, though the server is killed in it and after it', async (context) => {
  for (const program of ['sshd', 'pg_dump']) needProgram(context, program);
  const [old, fresh] = await Promise.all([startSshd(), startSshd()]);
  const databases = await Promise.all([
    createDatabase(),
    createDatabase({ empty: true }),
    createDatabase({ empty: true }),
  ]);
  const [own, source, copy] = databases;
  await query(
    source.url,
    'create table blobs as select n, sha512(n::text::bytea) as blob from generate_series(1, 60000) n',
  );

  const steps = [
    // The first attempt stops after its output, so it is killed with its file half stored.
    ssh('dump', 'old', 'pg_dump -Fc -d {{ inputs.source }} | tee sent; [ -e go ] || sleep 600', {
      stdout_to: 'db.dump',
    }),
    ssh('between', 'fresh', 'echo waiting; [ -e go ] || sleep 600'),
    { id: 'keep', type: 'copy', target: 'host:fresh', artifact: '{{ outputs.dump.file }}', to: '~/arrived' },
    ssh('restore', 'fresh', 'pg_restore --exit-on-error -d {{ inputs.copy }}', {
      stdin: '{{ outputs.dump.file }}',
    }),
  ];
  const cwd = await createProject(
    projectFiles(
      { move: { inputs: [{ name: 'source' }, { name: 'copy' }], steps } },
      { hosts: { old: old.host, fresh: fresh.host } },
    ),
  );
  const boot = () => spawnServer({ cwd, databaseUrl: own.url, env: { PLAYBOOK_VAULT_KEY: VAULT_KEY } });
  let server = await boot();
  onTestFinished(async () => {
    await server.kill('SIGKILL');
    await Promise.all([old.stop(), fresh.stop(), ...databases.map(({ drop }) => drop())]);
  });
  const runId = await start(server.api, 'move', { source: source.url, copy: copy.url });

  async function killAndResume(step_id, { home }, filesMeanwhile) {
    await server.kill('SIGKILL');
    server = await boot();
    await eventLike(server.api, runId, { event: 'awaiting_input', step_id });
    expect((await server.api.listArtifacts(runId)).artifacts).toHaveLength(filesMeanwhile);
    await writeFile(join(home, 'go'), '');
    await server.api.answer(runId, { step_id, value: 'resume' });
  }
  await expect.poll(() => query(own.url, 'select from playbook_artifact_chunks')).not.toHaveLength(0);
  await killAndResume('dump', old, 0);
  await eventLike(server.api, runId, { event: 'stdout', step_id: 'between' });
  await killAndResume('between', fresh, 1);

  const run = await ended(server.api, runId);
  expect([run.state, run.steps.map(({ attempt }) => attempt)]).toEqual(['completed', [2, 2, 1, 1]]);
  const hashOf = async (...path) =>
    createHash('sha256')
      .update(await readFile(join(...path)))
      .digest('hex');
  const { sha256, size } = run.steps[0].outputs.file;
  expect([await hashOf(old.home, 'sent'), await hashOf(fresh.home, 'arrived')]).toEqual([sha256, sha256]);
  expect(size).toBeGreaterThan(2 * 2 ** 20);
  expect(await query(copy.url, ROWS)).toEqual(await query(source.url, ROWS));
  expect(await query(own.url, 'select sha256 from playbook_artifacts')).toEqual([{ sha256 }]);
  expect(await readdir(fresh.home)).toEqual(['arrived', 'go']);
});
