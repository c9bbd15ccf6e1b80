/*
 * What a release stores that takes more to make, or to use, than starting a run and answering it. For the rest, see
 * cases.ts.
 *
 * - `record` makes the state through the product, and returns what must be remembered of it. That goes in shown.json.
 * - `reopen` shows that today's code uses that state. It gets a server on the restored database, and what `record` returned.
 *
 * Add exhibits, and never change what one records, since earlier releases have recorded it. An exhibit's `files` are in
 * both projects. Its `playbooks` are only in the one that records, so their runs go on from what they pinned.
 */
import { writeFile } from 'node:fs/promises';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { expect } from 'vitest';
import { createClient } from '../../src/client/index.js';
import { fingerprint } from '../../src/security/fingerprint.js';
import { makeSigner, signPlaybook } from '../signing/signers.js';
import { runCli } from '../support/cli.js';
import { query } from '../support/database.js';
import { needProgram } from '../support/needs.js';
import {
  approval,
  ended,
  eventLike,
  ledgerOf,
  note,
  playbookText,
  prompt,
  set,
  shell,
  start,
} from '../support/runs.js';
import { polled, SOON } from '../triggers/polled-site.js';
import { answerAll, ASKS, FOR_EVER } from './cases.js';

export const HOOK_SECRET = 'sent-by-a-webhook';

const refOf = (id: string) => `service_runbook:${id}`;
const waitsThenNotes = (what: string) => ({
  timeout: FOR_EVER,
  steps: [prompt('name'), shell('after', note(what))],
});
const DESTRUCTIVE = {
  timeout: FOR_EVER,
  steps: [approval('ok'), shell('wipe', note('wipe'), { destructive: true })],
};
const QUICK = { steps: [set('one', 1)] };
const triggered = (id: string, trigger: object) =>
  playbookText(
    id,
    { inputs: [{ name: 'change', schema: { type: 'string' }, default: 'none' }], ...QUICK },
    { triggers: [trigger] },
  );
const webhook = (id: string) =>
  triggered(id, { id: 'push', type: 'webhook', secret: 'hook', inputs: { change: '{{ payload.change }}' } });

async function waiting(api, playbook: string, request = {}) {
  const { run_id } = await api.startRun({ playbook: refOf(playbook), ...request });
  await eventLike(api, run_id, ASKS);
  return run_id;
}

async function expectToFinish({ api, cwd }, runId: string, ledger: string[]) {
  await answerAll(api, runId, [['name', 'x']]);
  expect(await ended(api, runId)).toMatchObject({ state: 'completed' });
  expect(await ledgerOf(cwd, runId)).toEqual(ledger);
}

const deliver = (url: string, playbook: string, key: string, change: unknown) =>
  fetch(`${url}/api/v1/hooks/${refOf(playbook)}/push`, {
    method: 'POST',
    headers: { 'x-gitlab-token': HOOK_SECRET, 'idempotency-key': key },
    body: JSON.stringify({ change }),
  });

const triggerOf = async (api, id: string) => (await api.listTriggers({ playbook: refOf(id) })).triggers[0];
const runsOf = async (api, id: string) => (await api.listRuns({ playbook: refOf(id) })).runs;

async function whoIs(url: string, headers) {
  const response = await fetch(`${url}/api/v1/session`, { headers });
  return response.ok ? response.json() : response.status;
}

const bearer = (token: string) => ({ authorization: `Bearer ${token}` });
const READ_RULE = { permissions: { read: ['auditors'] } };

export const EXHIBITS = {
  'a person who has changed their name': {
    playbooks: {
      own: { timeout: FOR_EVER, steps: [approval('ok', { allow_self: false })] },
      pair: { timeout: FOR_EVER, steps: [approval('ok', { min_approvals: 2 })] },
    },
    async record({ api, signIn }) {
      const before = await signIn('ada-at-the-provider', 'ada');
      const { token } = await before.api.createPersonalToken({ label: 'laptop' });
      const [started, approved] = [await waiting(before.api, 'own'), await waiting(api, 'pair')];
      await before.api.answer(approved, { step_id: 'ok', value: 'approve' });
      await signIn('ada-at-the-provider', 'countess');
      const namesake = await signIn('another-at-the-provider', 'ada');
      return { token, session: before.headers, namesakeSession: namesake.headers, started, approved };
    },
    async reopen({ api, url }, { token, session, namesakeSession, started, approved }) {
      const person = { name: 'countess', role: 'operator', groups: ['ops'] };
      expect(await whoIs(url, bearer(token))).toEqual(person);
      expect(await whoIs(url, session)).toEqual(person);
      expect(await whoIs(url, namesakeSession)).toMatchObject({ name: 'ada#2' });
      const { tokens } = await createClient({ url, headers: session }).listPersonalTokens();
      expect(tokens).toMatchObject([{ label: 'laptop' }]);

      const approve = (proof, runId: string) =>
        createClient({ url, ...proof }).answer(runId, { step_id: 'ok', value: 'approve' });
      const ofFormerName = await api.createToken({ name: 'ada', role: 'operator' });
      for (const proof of [{ token }, { headers: session }, { token: ofFormerName.token }]) {
        await expect(approve(proof, started)).rejects.toThrow('started this run');
        await expect(approve(proof, approved)).rejects.toMatchObject({ code: 'already_approved' });
      }
      for (const runId of [started, approved]) {
        await approve({ headers: namesakeSession }, runId);
        expect(await ended(api, runId)).toMatchObject({ state: 'completed' });
      }
    },
  },

  'an upload that no run has taken': {
    files: {
      'playbooks/take.yaml': playbookText('take', {
        inputs: [{ name: 'file', schema: { type: 'file' } }],
        ...QUICK,
      }),
    },
    async record({ signIn }) {
      const { api, headers } = await signIn('grace-at-the-provider', 'grace');
      return { headers, file: await api.uploadArtifact({ name: 'up.txt', content: new Blob(['uploaded']) }) };
    },
    async reopen({ api, url }, { headers, file }) {
      await expect(start(api, 'take', { file })).rejects.toMatchObject({ code: 'invalid_inputs' });
      const runId = await start(createClient({ url, headers }), 'take', { file });
      expect(await new Response((await api.readArtifact(runId, 'up.txt')).content).text()).toBe('uploaded');
    },
  },

  'a revoked token': {
    async record({ api }) {
      const { token } = await api.createToken({ name: 'left', role: 'operator' });
      await api.revokeTokens('left');
      return { token };
    },
    async reopen({ url }, { token }) {
      expect(await whoIs(url, bearer(token))).toBe(401);
    },
  },

  'a session that was made from a token': {
    async record({ api, url }) {
      const { token } = await api.createToken({ name: 'browsing', role: 'viewer' });
      const response = await fetch(`${url}/api/v1/session`, {
        method: 'POST',
        body: JSON.stringify({ token }),
      });
      const cookies = response.headers.getSetCookie().map((line) => line.split(';')[0]);
      return { cookie: cookies.join('; ') };
    },
    async reopen({ api, url }, { cookie }) {
      expect(await whoIs(url, { cookie })).toMatchObject({ name: 'browsing', role: 'viewer' });
      await api.revokeTokens('browsing');
      expect(await whoIs(url, { cookie })).toBe(401);
    },
  },

  'who may read a run': {
    playbooks: { 'closed-later': QUICK },
    // Its run began under a rule that the file no longer has. The other's rule came after its run, and its file has gone.
    files: { 'playbooks/opened-later.yaml': playbookText('opened-later', QUICK) },
    async record({ api, cwd, databaseUrl }) {
      const write = (id: string, top?: object) =>
        writeFile(join(cwd, `playbooks/${id}.yaml`), playbookText(id, QUICK, top));
      const rulesAre = (id: string) =>
        expect
          .poll(
            () =>
              api.listPlaybooks().then(() => query(databaseUrl, 'select playbook from playbook_read_rules')),
            SOON,
          )
          .toEqual([{ playbook: refOf(id) }]);
      await write('opened-later', READ_RULE);
      await rulesAre('opened-later');
      const runIds = [await start(api, 'opened-later'), await start(api, 'closed-later')];
      for (const runId of runIds) await ended(api, runId);
      await write('opened-later');
      await write('closed-later', READ_RULE);
      await rulesAre('closed-later');
      const { token } = await api.createToken({ name: 'auditor', role: 'viewer', groups: ['auditors'] });
      return { runIds, token };
    },
    async reopen({ operator, url }, { runIds, token }) {
      for (const runId of runIds) {
        await expect(operator.getRun(runId)).rejects.toMatchObject({ code: 'run_not_found' });
        expect(await createClient({ url, token }).getRun(runId)).toMatchObject({ state: 'completed' });
      }
    },
  },

  'an encrypted cursor': {
    async record({ api, url }) {
      // An admin's cursors are plain.
      const { token } = await api.createToken({ name: 'paging', role: 'viewer' });
      const viewer = createClient({ url, token });
      const { next_cursor: cursor } = await viewer.listRuns({ limit: 1 });
      return { cursor, next: (await viewer.listRuns({ limit: 1, cursor })).runs[0].run_id };
    },
    async reopen({ operator }, { cursor, next }) {
      expect((await operator.listRuns({ limit: 1, cursor })).runs).toMatchObject([{ run_id: next }]);
    },
  },

  "a signed playbook's run": {
    async record({ api, cwd }) {
      // It is not on the allow-list, so only its signature lets its last step run.
      await writeFile(join(cwd, 'playbooks/signed.yaml'), playbookText('signed', waitsThenNotes('signed')));
      const signer = await makeSigner(cwd, 'release');
      await writeFile(join(cwd, 'allowed_signers'), signer.line());
      await signPlaybook(cwd, 'signed', signer.key);
      await expect
        .poll(() => api.getPlaybook(refOf('signed')), SOON)
        .toMatchObject({ signature: { status: 'trusted' } });
      return { runId: await waiting(api, 'signed'), signers: signer.line() };
    },
    async reopen(server, { runId, signers }, context) {
      needProgram(context, 'ssh-keygen');
      await writeFile(join(server.cwd, 'allowed_signers'), signers);
      expect((await server.api.getRun(runId)).signer).toMatchObject({ principal: 'release@example.com' });
      await expectToFinish(server, runId, ['signed']);
    },
  },

  'the consequences that were shown for an approval': {
    playbooks: {
      informed: { timeout: FOR_EVER, steps: [approval('ok'), ...waitsThenNotes('informed').steps] },
    },
    async record({ api }) {
      const runId = await waiting(api, 'informed');
      const shown = await api.getConsequences(runId, { step_id: 'ok' });
      const choice = shown.choices.find(({ answer }) => answer === 'approve');
      await api.answer(runId, { step_id: 'ok', value: 'approve', consequences_hash: choice.hash });
      await eventLike(api, runId, { ...ASKS, step_id: 'name' });
      return { runId, shown: { ...shown, choices: [choice] } };
    },
    async reopen(server, { runId, shown }) {
      const { consequences_hash: hash } = await eventLike(server.api, runId, { event: 'input_received' });
      const again = await server.api.getConsequences(runId, { hash });
      expect(again).toEqual(shown);
      const { hash: _, ...consequence } = again.choices[0];
      expect(fingerprint({ prompt_id: again.prompt_id, question: 'ok?', consequence })).toBe(hash);
      await expectToFinish(server, runId, ['informed']);
      expect(await server.api.exportRun(runId)).toContain(hash);
    },
  },

  "the environment that a server passed to a run's steps": {
    playbooks: { passed: waitsThenNotes('$REGION') },
    record: async ({ api }) => ({ runId: await waiting(api, 'passed') }),
    reopen: (server, { runId }) => expectToFinish(server, runId, ['of-the-server']),
  },

  'a run that was started from a shell': {
    async record({ cwd, env }) {
      await writeFile(join(cwd, 'named.yaml'), playbookText('named', waitsThenNotes('$REGION')));
      const { code, stdout, stderr } = await runCli(['run', 'named.yaml'], {
        cwd,
        env: { ...env, REGION: 'of-the-shell' },
      });
      expect(code, stdout + stderr).toBe(3);
      const [{ id }] = await query(env.DATABASE_URL, 'select id from playbook_runs where is_named');
      return { runId: id };
    },
    async reopen(server, { runId }) {
      const { cwd, databaseUrl } = server;
      // The recording names no machine, so the run is given this one as its home.
      const moveHome = 'update playbook_runs set home_host = $2, home_dir = $3 where id = $1';
      await query(databaseUrl, moveHome, [runId, hostname(), cwd]);
      await expectToFinish(server, runId, ['of-the-shell']);
    },
  },

  'a delivered webhook, and one that a pause dropped': {
    files: { 'playbooks/hooked.yaml': webhook('hooked') },
    async record({ api, url }) {
      const { run_id } = await (await deliver(url, 'hooked', 'taken', 'one')).json();
      await ended(api, run_id);
      await api.pauseTrigger(refOf('hooked'), 'push');
      expect((await deliver(url, 'hooked', 'dropped', 'two')).status).toBe(202);
      await api.resumeTrigger(refOf('hooked'), 'push');
      const { last_run, last_missed } = await triggerOf(api, 'hooked');
      return { runId: run_id, status: { last_run, last_missed } };
    },
    async reopen({ api, url }, { runId, status }) {
      expect(await triggerOf(api, 'hooked')).toMatchObject({ ...status, paused: null });
      const repeat = await deliver(url, 'hooked', 'taken', 'one');
      expect(await repeat.json()).toMatchObject({ run_id: runId, created: false });
      expect((await deliver(url, 'hooked', 'dropped', 'two')).status).toBe(201);
    },
  },

  'a refusal, and its notification that could not be sent': {
    files: { 'playbooks/refusing.yaml': webhook('refusing') },
    async record({ api, url, site }) {
      expect((await deliver(url, 'refusing', 'misfit', ['no text'])).status).toBe(400);
      await expect.poll(() => site.notices.length, SOON).toBeGreaterThan(0);
      return { refusals: (await api.listRefusals()).refusals, notice: site.notices[0] };
    },
    async reopen({ api, url, site }, { refusals, notice }) {
      expect((await deliver(url, 'refusing', 'misfit', ['no text'])).status).toBe(400);
      expect((await api.listRefusals()).refusals).toMatchObject(refusals);
      await expect.poll(() => site.notices, SOON).toEqual([notice]);
    },
  },

  "a poll's last value": {
    files: { 'playbooks/watch.yaml': triggered('watch', polled('version', '{{ secrets.site }}/version')) },
    async record({ api, site }) {
      const value = async () => (await triggerOf(api, 'watch')).poll.value;
      await expect.poll(value, SOON).toBe('A');
      site.versions = ['B'];
      await expect.poll(value, SOON).toBe('B');
      await ended(api, (await runsOf(api, 'watch'))[0].run_id);
      return {};
    },
    // The site has failed since the server started, so the value can only be the stored one.
    async reopen({ api, site }) {
      const value = async () => (await triggerOf(api, 'watch')).poll.value;
      expect(await value()).toBe('B');
      site.versions = ['B', 'C'];
      await expect.poll(value, SOON).toBe('C');
      const runs = await Promise.all((await runsOf(api, 'watch')).map(({ run_id }) => ended(api, run_id)));
      expect(runs.map(({ inputs }) => inputs.change)).toEqual(['B to C', 'A to B']);
    },
  },

  'how far a schedule had got': {
    files: {
      'playbooks/daily.yaml': triggered('daily', {
        id: 'daily',
        type: 'cron',
        schedule: '@daily',
        catch_up: true,
      }),
    },
    record: async ({ api }) => ({ count: (await runsOf(api, 'daily')).length }),
    // A day has passed since the recording, so a tick was missed.
    reopen: ({ api }, { count }) =>
      expect.poll(async () => (await runsOf(api, 'daily')).length, SOON).toBeGreaterThan(count),
  },

  'a freeze that was overridden': {
    playbooks: { overridden: DESTRUCTIVE },
    files: { 'playbooks/wipe.yaml': playbookText('wipe', DESTRUCTIVE) },
    async record({ api, url, freeze }) {
      const { token } = await api.createToken({ name: 'lead', role: 'operator', groups: ['leads'] });
      await freeze();
      const lead = createClient({ url, token });
      return { runId: await waiting(lead, 'overridden', { freeze_reason: 'It cannot wait.' }) };
    },
    async reopen(server, { runId }) {
      await server.freeze();
      await answerAll(server.api, runId, [['ok', 'approve']]);
      expect(await ended(server.api, runId)).toMatchObject({ state: 'completed' });
      expect(await ledgerOf(server.cwd, runId)).toEqual(['wipe']);
    },
  },
};
