import { readFile } from 'node:fs/promises';
import { expect, test, vi } from 'vitest';
import { serveTeam } from '../access/team.js';
import {
  approval,
  call,
  ended,
  eventLike,
  group,
  projectFiles,
  prompt,
  shell,
  start,
} from '../support/runs.js';
import { expectSound, openPage, press, signIn } from './browser.js';

vi.setConfig({ testTimeout: 120_000 });

const HOSTS = Array.from({ length: 10 }, (_, at) => `web-${at}`);
const FILES = projectFiles({
  aborted: {
    steps: [
      group('patch', [shell('try', 'test {{ item }} != web-3', { on_error: 'continue' })], {
        for_each: HOSTS,
      }),
      shell('both', 'exit 1', { for_each: ['a', 'b'], concurrency: 2, on_error: 'ask' }),
      shell('never', 'true'),
    ],
  },
  long: {
    steps: [
      shell('print', 'seq -f "{{ item }} %g" 400', { for_each: ['ap', 'eu'], concurrency: 2 }),
      approval('go', { min_approvals: 2 }),
      shell('after', 'echo done'),
    ],
  },
  outer: { steps: [call('middle')] },
  middle: { steps: [call('long')] },
  asking: { steps: [prompt('first'), prompt('second')] },
  coloured: {
    steps: [
      shell('paint', String.raw`printf '\033[31mred\033(B\033[m plain\n'`),
      prompt('sure', { question: 'Is {{ outputs.paint.stdout }} right?' }),
    ],
    report: 'It was {{ outputs.paint.stdout }}',
  },
});
const { api, as, url, tokens } = await serveTeam(FILES, { ada: ['operator'], bob: ['operator'] });

async function visit(context, runId: string, prepare = async (_page) => {}) {
  const page = await openPage(context, url);
  page.setDefaultTimeout(20_000);
  await prepare(page);
  await signIn(page, tokens.ada, `/runs/${runId}`);
  return page;
}

const stepsOn = (page) => page.getByRole('region', { name: 'Steps' });
const textOf = (locator) => async () => (await locator.innerText()).replace(/\s+/g, ' ');
const eventually = (read) => expect.poll(read);

/** Holds the requests that match until the function that it returns is called. */
async function holdBack(page, pattern: RegExp) {
  let resolve;
  const promise = new Promise((done) => (resolve = done));
  await page.route(pattern, (route) => promise.then(() => route.continue()).catch(() => {}));
  return resolve;
}

test('after Abort no step runs, waits or is pending, and a tolerated failure is in sight', async (context) => {
  const runId = await start(api, 'aborted');
  await eventually(async () => (await api.getRun(runId)).awaiting.length).toBe(2);
  const page = await visit(context, runId);
  await stepsOn(page).getByText('never').waitFor();
  await api.answer(runId, { step_id: 'both[0]', value: 'abort' });
  await page.getByRole('button', { name: 'Run again', exact: true }).waitFor();

  const steps = textOf(stepsOn(page));
  await eventually(steps).not.toMatch(/Running|Awaiting input|Pending|waiting for an answer/);
  expect(await steps()).toMatch(/Not reached never/);
  expect(await steps()).toMatch(/Completed with failures patch 1 failure tolerated/);
  expect(await steps()).toMatch(/web-3 · 1 failure tolerated.*? Failed \(exit code\) try/);
  await expectSound(page, 'aborted');
});

test('while the log loads, the page shows the present, downloads it all, and says that a search is not over', async (context) => {
  const runId = await start(api, 'long');
  await eventLike(api, runId, { event: 'awaiting_input' });
  let release;
  const page = await visit(context, runId, async (page) => {
    release = await holdBack(page, /\/events$/);
  });
  const output = page.getByRole('region', { name: 'Output' });
  await eventually(textOf(stepsOn(page))).toMatch(/Completed print.*Awaiting input go.*Pending after/);

  await page.getByLabel('Search the output').fill('eu 400');
  await output.getByText('No match so far. The output is still loading.').waitFor();
  await press(page.getByRole('button', { name: 'Approve', exact: true }));
  await page.getByText('1 of 2').waitFor();
  await expectSound(page, 'loading');

  const [saved] = await Promise.all([
    page.waitForEvent('download'),
    page.getByRole('link', { name: 'Download' }).click(),
  ]);
  const lines = (await readFile(await saved.path(), 'utf8')).split('\n');
  expect(lines.filter((line) => /^print\[0\] \| ap \d+$/.test(line))).toHaveLength(400);
  expect(lines.filter((line) => /^print\[1\] \| eu \d+$/.test(line))).toHaveLength(400);

  await as('bob').answer(runId, { step_id: 'go', value: 'approve' });
  await page.getByRole('button', { name: 'Run again', exact: true }).waitFor();
  expect(await textOf(stepsOn(page))()).toMatch(/Completed go.*Completed after/);

  release();
  await output.getByText('1 matching', { exact: true }).waitFor();
  expect(await output.innerText()).not.toContain('loading');
});

test('the log of a run that still waits names the steps of its sub-runs by their callers', async () => {
  const runId = await start(api, 'outer');
  const { run_id: subrunId } = await eventLike(api, runId, { event: 'awaiting_input' });
  const logOf = async (id) => new Response(await api.exportLog(id)).text();
  expect(await logOf(runId)).toContain('\ncall/call/print[1] | eu 400\n');
  expect(await logOf(subrunId)).toContain('\nprint[1] | eu 400\n');
  await api.cancel(runId);
});

test('the statechart follows the run without its replay, and says "Now" only while it does', async (context) => {
  const runId = await start(api, 'asking');
  const page = await visit(context, runId, async (page) => void (await holdBack(page, /\/replay$/)));
  await page.getByText('Statechart').click();
  await page.getByRole('button', { name: 'first: awaitingInput' }).waitFor();
  await api.answer(runId, { step_id: 'first', value: 'on' });
  await page.getByRole('button', { name: 'second: awaitingInput' }).waitFor();
  await page.getByText('Now', { exact: true }).waitFor();

  const release = await holdBack(page, /\/actors$/);
  await page.getByText(/^As of /).waitFor();
  release();
  await eventually(textOf(page.locator('.caption'))).toBe('Now');
});

test('escape codes leave no debris in the log, a question, the inbox or a report', async (context) => {
  const runId = await start(api, 'coloured');
  const page = await visit(context, runId);
  await page.getByLabel(/^Is red plain\s+right\?$/).waitFor();
  const line = page.getByRole('log').locator('.line.stdout');
  expect(await line.innerText()).toBe('red plain');
  const colourOf = (text) => line.getByText(text).evaluate((span) => getComputedStyle(span).color);
  expect(await colourOf('red')).not.toBe(await colourOf('plain'));

  await page.goto('/inbox');
  await page.getByText(/Is red plain\s+right\?/).waitFor();
  await api.answer(runId, { step_id: 'sure', value: 'yes' });
  await ended(api, runId);
  await page.goto(`/runs/${runId}`);
  await page.getByRole('region', { name: 'Report' }).getByText('It was red plain').waitFor();
  expect(await new Response(await api.exportLog(runId)).text()).toContain('paint | red plain\n');
});
