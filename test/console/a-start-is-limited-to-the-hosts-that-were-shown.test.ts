import { expect, test } from 'vitest';
import { serveTeam } from '../access/team.js';
import { FLEET, listing, replaceFile } from '../inventory/sources.js';
import { approval, projectFiles } from '../support/runs.js';
import { expectSound, openPage, press, signIn } from './browser.js';

const wipe = { steps: [approval('ok', { question: "Wipe {{ join(groups.web, ' and ') }}?" })] };
const files = {
  ...projectFiles({ wipe }, { inventory: [FLEET] }),
  'fleet.json': listing({ web: ['a', 'b'] }),
};
const { api, url, tokens, cwd } = await serveTeam(files, { ada: ['operator'] });

test('the form plans its limit, starts nothing if the hosts have changed, and the approval shows the limit', async (context) => {
  const page = await openPage(context, url);
  await signIn(page, tokens.ada, '/playbooks/service_runbook:wipe');
  const plan = page.getByRole('group', { name: 'Plan' });
  const start = page.getByRole('button', { name: 'Start run' });
  await page.getByLabel('Limit').fill('<b>');
  await plan.getByText('`<b>` matches no host').waitFor();
  await page.getByLabel('Limit').fill('!b');
  await plan.getByText('The run is limited to !b, which is 1 host: a.').waitFor();
  await expectSound(page);

  await replaceFile(cwd, 'fleet.json', listing({ web: ['a', 'b', 'c'] }));
  await press(start);
  await page.getByRole('alert').getByText('not those that were previewed').waitFor();
  await plan.getByText('which is 2 hosts: a, c.').waitFor();
  expect((await api.listRuns()).runs).toEqual([]);

  await press(start);
  await page.waitForURL(/\/runs\//);
  await page.getByText('Wipe a and c?').first().waitFor();
  await page.getByText('The run is limited to !b, which is 2 hosts: a, c.').waitFor();
  expect((await api.listRuns()).runs).toMatchObject([{ limit: '!b' }]);
});
