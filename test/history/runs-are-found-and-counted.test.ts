import { createHmac } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { connectAgent, serveTeam } from '../access/team.js';
import { query } from '../support/database.js';
import { approval, call, ended, eventLike, playbookText, set, start } from '../support/runs.js';

const host = { name: 'host', schema: { type: 'string' } };
const password = { ...host, name: 'password', sensitive: true };
const GATE = { steps: [approval('ok')] };
const { api, as, request, cli, remote, cwd, databaseUrl } = await serveTeam(
  {
    'playbooks/restart.yaml': playbookText(
      'restart',
      { inputs: [host, password], steps: [set('a', 1)] },
      { title: 'Bounce the Café' },
    ),
    'playbooks/hooked.yaml': playbookText(
      'hooked',
      { steps: [call('leaf')] },
      { triggers: [{ id: 'push', type: 'webhook', secret: 'hook' }] },
    ),
    'playbooks/leaf.yaml': playbookText('leaf', { steps: [set('a', 1)] }),
    'playbooks/closed.yaml': playbookText(
      'closed',
      { inputs: [host], ...GATE },
      { permissions: { read: ['sec'] } },
    ),
    'playbooks/gate.yaml': playbookText('gate', GATE),
    'playbooks/counted.yaml': playbookText('counted', GATE),
    'playbooks/yearly.yaml': playbookText('yearly', GATE, {
      triggers: [{ id: 'leap', type: 'cron', schedule: '0 0 29 2 *' }],
    }),
  },
  { ada: ['operator'], bob: ['operator'], vi: ['viewer'] },
  { PLAYBOOK_SECRET_HOOK: 'hook-key' },
);

const restart = async (who, name) =>
  (await ended(api, await start(as(who), 'restart', { host: name, password: 'swordfish' }))).run_id;

async function answered(runId: string, value: 'approve' | 'reject' | 'cancel') {
  await eventLike(api, runId, { event: 'awaiting_input' });
  await (value === 'cancel' ? api.cancel(runId) : api.answer(runId, { step_id: 'ok', value }));
  return (await ended(api, runId)).run_id;
}

const rerunOf = async (runId: string) => (await api.rerun(runId, { force: true })).run_id;

const web1 = await restart('ada', 'web-1.example.com');
const web2 = await restart('bob', 'web-2.example.com');
const db1 = await restart(
  'ada',
  "db-1\0 o'clock ΟΔΟΣΤΡΩΜΑ Straße İzmir DIYARBAKIR ＡＢＣ 東京都のサーバー障害",
);
const hidden = await answered(await start(api, 'closed', { host: 'web-1' }), 'reject');
const signature = `sha256=${createHmac('sha256', 'hook-key').update('{}').digest('hex')}`;
const hook = await request('POST', '/hooks/service_runbook:hooked/push', {
  body: '{}',
  headers: { 'x-hub-signature-256': signature },
});
const hooked = (await ended(api, (await hook.json()).run_id)).run_id;

// The times are out of the order of the runs, as after a clock has been set back.
for (const [id, time] of [
  [web1, '2021-03-05T12:00Z'],
  [web2, '2021-03-01T23:30Z'],
  [db1, '2021-03-02T00:00Z'],
])
  await query(databaseUrl, 'update playbook_runs set created_at = $2 where id = $1', [id, time]);

const idsOf = ({ runs }) => runs.map(({ run_id }) => run_id);

describe.each(['admin', 'vi'])('the history, as %s', (who) => {
  const found = async (filters) => idsOf(await as(who).listRuns(filters));

  test.each([
    [{ actor: 'ada' }, [db1, web1]],
    [{ actor: 'ad' }, []],
    [{ trigger: 'push' }, [hooked]],
    [{ until: '2021-03-01' }, [web2]],
    [{ until: '2021-03-02T00:00Z' }, [web2]],
    [{ until: '2020-01-01' }, []],
    [{ since: '2999-01-01' }, []],
    [{ since: '2021-03-02', until: '2021-03-05' }, [db1, web1]],
    [{ since: '2021-03-02[Asia/Tokyo]', until: '2021-03-02[Asia/Tokyo]' }, [db1, web2]],
    [{ since: '1h', playbook: 'service_runbook:hooked' }, [hooked]],
    [{ until: '7d', actor: 'bob', status: 'completed' }, [web2]],
    [{ search: 'EXAMPLE  rest' }, [web2, web1]],
    [{ search: 'ada web-1' }, [web1]],
    [{ search: 'CAFÉ bounce bob' }, [web2]],
    [{ search: "o'clock & !" }, [db1]],
    [{ search: 'ΟΔΟΣ STRASSE izmir diyarbakır abc' }, [db1]],
    [{ search: '障害 サーバー 東京' }, [db1]],
    [{ search: '害障' }, []],
    [{ search: web2.slice(0, 8) }, [web2]],
    [{ search: `${db1} ada` }, [db1]],
    [{ search: 'swordfish' }, []],
  ])('%j', async (filters, expected) => expect(await found(filters)).toEqual(expected));

  test('a search finds only what may be read', async () =>
    expect(await found({ search: 'web-1' })).toEqual(who === 'admin' ? [hidden, web1] : [web1]));

  test('a filtered list is paged', async () => {
    const filters = { until: '2021-12-31', search: 'restart', limit: 2 };
    const first = await as(who).listRuns(filters);
    const second = await as(who).listRuns({ ...filters, cursor: first.next_cursor });
    expect([idsOf(first), idsOf(second), second.next_cursor]).toEqual([[db1, web2], [web1], null]);
  });
});

test.each([
  [() => api.listRuns({ since: 'yesterday' }), 'since: "yesterday" is not a date or a time'],
  [() => api.listRuns({ until: '2021-02-30' }), 'is not on the calendar'],
  [() => api.listRuns({ until: '0000-01-01' }), 'is before 1970'],
  [() => api.listRuns({ since: '2021-03-01[Mars/Base]' }), 'cannot be used'],
  [() => api.listRuns({ since: '1d', until: '2d' }), 'ends before it begins'],
  [() => api.listRuns({ search: '*' }), 'needs a letter or a digit'],
  [() => api.listRuns({ search: 'a '.repeat(101) }), 'up to 200 characters'],
  [() => api.getPlaybookStats('restart'), 'not a playbook reference'],
  [() => api.getPlaybookStats('service_runbook:leaf', { days: 0 }), 'from 1 to 366'],
  [() => api.getPlaybookStats('service_runbook:leaf', { timezone: 'Mars' }), 'is not a time zone'],
  [() => api.getPlaybookStats('service_runbook:leaf', { timezone: 'BST' }), 'Did you mean Europe/London?'],
  [() => api.listAudit({ action: 'run.exploded' }), 'run.started'],
])('a bad value is refused: %#', (act, words) =>
  expect(act()).rejects.toMatchObject({ code: 'invalid_request', message: expect.stringContaining(words) }),
);

test("the command line reads dates in its own zone, and an agent's tool has the filters too", async () => {
  const day = ['--since', '2021-03-02', '--until', '2021-03-02'];
  const [listed, repeated, agent] = await Promise.all([
    cli(['runs', ...day, '--actor', 'bob', '--search', 'web', '--json'], { TZ: 'Asia/Tokyo' }),
    cli(['runs', '--status', 'failed', '--status', 'completed']),
    connectAgent(cwd, remote('ada')),
  ]);
  expect(idsOf(JSON.parse(listed.stdout))).toEqual([web2]);
  expect(idsOf(await agent('list_runs', { trigger: 'push', since: '1d', search: 'hook' }))).toEqual([hooked]);
  expect(repeated).toMatchObject({ code: 2, stderr: expect.stringContaining('Give --status only once.') });
  expect(await agent('list_runs', { serach: 'hook' })).toMatch(/Unrecognized key.*serach/);
  expect(await agent('start_run', { playbook: 'service_runbook:leaf', limt: 'web-1' })).toMatch(
    /Unrecognized key.*limt/,
  );
});

test('the figures leave cancelled runs out of the rate, and reruns out of the durations', async () => {
  const [quick, slow, failed, cancelled] = await Promise.all(
    (['approve', 'approve', 'reject', 'cancel'] as const).map(async (value) =>
      answered(await start(api, 'counted'), value),
    ),
  );
  const rerun = await answered(await rerunOf(failed), 'approve');
  // They end at 20:00 UTC three days ago, which in Tokyo is on the day after.
  const day = (offset: number) => new Date(Date.now() + offset * 86_400_000).toISOString().slice(0, 10);
  const [date, dateInTokyo] = [day(-3), day(-2)];
  for (const [id, seconds] of [
    [quick, 10],
    [slow, 30],
    [failed, 500],
    [cancelled, 500],
    [rerun, 1],
  ])
    await query(
      databaseUrl,
      `update playbook_runs set finished_at = $2, started_at = $2::timestamptz - $3 * interval '1s' where id = $1`,
      [id, `${date}T20:00Z`, seconds],
    );

  const figures = {
    completed: 3,
    failed: 1,
    cancelled: 1,
    success_rate: 0.75,
    median_ms: 20_000,
    p95_ms: 29_000,
  };
  const statsOf = (options) => as('vi').getPlaybookStats('service_runbook:counted', options);
  const { total, days } = await statsOf({});
  expect([total, days.length]).toEqual([figures, 30]);
  expect(days.filter((each) => each.success_rate !== null)).toEqual([{ date, ...figures }]);
  expect((await statsOf({ timezone: 'Asia/Tokyo' })).days).toContainEqual({ date: dateInTokyo, ...figures });
  expect((await statsOf({ days: 2 })).total).toMatchObject({
    completed: 0,
    success_rate: null,
    median_ms: null,
  });

  const { stdout } = await cli(['stats', 'service_runbook:counted'], remote('vi'));
  expect(stdout).toMatch(/^30 days +3 +1 +1 +75% +20\.0s +29\.0s$/m);
});

test("a sub-run counts for its own playbook, and a hidden run in nobody's figures but its readers'", async () => {
  const totalOf = async (who, id) => (await as(who).getPlaybookStats(`service_runbook:${id}`)).total;
  expect((await totalOf('vi', 'leaf')).completed).toBe(1);
  expect([(await totalOf('admin', 'closed')).failed, (await totalOf('vi', 'closed')).failed]).toEqual([1, 0]);
});

test('the overview keeps a failure until a rerun has completed, however many that takes', async () => {
  const overview = async (who) => (await request('GET', '//internal/overview', { as: who })).json();
  const failures = async () =>
    (await overview('ada')).failed.items.map((run) => [run.run_id, run.rerun_state]);
  const first = await answered(await start(api, 'gate'), 'reject');
  expect(await failures()).toEqual([[first, null]]);
  const second = await answered(await rerunOf(first), 'reject');
  const third = await rerunOf(second);
  await eventLike(api, third, { event: 'awaiting_input' });
  expect(await failures()).toEqual([
    [second, 'awaiting_input'],
    [first, 'failed'],
  ]);

  const later = await api.startRun({ playbook: 'service_runbook:gate', at: '1m' });
  expect(await overview('ada')).toMatchObject({
    questions: { items: [{ run_id: third }] },
    waiting: { items: [] },
    running: { items: [] },
    upcoming: { items: [{ run_id: later.run_id, at: later.start_at }, { trigger: 'leap' }] },
  });
  expect(await overview('vi')).toMatchObject({
    questions: { items: [] },
    waiting: { items: [{ run_id: third }] },
  });
  await answered(third, 'approve');
  expect(await failures()).toEqual([]);
});

test('the audit log is listed newest first, by person, action and date', async () => {
  const first = await api.listAudit({ actor: 'ada', action: 'run.started', since: '1h', limit: 1 });
  const second = await api.listAudit({ actor: 'ada', action: 'run.started', cursor: first.next_cursor });
  expect([...first.entries, ...second.entries]).toMatchObject([
    { run_id: db1, playbook: 'service_runbook:restart' },
    { run_id: web1 },
  ]);
  expect((await api.listAudit({ until: '1h' })).entries).toEqual([]);
  const { stdout } = await cli(['audit', 'list', '--actor', 'bob', '--since', '1h'], remote('admin'));
  expect(stdout.trim().split('\n').slice(1)).toEqual([expect.stringMatching(`bob +run.started +${web2}`)]);
});
