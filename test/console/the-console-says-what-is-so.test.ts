import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { serveTeam } from '../access/team.js';
import { approval, call, ended, eventLike, playbookText, prompt, set, start } from '../support/runs.js';
import { expectSound, openPage, press, signIn } from './browser.js';

const regions = { type: 'array', items: { enum: ['eu', 'us', 'ap'] } };
const text = (name: string) => ({ name, schema: { type: 'string' }, default: 'x' });
const forOps = {
  permissions: { run: ['ops'] },
  triggers: [{ id: 'yearly', type: 'cron', schedule: '0 0 1 7 *' }],
};
const GATE = { steps: [set('first', 1), approval('ok')] };
const { api, as, url, tokens, cwd, request } = await serveTeam(
  {
    'playbooks/form.yaml': playbookText('form', {
      inputs: [
        { name: 'count', schema: { type: 'integer' }, default: 1 },
        { name: 'regions', schema: regions, default: ['ap', 'eu'] },
        ...['note', 'a', 'b', 'c', 'd'].map(text),
      ],
      steps: [set('done', 1)],
    }),
    'playbooks/gate.yaml': playbookText('gate', GATE, { title: 'Promote the replica' }),
    'playbooks/closing.yaml': playbookText('closing', GATE),
    'playbooks/ops.yaml': playbookText('ops', { steps: [prompt('why')] }, forOps),
    'playbooks/pair.yaml': playbookText('pair', {
      steps: [approval('ok', { approvers: ['dba'], min_approvals: 2, allow_self: false })],
    }),
    'playbooks/outer.yaml': playbookText('outer', { steps: [call('pair')] }),
  },
  { ada: ['operator'], bob: ['operator', 'dba'], cy: ['operator', 'dba'], vi: ['viewer'] },
);

async function visit(context, path: string, who = 'ada') {
  const page = await openPage(context, url);
  await signIn(page, tokens[who], path);
  return {
    page,
    button: (name: string) => page.getByRole('button', { name, exact: true }),
    buttons: () => page.locator('main .button').allInnerTexts(),
    /** Coming back to the window has the page check at once, as it otherwise does every five seconds. */
    comeBack: () => page.evaluate(() => dispatchEvent(new Event('focus'))),
  };
}

async function asking(id: string, who = 'admin') {
  const runId = await start(as(who), id);
  await eventLike(api, runId, { event: 'awaiting_input' });
  return runId;
}

async function answered(id: string, value: string) {
  const runId = await asking(id);
  await api.answer(runId, { step_id: 'ok', value });
  return (await ended(api, runId)).run_id;
}

test('a rerun says whether it resumes or runs everything, and its run links to it', async (context) => {
  const [completed, failed] = await Promise.all([answered('gate', 'approve'), answered('gate', 'reject')]);
  const { page, button } = await visit(context, `/runs/${completed}`);
  await press(button('Run again'));
  await page.getByText('This runs everything again').waitFor();

  await page.goto(`/runs/${failed}`);
  await press(button('Run again'));
  await page.getByText('This resumes the run').waitFor();
  expect((await api.listRuns({ playbook: 'service_runbook:gate' })).runs).toHaveLength(2);
  await press(button('Start rerun'));
  await page.getByRole('link', { name: 'The earlier run' }).click();
  const [{ run_id }] = (await api.listRuns({ playbook: 'service_runbook:gate' })).runs;
  const link = page.getByRole('link', { name: `run ${run_id.slice(0, 8)}` });
  expect(await link.getAttribute('href')).toBe(`/runs/${run_id}`);
  await expectSound(page, 'continued');
});

test('a rerun that someone may not read is neither linked nor found by a short id', async () => {
  const first = await answered('closing', 'reject');
  const path = join(cwd, 'playbooks/closing.yaml');
  await writeFile(path, playbookText('closing', GATE, { permissions: { read: ['dba'] } }));
  const { run_id } = await api.rerun(first, { force: true });
  await writeFile(path, playbookText('closing', GATE));
  await api.listPlaybooks();

  const read = async (route: string, who: string) =>
    (await request('GET', `${route.endsWith('/access') ? '' : '/'}/internal${route}`, { as: who })).json();
  expect(await read(`/runs/${first}/access`, 'bob')).toMatchObject({ latest_rerun: { run_id } });
  await expect
    .poll(() => read(`/runs/${first}/access`, 'ada'))
    .toEqual({ questions: {}, tolerated_steps: [] });
  expect(await read(`/run-ids/${run_id.slice(0, 8)}`, 'bob')).toEqual({ run_id });
  for (const id of [run_id.slice(0, 8), 'not-hex'])
    expect(await read(`/run-ids/${id}`, 'ada')).toMatchObject({ status: 404 });
});

test('a list default keeps its order', async (context) => {
  const { page, button } = await visit(context, '/playbooks/service_runbook:form');
  const sent = async () => {
    await press(button('Start run'));
    await page.waitForURL('**/runs/*');
    return (await api.getRun(page.url().split('/').at(-1))).inputs.regions;
  };
  expect(await sent()).toEqual(['ap', 'eu']);
  await page.goBack();
  await page.getByLabel('us', { exact: true }).check();
  await page.getByText('In this order: ["ap","eu","us"]').waitFor();
  expect(await sent()).toEqual(['ap', 'eu', 'us']);
});

test('a paste of several lines replaces only the selection, and typing goes on after it', async (context) => {
  const { page } = await visit(context, '/playbooks/service_runbook:form');
  const note = page.getByLabel('note');
  await note.fill('before OLD after');
  await note.evaluate((input) => {
    input.setSelectionRange(7, 10);
    const clipboardData = new DataTransfer();
    clipboardData.setData('text', 'one\r\ntwo');
    input.dispatchEvent(new ClipboardEvent('paste', { clipboardData, bubbles: true, cancelable: true }));
  });
  await page.keyboard.type('!');
  expect(await note.inputValue()).toBe('before one\ntwo! after');
});

test('a refused start shows its error, however far up that is', async (context) => {
  const { page, button } = await visit(context, '/playbooks/service_runbook:form');
  await page.setViewportSize({ width: 1280, height: 500 });
  await page.getByLabel('count').fill('many');
  await press(button('Start run'));
  const { y } = await page.getByRole('alert').boundingBox();
  expect(y > 0 && y < 500).toBe(true);
  expect(await page.getByLabel('count').evaluate((input) => input === document.activeElement)).toBe(true);
});

test('a failed sign-out says so', async (context) => {
  const { page, button } = await visit(context, '/');
  await page.route('**/session', (route) =>
    route.request().method() === 'DELETE' ? route.abort() : route.continue(),
  );
  await button('Sign out').click();
  expect(await page.getByRole('alert').innerText()).toMatch(/^You are still signed in\. /);
});

test('nobody is offered a start, an answer, a cancel or a rerun that the server would refuse', async (context) => {
  const refusal = await start(as('ada'), 'ops').catch(({ message }) => message);
  const runId = await asking('ops');
  const { page, buttons } = await visit(context, '/playbooks/service_runbook:ops');
  await page.getByText(refusal).waitFor();
  expect(await buttons()).toEqual(['Its runs']);
  await page.goto('/triggers');
  await page.getByText(refusal).waitFor();
  expect(await buttons()).toEqual([]);

  await page.goto(`/runs/${runId}`);
  await page.getByText(refusal).waitFor();
  expect((await buttons()).join()).not.toMatch(/Pause|Cancel|Send/);
  await api.cancel(runId);
  await page.getByText('You cannot run this again. Only members of ops').waitFor();
  await page.getByRole('region', { name: 'Steps' }).getByRole('button', { name: 'why' }).click();
  expect((await buttons()).join()).not.toContain('Run again');
  await expectSound(page, 'refused-rerun');

  const viewer = await visit(context, '/playbooks/service_runbook:ops', 'vi');
  await viewer.page.getByText(`Your role may only read. ${refusal}`).waitFor();
});

test("a sub-run's approval is offered only to those who can still give it", async (context) => {
  const runId = await asking('outer', 'cy');
  for (const [who, words] of [
    ['ada', 'Only members of dba may answer this approval.'],
    ['cy', 'cy started this run'],
  ]) {
    const { page, buttons } = await visit(context, `/runs/${runId}`, who);
    await page.getByText(words).waitFor();
    expect(await buttons()).toContain('Cancel run');
    expect((await buttons()).join()).not.toMatch(/Approve|Reject/);
  }
  const { page, button } = await visit(context, `/runs/${runId}`, 'bob');
  await press(button('Approve'));
  await page.getByText('bob has already approved.').waitFor();
  expect(await button('Approve').isDisabled()).toBe(true);
  await expectSound(page, 'already-approved');
  await press(button('Reject'));
  expect((await ended(api, runId)).state).toMatch(/^failed/);
});

test('an open catalogue follows its files, and reports a comment above front matter', async (context) => {
  const { page, comeBack } = await visit(context, '/playbooks');
  await page.getByText('Promote the replica').waitFor();
  const path = join(cwd, 'playbooks/late.md');
  const markdown = `---\n${playbookText('late', GATE)}---\n`;
  await writeFile(path, markdown);
  await comeBack();
  await page.getByText('service_runbook:late').waitFor();
  await writeFile(path, `<!-- Copyright\n us -->\n\n<!-- lint: off -->\n${markdown}`);
  await comeBack();
  await page.getByText('late.md:1:1 a comment stands above the front matter').waitFor();
  expect(await page.getByText('service_runbook:late').count()).toBe(0);
  await rm(path);
});

test('"Cannot reach the server" ends with the outage', async (context) => {
  const runId = await asking('gate');
  const { page, button, comeBack } = await visit(context, '/runs');
  const unreachable = page.getByText('Cannot reach the server');
  async function outage(act: () => Promise<unknown>) {
    await page.route(/\/(api|internal)\//, (route) => route.abort());
    await act();
    await unreachable.first().waitFor();
    await page.unrouteAll();
    await comeBack();
    await expect.poll(() => unreachable.count()).toBe(0);
  }
  const link = (name: string) => page.getByRole('link', { name }).first();

  await link(runId.slice(0, 8)).waitFor();
  await outage(() => link(runId.slice(0, 8)).click());
  await outage(() => button('Pause').click());
  await page.getByText('the server is back now. If it did not take effect').waitFor();
  await outage(() => link('Playbooks').click());
  await link('service_runbook:form').waitFor();
  await outage(() => link('service_runbook:form').click());
  await outage(() => page.getByLabel('note').fill('planned again'));
  await page.getByRole('group', { name: 'Plan' }).getByText('done').waitFor();
});

test('short ids and trailing slashes resolve, and a filter takes words in any order', async (context) => {
  const runId = await asking('gate');
  const { page } = await visit(context, '/playbooks');
  await page.getByLabel('Filter the playbooks').fill('replica  PROMOTE');
  await page.getByText('Promote the replica').waitFor();
  expect(await page.locator('main li a').count()).toBe(1);
  await page.goto(`/runs/${runId.slice(0, 8)}/`);
  await page.waitForURL(`**/runs/${runId}`);
  await page.getByRole('heading', { name: 'Promote the replica' }).waitFor();
  await page.goto('/inbox/');
  await page.getByRole('heading', { name: 'Inbox' }).waitFor();
});
