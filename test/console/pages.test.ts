import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { serveTeam } from '../access/team.js';
import { ended, eventLike, ledgerOf, start } from '../support/runs.js';
import { expectSound, openPage, painted, press, pressEnter, signIn } from './browser.js';
import { FILES, MARKUP } from './playbooks.js';

vi.setConfig({ testTimeout: 300_000 });

const { api, url, tokens, cwd } = await serveTeam(FILES, { operator: ['operator'], viewer: ['viewer'] });

async function visit(context, path, who = 'operator') {
  const page = await openPage(context, url);
  await signIn(page, tokens[who], path);
  return page;
}

async function waiting(id) {
  const runId = await start(api, id);
  await eventLike(api, runId, { event: 'awaiting_input' });
  return runId;
}

test('signing in, the catalogue with its invalid files, and the pages that have nothing yet', async (context) => {
  const page = await openPage(context, url);
  await page.goto('/');
  await page.getByLabel('Token').fill('wrong');
  await page.keyboard.press('Enter');
  await page.getByText('That token is not valid').waitFor();
  await expectSound(page, 'sign-in');
  await signIn(page, tokens.operator, '/playbooks');
  await page.getByText('step "a" has no target').waitFor();
  await expectSound(page, 'catalogue');
  for (const [path, text] of [
    ['inbox', 'Nothing is waiting'],
    ['runs', 'Nothing has run'],
    ['runs/none', 'There is no run'],
  ]) {
    await page.goto(`/${path}`);
    await page.getByText(text).waitFor();
    if (path !== 'runs/none') await expectSound(page, `${path}-empty`);
  }
});

test('the inbox leads to a form made from the schema, which the keyboard alone fills in', async (context) => {
  const runId = await waiting('form');
  const viewer = await visit(context, `/runs/${runId}`, 'viewer');
  await viewer.getByText('Your role may only read').waitFor();
  expect(await viewer.getByRole('link', { name: 'Inbox' }).textContent()).not.toMatch(/\d/);

  const page = await visit(context, '/inbox');
  await page.getByText('settings?').waitFor();
  await expectSound(page, 'inbox');
  await page.getByRole('link', { name: 'settings?' }).press('Enter');
  await page.getByLabel('port', { exact: true }).fill('9007199254740993');
  await expectSound(page, 'form');
  for (const key of ['Tab', 'Tab', 'Space', 'Tab', 'Tab', 'Space', 'Tab', '{', '}', 'Tab'])
    await page.keyboard.press(key);
  await pressEnter(page, 'Send');
  expect((await ended(api, runId)).steps[0].outputs).toEqual({
    port: 9007199254740993n,
    tls: true,
    zones: ['b'],
    labels: {},
  });
});

test('an error is shown at its field, blank optional fields are left out, and the focus survives the answer', async (context) => {
  const runId = await waiting('optional');
  const page = await visit(context, `/runs/${runId}`);
  await page.getByLabel('mode').selectOption('a');
  await page.getByLabel('mode').selectOption('None');
  await page.getByLabel('port').fill('10');
  await pressEnter(page, 'Send');
  await page.getByRole('alert').waitFor();
  expect(await page.getByLabel('port').getAttribute('aria-invalid')).toBe('true');
  await page.getByLabel('port').fill('1');
  await pressEnter(page, 'Send');
  await page.getByLabel('next?').waitFor();
  expect(await page.locator(':focus').textContent()).toContain('Open questions');
  for (const key of ['Tab', 'x']) await page.keyboard.press(key);
  await pressEnter(page, 'Send');
  expect((await ended(api, runId)).steps.map(({ outputs }) => outputs)).toEqual([
    { port: 1 },
    { value: 'x' },
  ]);
});

test('the output is still followed in a taller window, and a long line with many matches is whole', async (context) => {
  const { run_id } = await ended(api, await start(api, 'wide'));
  const page = await visit(context, `/runs/${run_id}`);
  await page.getByRole('button', { name: 'print 101 lines' }).waitFor();
  await page.setViewportSize({ width: 1280, height: 1200 });
  await painted(page);
  expect(await page.getByLabel('Follow').isChecked()).toBe(true);
  await page.getByLabel('Search the output').fill('000');
  await page.getByText('1 matching').waitFor();
  expect(await page.locator('mark').count()).toBe(50);
  expect(await page.locator('.line').textContent()).toContain('7'.padStart(60_000, '0'));
});

test('markup in a title, a guide, output, a question and a report is text, and a run can be cancelled', async (context) => {
  const page = await visit(context, '/playbooks/service_runbook:markup');
  const expectText = async (region) => expect(await region.textContent()).toContain(MARKUP);
  await expectText(page.getByRole('region', { name: 'Guide' }));
  await press(page.getByRole('button', { name: 'Start run' }));
  await expectText(page.getByRole('region', { name: 'Question' }));
  await page.getByRole('log').getByText(MARKUP).waitFor();
  await press(page.getByRole('button', { name: 'Cancel run' }));
  await press(page.getByRole('button', { name: 'Yes, cancel it' }));
  await expectText(page.getByRole('region', { name: 'Report' }));
  await expectText(page.getByRole('heading', { level: 1 }));
  expect(await page.locator('main :is(img, script, [href^="javascript"])').count()).toBe(0);
  expect((await fetch(url)).headers.get('content-security-policy')).toMatch(
    /^default-src 'none';(?!.*unsafe)/,
  );
});

test('a failed run is found by its filter, replayed on its statechart, and run again from a step', async (context) => {
  const { run_id } = await ended(api, await start(api, 'flaky'));
  const page = await visit(context, '/runs');
  await page.getByText(run_id.slice(0, 8)).waitFor();
  await expectSound(page, 'runs');
  await page.getByLabel('State').selectOption('failed');
  await expect.poll(() => page.getByRole('listitem').count()).toBe(1);
  await page.getByRole('listitem').click();

  await page.getByText('Statechart').click();
  const lit = page.locator('.state.lit');
  expect(await lit.getAttribute('data-state')).toBe('run.failed');
  await expectSound(page, 'failed');
  const slider = page.getByRole('slider', { disabled: false });
  const seen = [];
  for (
    await slider.press('Home');
    (await slider.getAttribute('aria-valuetext')) !== 'Now';
    await slider.press('ArrowRight')
  ) {
    seen.push((await slider.getAttribute('aria-valuetext')).replace(/^.*?: /, ''));
    if (!seen.at(-1).startsWith('second, EXECUTE')) continue;
    expect(await lit.last().getAttribute('data-state')).toBe('step.active.executing');
    await expectSound(page, 'chart');
  }
  expect(seen.filter((caption) => caption.startsWith('second'))).toEqual([
    'second, spawned → preparing',
    'second, EXECUTE → executing',
    'second, FINISH → judging',
    'second, FAIL → failed',
  ]);

  await writeFile(join(cwd, 'mended'), '');
  await page.getByRole('region', { name: 'Steps' }).getByRole('button', { name: 'second' }).click();
  await page.getByRole('button', { name: 'Run again from this step' }).click();
  await press(page.getByRole('button', { name: 'Start rerun with force' }));
  await page.getByRole('link', { name: 'The earlier run' }).waitFor();
  const again = await ended(api, page.url().split('/').at(-1));
  expect([again.state, again.rerun_of, await ledgerOf(cwd, again.run_id)]).toEqual(['completed', run_id, []]);
});

test('a log of 500,000 lines opens, scrolls, is searched and downloads, with only a screenful in the page', async (context) => {
  const { run_id } = await ended(api, await start(api, 'flood'));
  const page = await visit(context, `/runs/${run_id}`);
  const log = page.getByRole('log');
  // The page answers while the log is still arriving.
  await page.getByLabel('Search the output').fill('"line 12345"');
  await page.getByText('11 matching').waitFor();
  await page.getByLabel('Search the output').fill('');
  await log.getByText('line 500000', { exact: true }).waitFor();
  await log.evaluate((pane) => (pane.scrollTop = pane.scrollHeight / 2));
  await log.getByText('line 250005', { exact: true }).waitFor();
  expect([await page.getByLabel('Follow').isChecked(), (await log.locator('.line').count()) < 100]).toEqual([
    false,
    true,
  ]);

  const [saved] = await Promise.all([
    page.waitForEvent('download'),
    page.getByRole('link', { name: 'Download' }).click(),
  ]);
  const lines = (await readFile(await saved.path(), 'utf8')).trimEnd().split('\n');
  expect([lines.length, ...lines.slice(-2)]).toEqual([
    500_002,
    expect.stringMatching(/^\w+ \| line 500000$/),
    expect.stringContaining('truncated'),
  ]);
});
