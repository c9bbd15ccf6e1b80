import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { serveTeam } from '../access/team.js';
import { playbookText, prompt, start } from '../support/runs.js';
import { openPage, signIn } from './browser.js';

const ASKS = { steps: [prompt('suspect')] };
const { api, url, tokens, cwd } = await serveTeam(
  {
    'playbooks/breach.yaml': playbookText('breach', ASKS),
    'playbooks/open.yaml': playbookText('open', ASKS),
  },
  { outsider: ['operator'] },
);

test('a run that is closed while its page is open leaves the page and the catalogue', async (context) => {
  const page = await openPage(context, url);
  const runId = await start(api, 'breach');
  await signIn(page, tokens.outsider, `/runs/${runId}`);
  await page.getByText('suspect?').first().waitFor();
  // In this tab the stream never answers, so another request is the first to find the run gone.
  const deaf = await page.context().newPage();
  await deaf.route('**/events*', () => {});
  const files = deaf.waitForRequest('**/artifacts*');
  let release;
  const closed = new Promise((resolve) => (release = resolve));
  await deaf.route('**/artifacts*', (route) => closed.then(() => route.continue()));
  await deaf.goto(`/runs/${runId}`);
  await deaf.getByText('suspect?').first().waitFor();
  await files;

  await writeFile(
    join(cwd, 'playbooks/breach.yaml'),
    playbookText('breach', ASKS, { permissions: { read: ['sec'] } }),
  );
  await page.getByRole('alert').getByText(`There is no run ${runId}.`).waitFor();
  expect(await page.locator('main').innerText()).not.toMatch(/breach|suspect/);
  release();
  await deaf.getByRole('alert').waitFor();
  expect(await deaf.locator('main').innerText()).toBe(`There is no run ${runId}.`);

  await page.goto('/playbooks');
  await page.locator('a[href$="service_runbook:open"]').waitFor();
  expect(await page.locator('body').innerText()).not.toContain('breach');
});
