import { randomUUID } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { createClient } from '../../src/client/index.js';
import {
  approval,
  call,
  ended,
  eventLike,
  playbookText,
  projectFiles,
  set,
  shell,
  start,
} from '../support/runs.js';
import { named, serveCompany } from './company.js';

const notSelf = approval('ok', { allow_self: false });
const company = await serveCompany(
  {
    pair: { steps: [approval('ok', { min_approvals: 2 })] },
    other: { steps: [notSelf] },
    outer: { steps: [call('other')] },
    drop: { steps: [notSelf, shell('drop', 'false', { destructive: true, on_error: 'ask' })] },
    take: { inputs: [{ name: 'file', schema: { type: 'file' } }], steps: [set('a', 1)] },
    quick: { steps: [set('a', 1)] },
  },
  {
    auth: { trusted_proxies: ['127.0.0.1'], identity_header: 'X-User', groups_header: 'X-Groups' },
    files: {
      'playbooks/alerted.yaml': playbookText(
        'alerted',
        { steps: [notSelf] },
        { triggers: [{ id: 'disk', type: 'alert', match: { alertname: 'DiskFull' } }] },
      ),
    },
  },
);
const { url, api, signIn, who } = company;

const proxyHeaders = (name: string, more = {}) => ({ 'x-user': name, 'x-groups': 'ops', ...more });
const throughProxy = (name: string, more = {}) => createClient({ url, headers: proxyHeaders(name, more) });
const withAdminsToken = async (name: string) =>
  company.as((await api.createToken({ name, role: 'operator' })).token);
const approve = (actor, runId: string, step_id = 'ok') => actor.answer(runId, { step_id, value: 'approve' });
const STARTED_IT = { code: 'forbidden', message: expect.stringContaining('started this run') };

async function waiting(starter, playbook: string) {
  const runId = await start(starter, playbook);
  await eventLike(api, runId, { event: 'awaiting_input' });
  return runId;
}

/** Someone new, who has signed in once and made a token. */
async function newPerson() {
  const subject = randomUUID();
  const [oldName, newName] = [`old-${subject}`, `new-${subject}`];
  const { api: session } = await signIn(subject, named(oldName));
  const { token } = await session.createPersonalToken({ label: 'laptop' });
  const rename = async () => (await signIn(subject, named(newName))).api;
  return { subject, oldName, newName, session, token, rename };
}

const WAYS_IN = {
  'their first session': (person) => person.session,
  'a new session': (person) => person.rename(),
  'their personal token': (person) => company.as(person.token),
  'a session made from that token': async (person) =>
    createClient({ url, headers: (await company.signInWithToken(person.token)).headers }),
  'the proxy, under the old name': (person) => throughProxy(person.oldName),
  'the proxy, under the new name': (person) => throughProxy(person.newName.toUpperCase()),
  "an admin's token of the old name": (person) => withAdminsToken(person.oldName.toUpperCase()),
  "an admin's token of the new name": (person) => withAdminsToken(person.newName),
};

describe('after a change of name', () => {
  // What a proxy or an admin's token does is stored under a name alone, as all that 0.1.0 stored is.
  test.each([
    'their first session',
    'their personal token',
    'the proxy, under the old name',
    "an admin's token of the new name",
  ])('what a person did through %s binds them by every way in', async (firstWay) => {
    const person = await newPerson();
    const before = await WAYS_IN[firstWay](person);
    const [half, own, failed] = await Promise.all([
      waiting(api, 'pair'),
      waiting(before, 'other'),
      waiting(before, 'drop'),
    ]);
    await approve(before, half);
    await approve(api, failed);
    await eventLike(api, failed, { event: 'awaiting_input', reason: 'failure' });
    await person.rename();
    const retry = (actor) => actor.answer(failed, { step_id: 'drop', value: 'retry' });

    for (const [way, open] of Object.entries(WAYS_IN)) {
      const after = await open(person);
      await expect(approve(after, half), way).rejects.toMatchObject({ code: 'already_approved' });
      await expect(approve(after, own), way).rejects.toMatchObject(STARTED_IT);
      await expect(retry(after), way).rejects.toMatchObject(STARTED_IT);
    }

    const { session: colleague } = await newPerson();
    await Promise.all([approve(colleague, half), approve(colleague, own), retry(colleague)]);
    for (const runId of [half, own]) expect((await ended(api, runId)).state).toBe('completed');
  });

  test('allow_self still holds in a sub-run, and for the sender of an alert', async () => {
    const person = await newPerson();
    const outer = await start(person.session, 'outer');
    const { step_id } = await eventLike(api, outer, { event: 'awaiting_input' });
    const alert = { status: 'firing', labels: { alertname: 'DiskFull' }, fingerprint: 'f', startsAt: 'now' };
    await company.request('POST', '/alerts', { as: person.token, body: { alerts: [alert] } });
    const [{ run_id: alerted }] = (await api.listRuns({ playbook: 'service_runbook:alerted' })).runs;
    await eventLike(api, alerted, { event: 'awaiting_input' });

    const renamed = await person.rename();
    await expect(approve(renamed, outer, step_id)).rejects.toMatchObject(STARTED_IT);
    await expect(approve(renamed, alerted)).rejects.toMatchObject(STARTED_IT);
    await approve((await signIn(randomUUID(), named(person.oldName))).api, alerted);
  });

  test('the inbox still leaves out what they started or approved', async () => {
    const person = await newPerson();
    const runs = await Promise.all([
      waiting(person.session, 'other'),
      waiting(api, 'pair'),
      waiting(api, 'pair'),
    ]);
    await approve(person.session, runs[1]);
    const { headers } = await signIn(person.subject, named(person.newName));
    const { items } = await (await company.request('GET', '//internal/inbox', { headers })).json();
    expect(runs.map((runId) => items.some(({ run_id }) => run_id === runId))).toEqual([false, false, true]);
  });
});

describe('someone who takes over an old name', () => {
  test('is shown apart, and has nothing of the first holder, who keeps it all', async () => {
    const person = await newPerson();
    const file = await person.session.uploadArtifact({ name: 'file', content: new Blob(['bytes']) });
    const request = { playbook: 'service_runbook:quick', idempotency_key: 'key' };
    const { run_id } = await person.session.startRun(request);
    const renamed = await person.rename();
    const heir = await signIn(randomUUID(), named(person.oldName, ['ops', 'new']));
    expect(await who(heir.headers)).toEqual({
      name: `${person.oldName}#2`,
      role: 'operator',
      groups: ['ops', 'new'],
    });

    for (const stranger of [heir.api, throughProxy(person.oldName)]) {
      await expect(start(stranger, 'take', { file })).rejects.toMatchObject({ code: 'invalid_inputs' });
      expect(await stranger.startRun(request)).toMatchObject({ created: true });
    }
    const [{ id }] = (await renamed.listPersonalTokens()).tokens;
    expect(await heir.api.listPersonalTokens()).toEqual({ tokens: [] });
    await expect(heir.api.revokePersonalToken(id)).rejects.toMatchObject({ code: 'not_found' });
    await expect(api.revokeTokens(person.oldName)).rejects.toThrow(
      new RegExp(`nothing was revoked.*${person.newName}.*${person.oldName}#2`),
    );

    expect(await who(person.token)).toEqual({ name: person.newName, role: 'operator', groups: ['ops'] });
    expect(await renamed.startRun(request)).toMatchObject({ run_id, created: false });
    expect((await ended(api, await start(renamed, 'take', { file }))).state).toBe('completed');
  });

  test('counts as a second person, but not twice by way of the bare name', async () => {
    const person = await newPerson();
    const [first, second] = await Promise.all([waiting(api, 'pair'), waiting(api, 'pair')]);
    await approve(person.session, first);
    await approve(throughProxy(person.oldName), second);
    const { api: heir } = await signIn(randomUUID(), named(person.oldName));

    await approve(heir, first);
    expect((await ended(api, first)).steps[0].outputs.by).toEqual([person.oldName, `${person.oldName}#2`]);
    await expect(approve(heir, second)).rejects.toMatchObject({ code: 'already_approved' });
  });

  test("gets nothing of an admin's token by taking its name", async () => {
    const bot = await withAdminsToken('deploy-bot');
    const file = await bot.uploadArtifact({ name: 'file', content: new Blob(['bytes']) });
    const { api: person } = await signIn(randomUUID(), named('deploy-bot'));
    await expect(start(person, 'take', { file })).rejects.toMatchObject({ code: 'invalid_inputs' });
    const { headers } = await signIn(randomUUID(), named('Admin', []));
    expect(await who(headers)).toEqual({ name: 'Admin#2', role: 'viewer', groups: [] });
  });

  test('gets a name of their own, though others claim it at the same moment', async () => {
    const sessions = await Promise.all([1, 2, 3].map(() => signIn(randomUUID(), named('shared'))));
    const actors = await Promise.all(sessions.map(({ headers }) => who(headers)));
    expect(actors.map(({ name }) => name).toSorted()).toEqual(['shared', 'shared#2', 'shared#3']);
  });
});

test('with subject_header, the proxy names a person whose new name no sign-in has shown', async () => {
  const person = await newPerson();
  const half = await waiting(api, 'pair');
  await approve(person.session, half);
  const config = { ...company.config, auth: { ...company.config.auth, subject_header: 'X-Subject' } };
  await writeFile(
    join(company.cwd, 'playbook.config.yaml'),
    projectFiles({}, config)['playbook.config.yaml'],
  );
  await expect.poll(() => who(proxyHeaders(person.newName))).toBe(401);

  const proxied = throughProxy(person.newName, { 'x-subject': person.subject });
  await expect(approve(proxied, half)).rejects.toMatchObject({ code: 'already_approved' });
  await expect(proxied.createPersonalToken({ label: 'x' })).rejects.toMatchObject({ code: 'forbidden' });
  await approve(throughProxy(person.oldName, { 'x-subject': randomUUID() }), half);
  expect((await ended(api, half)).steps[0].outputs.by).toEqual([person.oldName, `${person.oldName}#2`]);
});
