import { beforeAll, expect, test } from 'vitest';
import { query } from '../support/database.js';
import { approval, ended, eventLike, projectFiles, prompt, start } from '../support/runs.js';
import { serveTeam } from './team.js';

const { api, as, cli, remote, databaseUrl } = await serveTeam(
  projectFiles({ ask: { steps: [prompt('q'), approval('ok'), prompt('last')] } }),
  { opérateur: ['operator'], viewer: ['viewer'] },
);
const sql = (text) => query(databaseUrl, text);
const verify = (...flags) => cli(['audit', 'verify', ...flags], remote('admin'));
let runId;

beforeAll(async () => {
  const operator = as('opérateur');
  runId = await start(operator, 'ask');
  for (const [step_id, value] of [
    ['q', 'typed-text'],
    ['ok', 'approve'],
  ]) {
    await eventLike(api, runId, { event: 'awaiting_input', step_id });
    await as('viewer')
      .answer(runId, { step_id, value })
      .catch(() => operator.answer(runId, { step_id, value }));
  }
  await api.cancel(runId);
  await ended(api, runId);
  await cli(['secret', 'set', 'key'], remote('admin'), 'hunter2');
  await Promise.all(Array.from({ length: 10 }, () => start(api, 'ask')));
  await sql('create table saved as select * from playbook_audit');
});

test('it says who did what, and holds no refused act and no free text', async () => {
  const { stdout } = await cli(['audit', 'export']);
  const entries = stdout
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(entries.slice(1, 7).map(({ actor, action, run_id }) => [actor, action, run_id])).toEqual([
    ['admin', 'token.created', null],
    ['opérateur', 'run.started', runId],
    ['opérateur', 'run.answered', runId],
    ['opérateur', 'run.approved', runId],
    ['admin', 'run.cancelled', runId],
    ['admin', 'secret.set', null],
  ]);
  expect(stdout).not.toMatch(/typed-text|hunter2/);
  expect(await verify('--expect', entries[3].hash)).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('ends at entry 17'),
  });
  for (const hash of ['abc', '']) expect((await verify('--expect', hash)).code).toBe(1);
});

test.each([
  [`update playbook_audit set actor = 'viewer' where seq = 5`, 'entry 5 has been changed'],
  [`update playbook_audit set ts = ts + interval '1 ms' where seq = 3`, 'entry 3 has been changed'],
  [`update playbook_audit set detail = '{}' where seq = 4`, 'entry 4 has been changed'],
  ['delete from playbook_audit where seq = 5', 'entry 5 has been removed'],
  ['delete from playbook_audit where seq > 15', 'entries 16 to 17 have been removed'],
])('after `%s`, verify says: %s', async (tampering, finding) => {
  await sql(tampering);
  expect(await verify()).toMatchObject({ code: 1, stdout: expect.stringContaining(finding) });
  await sql('truncate playbook_audit; insert into playbook_audit select * from saved');
});

test('an act that cannot be recorded does not happen', async () => {
  const before = await api.listRuns();
  await sql('alter table playbook_audit add constraint shut check (false) not valid');
  await expect(start(api, 'ask')).rejects.toMatchObject({ status: 500 });
  expect((await api.listRuns()).runs).toHaveLength(before.runs.length);
});
