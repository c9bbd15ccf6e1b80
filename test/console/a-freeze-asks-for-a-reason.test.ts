import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { serveTeam } from '../access/team.js';
import { approval, ended, eventLike, projectFiles, shell, start } from '../support/runs.js';
import { expectSound, openPage, press, signIn } from './browser.js';

const PLAYBOOKS = { change: { steps: [approval('go'), shell('wipe', 'echo wiped', { destructive: true })] } };
const freeze_windows = [
  { name: 'year-end', from: '2020-01-01', to: '2998-12-31', timezone: 'UTC', override_groups: ['leads'] },
];
const { api, url, tokens, cwd } = await serveTeam(projectFiles(PLAYBOOKS), { ada: ['operator', 'leads'] });

test('a run that meets a freeze and a start in one both take a reason, which is audited', async (context) => {
  const held = await start(api, 'change');
  await eventLike(api, held, { event: 'awaiting_input' });
  const config = 'playbook.config.yaml';
  await writeFile(join(cwd, config), projectFiles(PLAYBOOKS, { freeze_windows })[config]);
  // Listing the catalogue has the server read its config now.
  await api.listPlaybooks();
  await api.answer(held, { step_id: 'go', value: 'approve' });

  const page = await openPage(context, url);
  await signIn(page, tokens.ada, `/runs/${held}`);
  await page.getByLabel('Reason (needed to override)').fill('INC-1');
  await expectSound(page, 'freeze-question');
  await press(page.getByRole('button', { name: /^Override/ }));
  expect((await ended(api, held)).state).toBe('completed');

  await page.goto('/playbooks/service_runbook:change');
  await page.getByText(/^Warning: The freeze "year-end"/).waitFor();
  await press(page.getByRole('button', { name: 'Start run' }));
  await page.getByLabel('Reason to override the freeze').fill('INC-2');
  await expectSound(page, 'freeze-start');
  await press(page.getByRole('button', { name: 'Start run' }));
  await page.waitForURL(/\/runs\//);

  const overrides = (await api.readAudit()).entries.filter(({ action }) => action === 'freeze.overridden');
  expect(overrides.map(({ actor, detail }) => [actor, detail.reason])).toEqual([
    ['ada', 'INC-1'],
    ['ada', 'INC-2'],
  ]);
});
