import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { serveTeam } from '../access/team.js';
import {
  approval,
  call,
  ended,
  eventLike,
  group,
  playbookText,
  projectFiles,
  prompt,
  set,
  shell,
  start,
} from '../support/runs.js';
import { expectSound, openPage, press, signIn } from './browser.js';

const HOSTS = Array.from({ length: 12 }, (_, at) => `web-${at + 1}`);
const CHECK =
  'seq -f "probe %g" 30; case {{ item }} in web-9|web-11) [ -e mended ] || { echo "{{ item }} refused"; exit 7; }; esac';
const GUIDE =
  '## When to use it\n\nRoll the fleet after a **kernel update**.\n\n- Tell the on-call.\n- Watch the error rate.';
const ROLLOUT = { steps: [prompt('why', { question: 'Why now?' }), set('noted', 1), call('fleet')] };
const { api, as, url, tokens, cwd, request } = await serveTeam(
  {
    ...projectFiles({
      rollout: ROLLOUT,
      fleet: {
        steps: [
          shell('warm', 'false', { on_error: 'continue' }),
          group('roll', [set('drain', 1), shell('check', CHECK), set('undrain', 1)], {
            for_each: HOSTS,
            concurrency: 12,
          }),
        ],
      },
      timed: {
        timeout: '1h',
        lock: 'timed',
        steps: [
          { ...prompt('key'), type: 'prompt_secret' },
          group(
            'all',
            [
              approval('ok', { timeout: '2h' }),
              { id: 'nap', type: 'sleep', target: 'local', duration: '3h' },
              call('poller'),
            ],
            { parallel: true },
          ),
        ],
      },
      poller: {
        steps: [shell('poll', 'false', { until: 'result.exit_code == 0', every: '20m', timeout: '4h' })],
      },
      wipe: {
        inputs: [{ name: 'tag', default: '\x1b[31mred\x1b[0m' }],
        steps: [
          set('each', 1, { for_each: HOSTS }),
          shell('look', 'seq -f "replica %g is in sync" 9'),
          approval('ok', { question: 'Wipe the old replica?', approvers: ['dba'] }),
          shell('wipe', 'echo wiping \u202e; seq 20; exit 3', { destructive: true, on_error: 'ask' }),
        ],
        finally: [prompt('tidy')],
      },
    }),
    'playbooks/rollout.yaml': playbookText('rollout', ROLLOUT, { title: 'Roll the fleet', guide: GUIDE }),
  },
  { ada: ['operator'], bob: ['operator', 'dba'], bot: ['agent'] },
);

async function visit(context, runId: string, who = 'ada') {
  const page = await openPage(context, url);
  page.setDefaultTimeout(20_000);
  await signIn(page, tokens[who], `/runs/${runId}`);
  return {
    page,
    region: (name: string) => page.getByRole('region', { name }),
    button: (name: string) => page.getByRole('button', { name, exact: true }),
  };
}

const textOf = (locator) => expect.poll(async () => (await locator.innerText()).replace(/\s+/g, ' '));

const CONTROLS =
  'button, .button, summary, select, textarea, nav a, input:not([type=checkbox]), label:has([type=checkbox])';
const shortControlsOn = (page) =>
  page
    .locator(`:is(${CONTROLS}):visible:not([role=log] *)`)
    .evaluateAll((all) => all.filter((each) => each.offsetHeight < 44).map((each) => each.outerHTML));

test('a failure deep in a sub-run is at the top, beside its guide and its retry, with a grid and a timeline below', async (context) => {
  const runId = await start(api, 'rollout');
  await eventLike(api, runId, { event: 'awaiting_input' });
  await as('bob').answer(runId, { step_id: 'why', value: 'kernel', comment: 'Agreed in the channel' });
  const { steps } = await ended(api, runId);
  const file = join(cwd, 'playbooks/rollout.yaml');
  await writeFile(file, playbookText('rollout', ROLLOUT, { guide: 'Rewritten.' }));
  const { page, region, button } = await visit(context, runId);

  const failed = region('What failed');
  await textOf(failed).toMatch(/2 steps failed.*check for web-\d+ exit code 7 .*run: seq .*probe 30/);
  await textOf(region('Steps')).toContain('warm tolerated');
  await failed.getByRole('button', { name: 'for web-11' }).click();
  await textOf(failed.getByRole('group', { name: 'Last lines' })).toContain('web-11 refused');
  expect(await failed.getByRole('link').getAttribute('href')).toBe(`/runs/${steps.at(-1).subrun_id}`);
  await textOf(region('Guide')).toContain('after a kernel update');
  await textOf(region('Answers')).toMatch(
    /why Why now\? bob answered kernel · .*\d:\d\d:\d\d.* Agreed in the channel/,
  );
  await button('Start rerun with force').waitFor();
  await writeFile(file, playbookText('rollout', ROLLOUT, { title: 'Roll the fleet', guide: GUIDE }));

  const grid = page.getByRole('grid');
  await textOf(region('Loop')).toMatch(
    /2 failed · 10 done Item drain check undrain Failed.{12} web-9 .* web-11 .*1 to 8 of 12/,
  );
  await button('web-9: Failed (exit code)').focus();
  for (const key of ['ArrowDown', 'ArrowRight', 'ArrowRight', 'Enter']) await page.keyboard.press(key);
  expect(await grid.getByRole('button', { pressed: true }).getAttribute('aria-label')).toBe(
    'web-11, check: Failed (exit code)',
  );
  await textOf(page.getByRole('log')).toContain('web-11 refused');
  await textOf(region('Steps').getByRole('button', { pressed: true })).toContain('check');
  await page.keyboard.press('PageDown');
  await textOf(region('Loop')).toContain('9 to 12 of 12');
  await page.keyboard.press('PageUp');

  await page.getByText('Timeline').click();
  const timeline = page.getByRole('group', { name: 'Timeline' });
  await textOf(timeline).toContain('more steps are left out');
  // On a busy machine the question is not among the longest steps.
  await button('Show more bars').click();
  await textOf(timeline).toMatch(/why \S+ of which \S+ waiting for people/);
  await expectSound(page, 'incident-failed');

  // An address that names a heading opens a guide that is folded.
  await page.getByRole('heading', { name: 'Guide' }).click();
  await region('Guide').waitFor({ state: 'hidden' });
  await page.evaluate(() => (location.hash = 'when-to-use-it'));
  await region('Guide').getByRole('heading', { name: 'When to use it' }).waitFor();
  await page.goBack();

  await writeFile(join(cwd, 'mended'), '');
  await press(button('Start rerun with force'));
  await page.getByText('The plan has changed, and nothing was started.').waitFor();
  await textOf(region('Run again')).toContain('It executes roll[8]/check, roll[10]/check.');
  await press(button('Start rerun'));
  await page.waitForURL((address) => !address.href.endsWith(runId));
  expect(await ended(api, page.url().split('/').at(-1))).toMatchObject({
    state: 'completed',
    rerun_of: runId,
  });
});

test('every deadline is shown, a secret is not, and a sub-run and a lock holder are links', async (context) => {
  const runId = await start(api, 'timed');
  await eventLike(api, runId, { event: 'awaiting_input' });
  const deadlines = async () =>
    (await request('GET', `/internal/runs/${runId}/deadlines`, { as: 'ada' })).json();
  expect(await deadlines()).toEqual({
    deadlines: [{ step_id: '', kind: 'run', left_ms: expect.any(Number) }],
  });
  await api.answer(runId, { step_id: 'key', value: 'hunter2-hunter2' });
  const waiter = await start(api, 'timed');
  const { page, region } = await visit(context, waiter);
  await textOf(page.locator('main header')).toContain('Waiting for a lock');
  await page.getByRole('link', { name: 'Home' }).click();
  await textOf(region('Running').getByRole('link', { name: waiter.slice(0, 8) })).toContain(
    'Waiting for a lock',
  );
  expect((await api.getRun(runId)).waits_for_lock).toBe(false);
  await page.goBack();
  await page
    .getByText('Waiting for the lock')
    .getByRole('link', { name: runId.slice(0, 8) })
    .click();

  await textOf(region('Approval needed')).toMatch(/With no answer, this fails at .*, in 1h5\dm\./);
  await page.getByRole('link', { name: 'Inbox' }).click();
  await page.evaluate(() => dispatchEvent(new Event('focus')));
  await textOf(page.locator('main')).toMatch(/With no answer, this fails at .*, in 1h5\dm\./);
  await page.goBack();
  const progress = textOf(region('In progress'));
  await progress.toMatch(/all\/nap Sleep ends at .*?, in 2h5\dm\./);
  await progress.toMatch(
    /all\/call\/poll .*Tries again at .*?, in 1\dm\d\ds\. Times out at .*?, in 3h5\dm\./,
  );
  await progress.toMatch(/The run times out .*5\dm/);
  const { run_id: subrunId } = await eventLike(api, runId, { event: 'subrun_started' });
  expect(await region('In progress').getByRole('link').getAttribute('href')).toBe(`/runs/${subrunId}`);
  await textOf(region('Answers')).toContain('admin answered with a secret');
  expect(await page.content()).not.toContain('hunter2');

  // The replay is read again when the server is back, though the run has no new event.
  await page.route('**/replay', (route) => route.abort());
  await page.getByText('Statechart').click();
  await page.getByRole('alert').waitFor();
  await page.unrouteAll();
  await page.evaluate(() => dispatchEvent(new Event('focus')));
  await page.getByRole('alert').waitFor({ state: 'detached' });
  await page.getByText('Statechart').click();
  // A few headers and notes do not fill the pane that a long log gets.
  expect((await page.getByRole('log').boundingBox()).height).toBeLessThan(320);
  await expectSound(page, 'incident-deadlines');
  await api.cancel(waiter);
  await api.cancel(runId);
  await ended(api, runId);
  expect(await deadlines()).toEqual({ deadlines: [] });
});

test('a question fits a phone with what it sets off and the last output, and nobody is offered what is refused', async (context) => {
  const runId = await start(api, 'wipe');
  const { page, region, button } = await visit(context, runId, 'bob');
  const phone = { width: 375, height: 667 };
  const expectToFit = async (card) => {
    expect((await card.boundingBox()).height).toBeLessThanOrEqual(phone.height);
    expect(await shortControlsOn(page)).toEqual([]);
  };
  await eventLike(api, runId, { event: 'awaiting_input' });
  await page.setViewportSize(phone);
  await page.reload();
  const asked = region('Approval needed');
  await textOf(asked).toMatch(
    /Wipe the old replica\?.*replica 9 is in sync.*run: echo wiping \\u202e; seq 20; exit 3/,
  );
  await textOf(region('Inputs')).toBe('Inputs tag red');
  await expectToFit(asked);
  expect(Math.abs((await asked.boundingBox()).y)).toBeLessThan(1);
  await expectSound(page, 'incident-approval');
  await press(button('Approve'));

  await page.setViewportSize(phone);
  const held = region('A step has failed');
  await textOf(held).toMatch(
    /exit code 3 run: echo wiping \\u202e; seq 20; exit 3 .*19 20.*Retry.*Abort.*the run/,
  );
  expect((await held.innerText()).match(/\bwipe\b/g)).toHaveLength(1);
  await expectToFit(held);
  const lastLines = held.getByRole('group', { name: 'Last lines' });
  const cue = () => lastLines.evaluate((pane) => getComputedStyle(pane, '::after').content);
  expect(await cue()).toBe('none');
  await lastLines.evaluate((pane) => pane.scrollTo(0, 0));
  await expect.poll(cue).toContain('Scroll for the rest');
  await expectSound(page, 'incident-held');

  const outsider = await visit(context, runId);
  await outsider.button('Skip').click({ trial: true });
  expect(await outsider.button('Retry').getAttribute('aria-disabled')).toBe('true');
  await outsider.button('Retry').click({ force: true });
  expect(await outsider.page.getByRole('alert').count()).toBe(0);

  await api.cancel(runId);
  await button('Abandon clean-up').waitFor();
  const agent = await visit(context, runId, 'bot');
  await agent.page.getByText('You cannot abandon its clean-up.').waitFor();
  expect(await agent.button('Abandon clean-up').count()).toBe(0);
  await api.abandon(runId);
});

test('on a wide touch screen, the controls of the other pages are 44 px high too', async (context) => {
  const page = await openPage(context, url);
  await signIn(page, tokens.admin, '/playbooks/service_runbook:wipe');
  await page.getByRole('button', { name: 'Start run' }).waitFor();
  expect(await shortControlsOn(page)).not.toEqual([]);
  const devtools = await page.context().newCDPSession(page);
  await devtools.send('Emulation.setTouchEmulationEnabled', { enabled: true });
  await expect.poll(() => shortControlsOn(page)).toEqual([]);
  for (const name of ['Runs', 'Playbooks']) {
    await page.getByRole('navigation').getByRole('link', { name }).click();
    await page.locator('main').getByRole('link', { name: 'wipe' }).first().waitFor();
    expect(await shortControlsOn(page)).toEqual([]);
  }
});
