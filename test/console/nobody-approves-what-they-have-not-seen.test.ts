import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { serveTeam } from '../access/team.js';
import {
  approval,
  ended,
  eventLike,
  group,
  playbookText,
  projectFiles,
  prompt,
  set,
  start,
} from '../support/runs.js';
import { expectSound, openPage, press, signIn } from './browser.js';

vi.setConfig({ testTimeout: 300_000 });

const wipe = (id: string, what: string, more = {}) => approval(id, { question: `Wipe ${what}?`, ...more });
const FILES = projectFiles({
  loop: { steps: [wipe('ok', '{{ item }}', { for_each: ['staging', 'prod'] })] },
  pair: { steps: [group('both', [wipe('a', 'staging'), wipe('b', 'prod')], { parallel: true })] },
  typed: { steps: [prompt('size', { default: 'small' })] },
  tidy: { steps: [wipe('ok', 'prod')], finally: [prompt('tidied')] },
});
const { api, as, url, tokens, cwd } = await serveTeam(FILES, { ada: ['operator'], bob: ['operator'] });

/** A page whose clock moves only when the test moves it, so that no result depends on the machine's speed. */
async function visit(context, path: string) {
  const page = await openPage(context, url);
  await page.clock.install({ time: 0 });
  await page.clock.pauseAt(24 * 3_600_000);
  await signIn(page, tokens.ada, path);
  const sent: string[] = [];
  page.on('request', (request) => {
    const [, what] = /\/(input|cancel|abandon|rerun|playbook-runs)$/.exec(request.url()) ?? [];
    if (what && request.method() === 'POST') sent.push(what);
  });
  /** Moves the clock in small steps, and stops as soon as this is on the page. */
  async function until(locator) {
    await vi.waitFor(
      async () => {
        if ((await locator.count()) > 0) return;
        await page.clock.runFor(50);
        throw new Error(`The page never showed ${locator}:\n${await page.locator('body').innerText()}`);
      },
      { timeout: 60_000, interval: 1 },
    );
    return locator.first();
  }
  const button = (name: string, more = {}) => page.getByRole('button', { name, exact: true, ...more });
  return {
    page,
    sent,
    until,
    button,
    ready: (name: string) => until(button(name, { disabled: false })),
    refusal: page.getByText('Too soon: nothing was done.'),
    /** Unlike `locator.click`, it does not wait until the button is ready. */
    click: (locator, clickCount = 1) => locator.click({ force: true, clickCount }),
  };
}

async function visitRun(context, id: string) {
  const runId = await start(api, id);
  await eventLike(api, runId, { event: 'awaiting_input' });
  const questions = async () => (await api.getRun(runId)).awaiting.map(({ question }) => question);
  return { runId, questions, ...(await visit(context, `/runs/${runId}`)) };
}

test('clicks 300 ms apart approve only the question that was read, however many they are', async (context) => {
  const { page, runId, sent, until, button, ready, click, refusal, questions } = await visitRun(
    context,
    'loop',
  );
  const approve = await ready('Approve');
  const [first] = await Promise.all([page.waitForRequest('**/input'), click(approve)]);
  expect(first.postDataJSON().prompt_id).toEqual(expect.any(String));
  await until(page.getByText('Wipe prod?'));
  await page.getByText('Read the question first').waitFor();
  for (let count = 0; count < 8; count++) {
    await page.clock.runFor(300);
    await click(button('Approve'));
  }
  await refusal.waitFor();
  expect([sent, await questions()]).toEqual([['input'], ['Wipe prod?']]);
  expect(await page.locator(':focus').textContent()).toBe('Approve');

  await page.clock.resume();
  await expectSound(page, 'too-soon');
  await press(button('Approve'));
  expect((await ended(api, runId)).state).toBe('completed');
});

test('a double click does not pass the confirmation of Cancel, nor give up the clean-up', async (context) => {
  const { page, runId, sent, until, button, ready, click, refusal } = await visitRun(context, 'tidy');
  await click(await ready('Cancel run'), 2);
  await refusal.waitFor();
  expect(sent).toEqual([]);
  await button('Keep running').click();
  expect(await page.locator(':focus').textContent()).toContain('Cancel run');

  await click(await ready('Cancel run'));
  await click(await ready('Yes, cancel it'));
  await click(await until(button('Abandon clean-up')));
  await refusal.waitFor();

  // "Run again" takes the place of that button when the run ends.
  await until(page.getByLabel('tidied?'));
  await api.answer(runId, { step_id: 'tidied', value: 'yes' });
  await click(await until(button('Run again')));
  await refusal.waitFor();
  expect(sent).toEqual(['cancel']);
});

test("someone else's cancel is shown, turns no confirmation into Abandon, and that has its own", async (context) => {
  const { page, runId, sent, until, button, ready, click } = await visitRun(context, 'tidy');
  await click(await ready('Cancel run'));
  await ready('Yes, cancel it');
  await as('bob').cancel(runId);
  await until(page.getByText('The run is being cancelled, as bob asked.'));
  await until(page.getByLabel('tidied?'));
  expect(await page.getByRole('button', { name: /^Yes/ }).count()).toBe(0);

  const list = await visit(context, '/runs');
  const row = await list.until(list.page.getByRole('link').filter({ hasText: runId.slice(0, 8) }));
  expect(await row.innerText()).toMatch(/cancel asked by bob[^]*Cancelling/);

  await click(await ready('Abandon clean-up'));
  await until(page.getByText('skips the rest'));
  await click(await until(button('Yes, abandon it')));
  expect(sent).toEqual([]);
  await click(await ready('Yes, abandon it'));
  expect(await ended(api, runId)).toMatchObject({ cancel_requested_by: 'bob', abandon_requested_by: 'ada' });
  expect(sent).toEqual(['abandon']);
});

test('a card that moves under the pointer takes no click', async (context) => {
  const { page, runId, sent, until, button, ready, click, refusal } = await visitRun(context, 'pair');
  await until(page.getByText('Open questions: 2'));
  await until(button('Approve', { disabled: false }).nth(1));
  await (await ready('Approve')).hover();
  await api.answer(runId, { step_id: 'both/a', value: 'approve' });
  await until(page.getByText('Open questions: 1'));
  await page.mouse.down();
  await page.mouse.up();
  await refusal.waitFor();

  // Whatever else moves it, such as a banner of the page around it.
  await ready('Approve');
  await page.evaluate(() => (document.body.style.paddingTop = '60px'));
  await click(button('Approve'));
  expect([sent, await button('Approve').isDisabled()]).toEqual([[], true]);
});

test('a button that has moved shows that it waits, with no time passing and no press', async (context) => {
  const { page, button, ready } = await visitRun(context, 'typed');
  await ready('Send');
  await page.locator('form').evaluate((form) => (form.style.paddingTop = '60px'));
  await button('Send', { disabled: true }).waitFor();
  expect(await page.getByText('Read the question first').count()).toBe(1);
});

test('a key or a mouse button that is held through the pause answers nothing', async (context) => {
  const { page, runId, sent, until, button, ready, click } = await visitRun(context, 'typed');
  await until(page.getByLabel('size?'));
  for (const [locator, key] of [
    [page.getByLabel('size?'), 'Enter'],
    [button('Send'), 'Space'],
  ]) {
    await locator.focus();
    await page.keyboard.down(key);
    await ready('Send');
    // Pressing a key that is down is a repeat.
    await page.keyboard.down(key);
    await page.keyboard.up(key);
  }
  await button('Send').hover({ force: true });
  await page.mouse.down();
  await ready('Send');
  await page.mouse.up();
  expect([sent, await button('Send').isDisabled()]).toEqual([[], true]);

  await click(await ready('Send'));
  expect((await ended(api, runId)).state).toBe('completed');
});

test('time in a hidden tab is not time to read', async (context) => {
  const { page, runId, sent, until, button, ready, click, refusal } = await visitRun(context, 'loop');
  // Headless Chromium hides no tab by itself.
  const setHidden = (value: boolean) =>
    page.evaluate((hidden) => {
      Object.defineProperty(document, 'hidden', { value: hidden, configurable: true });
      document.dispatchEvent(new Event('visibilitychange'));
    }, value);
  await ready('Approve');
  await setHidden(true);
  await api.answer(runId, { step_id: 'ok[0]', value: 'approve' });
  await until(page.getByText('Wipe prod?'));
  await page.clock.runFor(10_000);
  await setHidden(false);
  await page.clock.runFor(300);
  await click(button('Approve'));
  await refusal.waitFor();
  expect(sent).toEqual([]);
});

test('the inbox only leads to a question, which is then new', async (context) => {
  const runId = await start(api, 'tidy');
  await eventLike(api, runId, { event: 'awaiting_input' });
  const { page, sent, until, button, click, refusal } = await visit(context, '/inbox');
  await click(await until(page.locator(`a[href="/runs/${runId}"]`)));
  // The consequences move the buttons as they arrive, and clear the note of a refused press.
  await until(page.getByText('What Approve sets off · No steps'));
  await click(button('Approve'));
  await refusal.waitFor();
  expect(sent).toEqual([]);
});

test('a tab follows a sign-in in another, and one that has missed it approves as nobody', async (context) => {
  const { page, runId, ready, click, until, questions } = await visitRun(context, 'loop');
  const approve = await ready('Approve');
  // The cookie changes, and no page announces it.
  await page.request.post('/api/v1/session', { data: { token: tokens.bob } });
  const [refused] = await Promise.all([page.waitForResponse('**/input'), click(approve)]);
  expect([refused.status(), await questions()]).toEqual([409, ['Wipe staging?']]);
  await page.getByRole('alert').getByText('now signed in as bob, and no longer as ada').waitFor();
  await page.getByRole('banner').getByText('bob').waitFor();

  const second = await page.context().newPage();
  await second.goto('/');
  await Promise.all([second.waitForEvent('load'), second.getByRole('button', { name: 'Sign out' }).click()]);
  await page.getByLabel('Token').waitFor();
  await signIn(second, tokens.ada);
  await page.getByRole('banner').getByText('ada').waitFor();
  await click(await ready('Approve'));
  await until(page.getByText('Wipe prod?'));
  expect(await eventLike(api, runId, { event: 'input_received' })).toMatchObject({ actor: 'ada' });
});

test('Start runs what the plan shows, or shows the new plan with what was typed', async (context) => {
  const publish = (word: string, zones: string[]) =>
    writeFile(
      join(cwd, 'playbooks/edited.yaml'),
      playbookText('edited', {
        inputs: [
          { name: 'note' },
          { name: 'zone', schema: { type: 'enum', values: zones } },
          { name: 'size', default: word },
        ],
        steps: [set('say', `the ${word} command`)],
      }),
    );
  await publish('old', ['a', 'b']);
  const { page, sent, until, button, ready, click, refusal } = await visit(
    context,
    '/playbooks/service_runbook:edited',
  );
  await page.getByLabel('note').fill('typed');
  await page.getByLabel('zone').selectOption('b');
  const planned = page.waitForResponse((reply) => reply.request().postData()?.includes('"zone":"b"'));
  await page.clock.runFor(1_000);
  await planned;
  await until(page.getByText('the old command'));

  await publish('new', ['b', 'c', 'a']);
  await click(await ready('Start run'));
  await page.getByRole('alert').getByText('The playbook has changed, and nothing was started').waitFor();
  expect(await page.getByText('the old command').count()).toBe(0);
  await click(button('Start run'));
  await refusal.waitFor();
  await until(page.getByText('the new command'));
  expect([sent, (await api.listRuns({ playbook: 'service_runbook:edited' })).runs]).toEqual([
    ['playbook-runs'],
    [],
  ]);

  // An edit that the plan meets first, as a field is typed in, brings the form up to date too.
  await publish('newest', ['c', 'b']);
  await page.getByLabel('note').fill('typed again');
  await until(page.getByText('the newest command'));
  await page.clock.resume();
  await expectSound(page, 'playbook-changed');
  await press(button('Start run'));
  await page.waitForURL('**/runs/*');
  expect(await ended(api, page.url().split('/').at(-1))).toMatchObject({
    inputs: { note: 'typed again', zone: 'b', size: 'newest' },
    playbook_version: (await api.getPlaybook('service_runbook:edited')).version,
  });
});
