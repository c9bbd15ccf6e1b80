import { readFile, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import pg from 'pg';
import { expect, test, vi } from 'vitest';
import { runIdIn, useProjects } from '../cli/fixtures.js';
import { runCli } from '../support/cli.js';
import { VAULT_KEY } from '../support/core.js';
import { createDatabase, query } from '../support/database.js';
import { postgresProgram } from '../support/postgres.js';
import { openTerminal } from '../support/terminal.js';

const project = useProjects();
const PAGE = await readFile(new URL('free-space-in-postgres.md', import.meta.url), 'utf8');

test('the page runs against a real server, survives kill -9, and exports as a postmortem', async ({
  onTestFinished,
}) => {
  const shop = await createDatabase({ empty: true });
  onTestFinished(() => shop.drop());
  await query(
    shop.url,
    `create table audit_log as
       select now() - (n % 2) * interval '2 years' as at, repeat('x', 200) as note from generate_series(1, 20000) n`,
  );
  const reader = new pg.Client(shop.url);
  await reader.connect();
  onTestFinished(() => reader.end());
  const { host, port, user, database } = reader;

  const { cwd, env, start } = await project({ 'free-space.md': PAGE });
  Object.assign(env, {
    PLAYBOOK_VAULT_KEY: VAULT_KEY,
    PGHOST: host,
    PGPORT: String(port),
    PGUSER: user,
    PATH: `${dirname(postgresProgram('psql'))}:${process.env.PATH}`,
  });
  const cli = (...args: string[]) => runCli(args, { cwd, env });
  const first = await cli('run', 'free-space.md', '--target', 'local');
  expect([first.code, first.stdout]).toEqual([3, expect.stringContaining('needs a value for <database>')]);
  const runId = runIdIn(first.stdout);
  const answer = async (...words: string[]) => (await cli('answer', runId, ...words)).stdout;

  await answer('find-what-is-large', 'fill', '--value', `database=${database}`);
  await answer('find-what-is-large', 'run');
  expect(await answer('find-what-is-large-2', 'run')).toMatch(/^audit_log\|\d+ kB$/m);
  await answer('tell-the-tables-owners', 'done', '--comment', 'They agree.');
  await answer('if-old-rows-can-go', 'fill', '--value', 'table=audit_log');
  await answer('if-old-rows-can-go', 'run');

  // A reader's lock holds up the rewrite, so that the worker dies in the middle of it.
  await reader.query('begin; lock table audit_log in access share mode');
  const worker = start('answer', runId, 'if-old-rows-can-go-2', 'run');
  await vi.waitUntil(
    async () =>
      (await query(shop.url, "select from pg_locks where relation = 'audit_log'::regclass and not granted"))
        .length > 0,
    { timeout: 45_000 },
  );
  worker.child.kill('SIGKILL');
  await worker.exitCode();
  await reader.end();

  expect((await cli('attach', runId)).stdout).toContain('was interrupted by a restart');
  await answer('if-old-rows-can-go-2', 'resume');
  expect(Number(/^Freed (\d+) kB$/m.exec(await answer('if-old-rows-can-go-3', 'run'))[1])).toBeGreaterThan(
    2_000,
  );
  expect(await answer('if-nothing-can-go', 'skip_section', '--section', 'If nothing can go')).toContain(
    'Run completed',
  );
  expect(await query(shop.url, 'select count(*)::int from audit_log')).toEqual([{ count: 10_000 }]);

  const { stdout: postmortem } = await cli('export', runId);
  for (const text of [
    'Postgres is running out of disk',
    'fill: table=audit',
    'done by hand',
    'They agree.',
    'The step was interrupted',
    'Outcome, after up to ',
    'vacuumdb --full --table audit_log',
    `PGDATABASE=${database}`,
    'If nothing can go',
  ])
    expect(postmortem).toContain(text);
  expect(postmortem).not.toContain('Freed 301989888');
}, 120_000);

test('on a terminal it shows the prose, and takes a value, an edit and a skip', async (context) => {
  const page =
    '# Greet\n\nSay **hello** first.\n\n```\n$ echo hello <name>\nhello you\n```\n\n## Then\n\n```sh\necho one\n```\n\n```sh\necho two\n```\n\n## Call\n\nPhone the owner.\n';
  const { cwd, env } = await project({ 'greet.md': page });
  const terminal = await openTerminal(context, ['run', 'greet.md', '--target', 'local'], {
    cwd,
    env: { ...env, PLAYBOOK_VAULT_KEY: VAULT_KEY, EDITOR: 'sed -i s/hello/goodbye/' },
  });
  const choose = async (question: string | RegExp, downs: number) => {
    await terminal.read(question);
    await terminal.press(...Array(downs).fill('Down'), 'Enter');
  };
  await choose('needs a value for <name>', 0);
  await terminal.answer(/◆ +<name>/, 'world');
  await choose(/echo hello world[^]*◆ +Run step/, 3);
  await choose(/echo goodbye world[^]*◆ +Run step/, 1);
  await choose(/run: echo one[^]*◆ +Run step/, 5);
  await choose(/Phone the owner\.[^]*◆ +Step call is for you/, 2);
  expect(await terminal.exitCode()).toBe(0);
  const shown = await terminal.text();
  expect(shown).toMatch(/│ goodbye world/);
  expect(shown.match(/Say hello first/g)).toHaveLength(1);
  expect(shown).toContain('1 step completed, 3 skipped');
});

test('flags answer a page that nobody attends, and --no-input names those that are missing', async () => {
  const { cwd, env } = await project({ 'greet.md': '## Greet\n\n```sh\necho hello <your name>\n```\n' });
  const cli = (...flags: string[]) =>
    runCli(['run', 'greet.md', '--target', 'local', '--no-input', ...flags], {
      cwd,
      env: { ...env, PLAYBOOK_VAULT_KEY: VAULT_KEY },
    });
  expect((await cli()).stderr).toContain('--answer greet=VALUE\n  --value your_name=TEXT');
  expect(await cli('--answer', 'greet=run', '--value', 'your_name=you')).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^hello you$/m),
  });
});

test('a rerun of a page that has gained a block asks about the new one, and repeats none', async () => {
  const pageOf = (...scripts: string[]) =>
    `## Fix\n\n${scripts.map((each) => `\`\`\`sh\n${each}\n\`\`\`\n`).join('\n')}`;
  const [one, two] = ['echo one >> ledger', 'echo two >> ledger'];
  const { cwd, env } = await project({ 'fix.md': pageOf(one, two, 'false') });
  const cli = (...args: string[]) => runCli(args, { cwd, env: { ...env, PLAYBOOK_VAULT_KEY: VAULT_KEY } });
  const answers = (...pairs: string[]) => pairs.flatMap((pair) => ['--answer', pair]);
  const first = await cli(
    'run',
    'fix.md',
    '--target',
    'local',
    ...answers('fix=run', 'fix-2=run', 'fix-3=abort'),
  );
  await writeFile(join(cwd, 'fix.md'), pageOf('echo new >> ledger', one, two, 'echo mended >> ledger'));
  const all = answers('fix=run', 'fix-2=run', 'fix-3=run', 'fix-4=run');
  expect((await cli('rerun', runIdIn(first.stdout), '--force', ...all)).code).toBe(0);
  expect(await readFile(join(cwd, 'ledger'), 'utf8')).toBe('one\ntwo\nnew\nmended\n');
});
