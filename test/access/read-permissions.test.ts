import { createHmac, randomUUID } from 'node:crypto';
import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { API_CHECKS, CONSOLE_CHECKS } from '../../src/services/access/guard.js';
import { adminApiFor } from '../../src/services/requests/admin-api-for.js';
import { apiFor } from '../../src/services/requests/api-for.js';
import { consoleApiFor } from '../../src/services/requests/console-api-for.js';
import { personalTokenApiFor } from '../../src/services/requests/personal-tokens.js';
import {
  allEvents,
  approval,
  call,
  ended,
  eventLike,
  playbookText,
  prompt,
  set,
  start,
} from '../support/runs.js';
import { connectAgent, serveTeam } from './team.js';

const SEC = { permissions: { read: ['sec'] } };
const QUICK = { steps: [set('a', 1)] };
const ASKS = { steps: [prompt('q')] };
const FAILS = { steps: [set('a', '{{ 1 / 0 }}')] };
const TAKES = { inputs: [{ name: 'file', schema: { type: 'file' } }], ...QUICK };
const alerted = (name: string) => ({ id: 'page', type: 'alert', match: { alertname: name } });

const PLAYBOOKS: Record<string, [object, object?]> = {
  open: [QUICK],
  breach: [QUICK, SEC],
  breaches: [QUICK],
  'secret-question': [ASKS, SEC],
  'calls-breach': [{ steps: [call('breach')] }],
  helper: [QUICK],
  'calls-helper': [{ steps: [call('helper')] }, SEC],
  'secret-lock': [{ lock: 'db', ...ASKS }, SEC],
  'waits-for-lock': [{ lock: 'db', ...QUICK }],
  'fails-at-lock': [{ lock: { key: 'db', on_busy: 'fail' }, ...QUICK }],
  'secret-file': [TAKES, SEC],
  takes: [TAKES],
  'secret-alert': [QUICK, { ...SEC, triggers: [alerted('Leak')] }],
  'secret-hook': [
    { inputs: [{ name: 'suspect', schema: { type: 'integer' } }], ...QUICK },
    {
      ...SEC,
      triggers: [{ id: 'push', type: 'webhook', secret: 'hook', inputs: { suspect: '{{ payload }}' } }],
    },
  ],
};

const team = await serveTeam(
  Object.fromEntries(
    Object.entries(PLAYBOOKS).map(([id, [runtime, top]]) => [
      `playbooks/${id}.yaml`,
      playbookText(id, runtime, top),
    ]),
  ),
  { insider: ['operator', 'sec'], outsider: ['operator', 'ops'] },
  { PLAYBOOK_SECRET_HOOK: 'hook-key' },
);
const { api, request, cwd } = team;
const [insider, outsider] = [team.as('insider'), team.as('outsider')];

const ref = (id: string) => `service_runbook:${id}`;
const finished = async (id: string, inputs = {}) =>
  (await ended(api, await start(insider, id, inputs))).run_id;
const idsListedBy = async (who, query = {}) =>
  (await who.listRuns({ limit: 500, ...query })).runs.map((run) => run.run_id);
const sees = (who, runId: string) =>
  who.getRun(runId).then(
    () => true,
    (error) => (error.code === 'run_not_found' ? false : Promise.reject(error)),
  );

async function waiting(id: string) {
  const runId = await start(insider, id);
  await eventLike(api, runId, { event: 'awaiting_input' });
  return runId;
}

/** Writes or deletes a playbook's file. Listing the catalogue has the server read it now, and not within a second. */
async function edit(id: string, text: string | undefined) {
  const path = join(cwd, 'playbooks', `${id}.yaml`);
  await (text === undefined ? rm(path) : writeFile(path, text));
  await api.listPlaybooks();
}

test('every method of the API and of the console has a check', () => {
  const [actor, services] = [{ name: 'anyone', role: 'viewer' }, {}] as any;
  const methods = {
    ...apiFor(actor, services),
    ...adminApiFor(actor, services),
    ...personalTokenApiFor(actor, services),
  };
  expect(Object.keys(API_CHECKS).toSorted()).toEqual(Object.keys(methods).toSorted());
  expect(Object.keys(CONSOLE_CHECKS).toSorted()).toEqual(
    Object.keys(consoleApiFor(actor, services)).toSorted(),
  );
});

describe('the catalogue', () => {
  test('lists neither a restricted playbook nor one that calls it', async () => {
    const refsFor = async (who) => (await who.listPlaybooks()).playbooks.map((each) => each.id);
    expect(await refsFor(outsider)).toEqual([
      'breaches',
      'fails-at-lock',
      'helper',
      'open',
      'takes',
      'waits-for-lock',
    ]);
    expect(await refsFor(insider)).toEqual(Object.keys(PLAYBOOKS).toSorted());
    await expect(start(outsider, 'calls-breach')).rejects.toMatchObject({ code: 'playbook_not_found' });
  });

  test('suggests only what may be read', async () => {
    await expect(insider.getPlaybook(ref('breac'))).rejects.toThrow(`Did you mean ${ref('breach')}?`);
    await expect(outsider.getPlaybook(ref('breach'))).rejects.toThrow(`Did you mean ${ref('breaches')}?`);
    await expect(outsider.getPlaybook(ref('calls-breac'))).rejects.toThrow('`playbook list` shows');
  });

  test('shows an invalid file only to those who could surely read it', async () => {
    const bad = { steps: [{ id: 'a', type: 'nothing' }] };
    const files = {
      'bad-open': playbookText('bad-open', bad),
      'bad-syntax-open': `${playbookText('bad-syntax-open', QUICK, { permissions: { run: ['ops'] } })}x: [`,
      'bad-restricted': playbookText('bad-restricted', bad, SEC),
      'bad-caller': playbookText('bad-caller', { steps: [call('breach', { with: { no: 1 } })] }),
      'bad-near': playbookText('bad-near', { steps: [call('secret-fil')] }),
      'bad-syntax': `${playbookText('bad-syntax', QUICK, SEC)}x: [`,
      'bad-key': playbookText('bad-key', QUICK, { permissions: { raed: ['sec'] } }),
      'bad-name': playbookText('bad-name', QUICK, { permisions: SEC.permissions }),
      'bad-place': playbookText('bad-place', { ...QUICK, ...SEC }),
      'bad-value': playbookText('bad-value', QUICK, { permissions: { read: 'sec' } }),
      'bad-side-file': 'scrape_configs: []',
    };
    for (const [id, text] of Object.entries(files)) await edit(id, text);
    const invalidFor = async (who) =>
      (await who.listPlaybooks()).invalid.map(({ file }) => file.slice(10, -5));
    expect((await invalidFor(api)).toSorted()).toEqual(Object.keys(files).toSorted());
    expect(await invalidFor(outsider)).toEqual(['bad-open', 'bad-syntax-open']);
    expect(await invalidFor(insider)).toEqual([
      'bad-caller',
      'bad-near',
      'bad-open',
      'bad-restricted',
      'bad-syntax-open',
    ]);
    await expect(insider.getPlaybook(ref('bad-caller'))).rejects.toMatchObject({ code: 'invalid_playbook' });
    await expect(outsider.getPlaybook(ref('bad-caller'))).rejects.toMatchObject({
      code: 'playbook_not_found',
    });
    for (const id of Object.keys(files)) await edit(id, undefined);
  });
});

describe('runs', () => {
  test('a tree is hidden whole, whether its root or a sub-playbook is restricted', async () => {
    for (const id of ['calls-breach', 'calls-helper']) {
      const root = await finished(id);
      const tree = [root, (await api.getRun(root)).steps[0].subrun_id];
      for (const runId of tree)
        expect([await sees(insider, runId), await sees(outsider, runId)]).toEqual([true, false]);
    }
    expect(await idsListedBy(outsider, { playbook: ref('helper') })).toEqual([]);
    expect(await idsListedBy(insider, { playbook: ref('helper') })).toHaveLength(1);
  });

  test('pages are full, and their cursors do not count what lies between', async () => {
    const shown = [];
    for (let count = 0; count < 4; count++)
      shown.unshift((await Promise.all([finished('open'), finished('breach')]))[0]);
    const first = await outsider.listRuns({ limit: 2 });
    const second = await outsider.listRuns({ limit: 2, cursor: first.next_cursor });
    expect([...first.runs, ...second.runs].map((run) => run.run_id)).toEqual(shown);
    expect([first.next_cursor, second.next_cursor]).toEqual([expect.stringMatching(/^[0-9a-f]{32}$/), null]);
    for (const cursor of ['5', '0'.repeat(32)])
      await expect(outsider.listRuns({ cursor })).rejects.toThrow(
        'The cursor is not one that an earlier page gave.',
      );
  });

  test('no filter, inbox or metric finds a hidden run', async () => {
    const runId = await waiting('secret-question');
    const filters = [
      { status: 'awaiting_input' },
      { id: runId.slice(0, 8) },
      { playbook: ref('secret-question') },
    ];
    const read = async (as: string, path: string) => (await request('GET', path, { as })).text();
    for (const filter of filters)
      expect([await idsListedBy(insider, filter), await idsListedBy(outsider, filter)]).toEqual([
        [runId],
        [],
      ]);
    expect(await read('insider', '//internal/inbox')).toContain(runId);
    expect(JSON.parse(await read('outsider', '//internal/inbox'))).toEqual({ items: [], is_cut: false });

    const [whole, part] = [await read('insider', '//metrics'), await read('outsider', '//metrics')];
    expect(whole).toContain('playbook_open_prompts{reason="prompt"} 1');
    expect(whole).toContain(`playbook_runs_ended_total{playbook="${ref('helper')}",state="completed"} 1`);
    expect(part).toContain('playbook_open_prompts{reason="prompt"} 0');
    expect(part).toContain(`playbook_runs_ended_total{playbook="${ref('open')}",state="completed"} 4`);
    expect(part).not.toMatch(/secret-|breach"|helper/);
    await api.cancel(runId);
  });

  test('a run that starts later is hidden while it waits', async () => {
    const { run_id } = await insider.startRun({ playbook: ref('breach'), at: '1h' });
    expect(await idsListedBy(insider, { status: 'pending' })).toContain(run_id);
    expect(await idsListedBy(outsider, { status: 'pending' })).toEqual([]);
    await expect(outsider.cancel(run_id)).rejects.toMatchObject({ code: 'run_not_found' });
    await insider.cancel(run_id);
  });

  test("a lock's hidden holder is named in no field, event, error or export", async () => {
    const holder = await waiting('secret-lock');
    const [waiter, failed] = [
      await start(outsider, 'waits-for-lock'),
      await start(outsider, 'fails-at-lock'),
    ];
    expect(await eventLike(outsider, waiter, { event: 'awaiting_lock' })).toMatchObject({
      blocked_by: '(hidden)',
    });
    expect((await outsider.getRun(waiter)).blocked_by).toBe('(hidden)');
    expect((await insider.getRun(waiter)).blocked_by).toBe(holder);
    expect(await outsider.exportRun(waiter)).not.toContain(holder);
    expect((await ended(outsider, failed)).error.message).toContain('is held by run (hidden)');

    const peer = await start(insider, 'secret-lock');
    expect(await eventLike(insider, peer, { event: 'awaiting_lock' })).toMatchObject({ blocked_by: holder });
    for (const runId of [peer, holder]) await api.cancel(runId);
    expect((await ended(outsider, waiter)).state).toBe('completed');
  });

  test("a hidden run's file cannot be given as an input, and stays closed in a run that a reader gives it to", async () => {
    const file = await api.uploadArtifact({ name: 'dump', content: new Blob(['bytes']) });
    await ended(api, await start(api, 'secret-file', { file }));
    const refusalOf = (given) => start(outsider, 'takes', { file: given }).catch((error) => error.message);
    expect(await refusalOf(file)).toBe(await refusalOf({ ...file, artifact: randomUUID() }));

    const runId = await finished('takes', { file });
    expect((await insider.listArtifacts(runId)).artifacts).toHaveLength(1);
    expect((await outsider.listArtifacts(runId)).artifacts).toEqual([]);
    await expect(outsider.readArtifact(runId, 'dump')).rejects.toMatchObject({ code: 'not_found' });
    expect(await refusalOf(file)).toContain('is not one that outsider may have');
  });
});

describe('triggers', () => {
  const refusalsFor = async (who, id: string) => (await who.listRefusals({ playbook: ref(id) })).refusals;

  test("an outsider's alert starts nothing, and only readers are told", async () => {
    const alerts = [
      { status: 'firing', labels: { alertname: 'Leak' }, fingerprint: 'f', startsAt: '2026-01-01T00:00:00Z' },
    ];
    const send = async (as: string) => (await request('POST', '/alerts', { as, body: { alerts } })).json();
    expect(await send('outsider')).toEqual({ runs: [], refused: [] });
    expect(await refusalsFor(insider, 'secret-alert')).toMatchObject([{ error: { code: 'forbidden' } }]);
    expect(await send('insider')).toMatchObject({ runs: [{ created: true }] });
    expect(await send('outsider')).toEqual({ runs: [], refused: [] });
  });

  test("a trigger's last run and refusal stay hidden once its playbook is opened", async () => {
    const triggersFor = async (who) => (await who.listTriggers()).triggers;
    expect(await triggersFor(outsider)).toEqual([]);
    await edit('secret-alert', playbookText('secret-alert', QUICK, { triggers: [alerted('Leak')] }));
    expect(await triggersFor(outsider)).toMatchObject([{ id: 'page', last_run: null, last_refusal: null }]);
    expect((await triggersFor(insider))[0]).toMatchObject({
      last_run: { run_id: expect.any(String) },
      last_refusal: { playbook: ref('secret-alert') },
    });
    await edit('secret-alert', undefined);
  });

  test("a webhook's sender is not told why its start was refused", async () => {
    const body = '"text"';
    const headers = {
      'x-hub-signature-256': `sha256=${createHmac('sha256', 'hook-key').update(body).digest('hex')}`,
    };
    const reply = await (
      await request('POST', `/hooks/${ref('secret-hook')}/push`, { body, headers })
    ).json();
    expect(reply).toMatchObject({ code: 'invalid_inputs', detail: expect.not.stringContaining('suspect') });
    expect((await refusalsFor(insider, 'secret-hook'))[0].error.message).toContain('suspect');
    expect(await outsider.listRefusals()).toEqual({ refusals: [], next_cursor: null });
  });
});

describe('a change of permissions.read', () => {
  test('hides earlier runs and their callers, and neither a broken nor a deleted file opens them', async () => {
    await edit('later', playbookText('later', QUICK));
    await edit('calls-later', playbookText('calls-later', { steps: [call('later', { when: 'false' })] }));
    const runs = [await finished('later'), await finished('calls-later')];
    const seenBy = (who) => Promise.all(runs.map((runId) => sees(who, runId)));
    expect(await seenBy(outsider)).toEqual([true, true]);
    const restricted = playbookText('later', QUICK, SEC);
    for (const text of [restricted, `${restricted}x: [`, playbookText('later', { steps: 1 }), undefined]) {
      await edit('later', text);
      expect([await seenBy(insider), await seenBy(outsider)]).toEqual([
        [true, true],
        [false, false],
      ]);
    }
    expect(await idsListedBy(outsider)).not.toContain(runs[0]);
    await edit('later', playbookText('later', QUICK));
    expect(await seenBy(outsider)).toEqual([true, true]);
  });

  test('does not open a run that began under it, nor a rerun of that run', async () => {
    await edit('once', playbookText('once', FAILS));
    const before = await finished('once');
    await edit('once', playbookText('once', FAILS, SEC));
    const during = (await ended(api, (await insider.rerun(before, { force: true })).run_id)).run_id;
    await edit('once', playbookText('once', FAILS));
    const after = (await insider.rerun(during, { force: true })).run_id;
    expect(await idsListedBy(outsider, { playbook: ref('once') })).toEqual([before]);
    expect(await idsListedBy(insider, { playbook: ref('once') })).toEqual([after, during, before]);
    expect((await outsider.planRerun(before)).force_reasons).toEqual([
      expect.stringMatching(/^Run \(hidden\) has continued/),
    ]);
  });

  test('closes what an approver was shown, and the plan of a rerun that would quote the new text', async () => {
    const asks = { steps: [approval('go'), ...FAILS.steps] };
    await edit('shown', playbookText('shown', asks));
    const runId = await waiting('shown');
    const [{ hash }] = (await outsider.getConsequences(runId, { step_id: 'go' })).choices;
    await outsider.answer(runId, { step_id: 'go', value: 'approve', consequences_hash: hash });
    await ended(api, runId);

    await edit('shown', playbookText('shown', { steps: [...asks.steps, call('breach')] }));
    await expect(outsider.planRerun(runId)).rejects.toMatchObject({ code: 'playbook_not_found' });
    expect((await outsider.getConsequences(runId, { hash })).step_id).toBe('go');

    await edit('shown', playbookText('shown', asks, SEC));
    await expect(outsider.getConsequences(runId, { hash })).rejects.toMatchObject({ code: 'run_not_found' });
    expect((await insider.getConsequences(runId, { hash })).step_id).toBe('go');
  });

  test('ends the open streams of those who lose the run, and no others', async () => {
    await edit('watched', playbookText('watched', ASKS));
    const runId = await waiting('watched');
    const { token } = await (
      await request('POST', `/playbook-runs/${runId}/events-token`, { as: 'outsider' })
    ).json();
    const byToken = await request('GET', `/playbook-runs/${runId}/events?token=${token}`);
    const kept = allEvents(insider, runId);
    const lost = outsider.watch(runId)[Symbol.asyncIterator]();
    while ((await lost.next()).value.event !== 'awaiting_input');

    await edit('watched', playbookText('watched', ASKS, SEC));
    expect(await sees(insider, runId)).toBe(true);
    expect(await byToken.text()).toContain('awaiting_input');
    await expect(lost.next()).rejects.toMatchObject({ code: 'run_not_found' });
    expect((await request('GET', `/playbook-runs/${runId}/events?token=${token}`)).status).toBe(404);
    await insider.answer(runId, { step_id: 'q', value: 'yes' });
    expect((await kept).at(-1)).toMatchObject({ event: 'run_completed' });
  });
});

describe('commands and agents', () => {
  test("a short id finds no hidden run, and a token's limits hold on the database too", async () => {
    const runId = await finished('breach');
    const [shown, listed] = await Promise.all([
      team.cli(['show', runId.slice(0, 8)], team.remote('outsider')),
      team.cli(['runs', '--json'], { PLAYBOOK_TOKEN: team.tokens.outsider }),
    ]);
    expect(shown.stderr).toContain('No run has an id that starts or ends with');
    expect(JSON.parse(listed.stdout).runs.map((run) => run.run_id)).toEqual(await idsListedBy(outsider));
  });

  test('an agent on the database has no group, and so finds nothing restricted', async () => {
    const run_id = await finished('breach');
    const tool = await connectAgent(cwd, { DATABASE_URL: team.databaseUrl });
    expect(
      JSON.stringify([await tool('list_playbooks'), await tool('list_runs'), await tool('list_triggers')]),
    ).not.toMatch(/secret-|breach"/);
    for (const name of ['get_playbook', 'start_run'])
      expect(await tool(name, { playbook: ref('breach') })).toMatch(/^playbook_not_found/);
    for (const name of [
      'follow_run',
      'export_run',
      'get_consequences',
      'answer_prompt',
      'cancel_run',
      'pause_run',
    ])
      expect(await tool(name, { run_id, ...(name === 'answer_prompt' && { step_id: 'a' }) })).toBe(
        `run_not_found: There is no run ${run_id}.`,
      );
  });
});
