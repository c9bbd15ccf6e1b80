import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { serveTeam } from '../access/team.js';
import { ended, eventLike, playbookText, projectFiles, shell, start } from '../support/runs.js';
import { expectSound, openPage, signIn } from './browser.js';

vi.setConfig({ testTimeout: 120_000 });

const waitFor = (file) => `until test -e ${file} -o ! -e playbooks; do sleep 0.05; done`;
const FILLER = 'Some words.\n\n'.repeat(60);
const guide = (id, body, more = '') =>
  `---\nkind: service_runbook\nid: ${id}\ntitle: ${id}\n${more}---\n${body}`;
const FILES = {
  ...projectFiles({
    roll: {
      steps: [
        shell('build', String.raw`seq -f "compiled unit %g" 300; printf '10%%\033[2K\033[1G100%%\n'`, {
          name: 'Build it',
        }),
        shell(
          'push',
          `seq -f "{{ item }} sent %g" 150; ${waitFor('more')}; seq -f "{{ item }} sent %g" 151 300; ${waitFor('end')}`,
          {
            for_each: ['web-1', 'web-2'],
            concurrency: 2,
          },
        ),
        shell(
          'check',
          String.raw`printf '\033[1;31mDisk\033(B\033[m is full on ${'/a-long-path'.repeat(12)} at last\n' >&2; exit 3`,
        ),
      ],
    },
  }),
  'playbooks/web/restart.md': guide(
    'restart',
    `See [below](#when-it-fails), [the failover](../db/failover.md#step-2), [the keys](../db/keys.md) and [notes](notes.txt).

| Host | Command | Expectation | Escalation | Documentation |
| - | - | - | - | - |
| web-1 | \`systemctl restart orders.service\` | Uninterrupted connections | Page the storage team | Troubleshooting |

${FILLER}## When it fails?\n\n${FILLER}`,
  ),
  'playbooks/db/failover.md': guide('failover', `## Step 1\n\n${FILLER}## Step 2\n\n${FILLER}`),
  'playbooks/db/vacuum.md': `---\n${playbookText('vacuum', { steps: 'body' })}---\n## Look\n\nSee [the end](#the-end) and [the failover](failover.md).\n\n${FILLER}## The end\n\n${FILLER}`,
  'playbooks/db/keys.md': guide('keys', 'Hidden.', 'permissions: { read: [dba] }\n'),
};
const { api, cwd, url, tokens } = await serveTeam(FILES, { ada: ['operator'] });

const isInView = (locator) =>
  locator.evaluate((element) => {
    const { left, top, height } = element.getBoundingClientRect();
    return element.contains(document.elementFromPoint(left + 4, top + height / 2));
  });
const comesIntoView = (locator) => expect.poll(() => isInView(locator)).toBe(true);

test('the log follows parallel steps, folds, searches, and links to a line', async (context) => {
  const runId = await start(api, 'roll');
  const page = await openPage(context, url);
  page.setDefaultTimeout(20_000);
  await signIn(page, tokens.ada, `/runs/${runId}`);
  const output = page.getByRole('region', { name: 'Output' });
  const log = output.getByRole('log');
  const line = (text) => log.getByText(text, { exact: true });
  const press = (name) => output.getByRole('button', { name, exact: true }).click();

  // Both running steps show their ends, and the one that has completed is folded.
  await line('web-1 sent 150').waitFor();
  await line('web-2 sent 150').waitFor();
  await log.getByRole('button', { name: /Completed Build it build 301 lines/, expanded: false }).waitFor();
  await expectSound(page, 'log-busy');

  // What is being read stays where it is while the step above it grows.
  await log.getByRole('button', { name: 'Show 145 earlier lines' }).last().click();
  await line('web-2 sent 145').waitFor();
  const topInPane = async () => (await line('web-2 sent 150').boundingBox()).y - (await log.boundingBox()).y;
  const before = await topInPane();
  await writeFile(join(cwd, 'more'), '');
  await output.getByText('901 lines').waitFor();
  expect(await topInPane()).toBeCloseTo(before, 0);

  await output.getByLabel('Follow').check();
  await writeFile(join(cwd, 'end'), '');
  await ended(api, runId);
  await page.reload();
  await log.getByRole('button', { name: /^Failed.* check/, expanded: true }).waitFor();
  await log.getByRole('button', { name: /push\[0\] for web-1 300 lines/, expanded: false }).waitFor();
  await press('Times');
  await expectSound(page, 'log-failed');

  await press('Unfold all');
  await line('web-2 sent 300').waitFor();
  await press('Fold all');
  await expect.poll(() => log.locator('.line').count()).toBe(0);

  const search = output.getByLabel('Search the output');
  await search.fill('FULL "disk is"');
  await output.getByText('1 matching').waitFor();
  expect(await log.locator('mark').allTextContents()).toEqual(['Disk', ' is', 'full']);
  await search.fill('77 sent');
  await output.getByText('6 matching').waitFor();
  await expectSound(page, 'log-matches');
  await log.getByRole('button', { name: 'Show line 277 in its context' }).first().click();
  await output.getByText('3 of 6 matching').waitFor();
  await log.getByText('web-1 sent 278').waitFor();
  await search.press('Enter');
  await output.getByText('4 of 6 matching').waitFor();
  const marked = (tab) => tab.getByRole('log').locator('[aria-current]');
  expect(await marked(page).innerText()).toBe('web-2 sent 77');

  await log.getByRole('link', { name: 'Link to line 79', exact: true }).click();
  const tab = await page.context().newPage();
  await tab.setViewportSize({ width: 375, height: 700 });
  await tab.goto(page.url());
  await comesIntoView(marked(tab));
  expect(await marked(tab).innerText()).toBe('web-2 sent 79');
  expect(await marked(tab).locator('time').getAttribute('data-text')).toMatch(/^\d\d:\d\d:\d\d$/);

  // On a phone the end of a long line is in the pane, whole.
  await tab.getByLabel('Follow').check();
  const long = tab.getByRole('log').locator('.line.stderr');
  await long.waitFor();
  expect(
    await long.evaluate((row) => [
      row.scrollHeight - row.clientHeight,
      row.scrollWidth - row.closest('[role=log]').clientWidth,
    ]),
  ).toEqual([0, 0]);
  await tab.goto(`/runs/${runId}#L999999`);
  await tab.getByText('This log does not have the line that the link names.').waitFor();

  await search.fill('');
  await press('Interleave');
  await log.locator('.line', { hasText: 'push[1] for web-2 web-2 sent 79' }).waitFor();

  const [saved] = await Promise.all([
    page.waitForEvent('download'),
    output.getByRole('link', { name: 'Download' }).click(),
  ]);
  const text = await readFile(await saved.path(), 'utf8');
  expect(text).toContain('\nbuild | 100%\n');
  for (const [at, host] of ['web-1', 'web-2'].entries()) {
    expect(text).toContain(`--- push[${at}]: started for ${host} on local\n`);
    expect(text.split('\n').filter((each) => each.includes(`${host} sent`))).toEqual(
      Array.from({ length: 300 }, (_, count) => `push[${at}] | ${host} sent ${count + 1}`),
    );
  }
});

test("a guide's links lead to headings and to the playbooks that the actor may read, and its tables keep their words", async (context) => {
  const page = await openPage(context, url);
  page.setDefaultTimeout(20_000);
  await signIn(page, tokens.ada, '/playbooks/service_runbook:restart');
  const region = page.getByRole('region', { name: 'Guide' });
  await region.getByRole('link', { name: 'the failover' }).waitFor();
  expect(await region.getByRole('link').allTextContents()).toEqual(['below', 'the failover']);
  await expectSound(page, 'guide');
  await page.setViewportSize({ width: 375, height: 700 });
  const rowsOf = (text) =>
    region.getByText(text).evaluate((cell) => {
      const range = new Range();
      range.selectNodeContents(cell);
      return range.getClientRects().length;
    });
  expect([await rowsOf('Troubleshooting'), await rowsOf('systemctl'), await rowsOf('web-1')]).toEqual([
    1, 1, 1,
  ]);
  expect(await rowsOf('Page the storage team')).toBeGreaterThan(1);

  await region.getByRole('link', { name: 'below' }).click();
  await comesIntoView(region.getByRole('heading', { name: 'When it fails?' }));
  expect(page.url()).toMatch(/#when-it-fails$/);
  await region.getByRole('link', { name: 'the failover' }).click();
  await comesIntoView(region.getByRole('heading', { name: 'Step 2' }));
  expect(page.url()).toBe(`${url}/playbooks/service_runbook:failover#step-2`);
});

test('a run of a page opens at the heading or the line that its address names', async (context) => {
  const runId = await start(api, 'vacuum');
  const { step_id } = await eventLike(api, runId, { event: 'awaiting_input' });
  const page = await openPage(context, url);
  page.setDefaultTimeout(20_000);
  await signIn(page, tokens.ada, `/runs/${runId}#the-end`);
  const article = page.getByRole('article', { name: 'Page' });
  await comesIntoView(article.getByRole('heading', { name: 'The end' }));
  const sibling = article.getByRole('link', { name: 'the failover' });
  expect([await sibling.getAttribute('href'), await sibling.getAttribute('target')]).toEqual([
    '/playbooks/service_runbook:failover',
    '_blank',
  ]);

  await api.answer(runId, { step_id, value: 'done' });
  const { id } = await eventLike(api, runId, { event: 'input_received' });
  await page.goto('about:blank');
  await page.goto(`/runs/${runId}#L${id}`);
  await comesIntoView(page.getByRole('log').locator('[aria-current]', { hasText: 'Answered by admin.' }));
});
