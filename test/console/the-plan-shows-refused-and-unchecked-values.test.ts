import { expect, test, vi } from 'vitest';
import { serveTeam } from '../access/team.js';
import { projectFiles, shell } from '../support/runs.js';
import { expectSound, openPage, signIn } from './browser.js';

vi.setConfig({ testTimeout: 300_000 });

const FILES = projectFiles({
  values: {
    inputs: [{ name: 'folder', default: 'logs' }],
    steps: [
      shell('say', 'eval echo {{ unchecked(inputs.folder) }}'),
      shell('list', 'ls {{ inputs.folder }}'),
      shell('once', 'true', { for_each: ['a'] }),
    ],
  },
});
const { url, tokens } = await serveTeam(FILES, { ada: ['operator'] });

test('the plan marks unchecked(), and says as a value is typed that it would be refused', async (context) => {
  const page = await openPage(context, url);
  await signIn(page, tokens.ada, '/playbooks/service_runbook:values');
  const plan = page.getByRole('group', { name: 'Plan' });
  await plan.getByText('unchecked: inputs.folder').waitFor();
  expect(await plan.innerText()).toMatch(/for_each · 1 item$/m);
  expect(await plan.innerText()).not.toContain('would fail');
  await page.getByLabel('folder').fill('-R');
  await plan.getByText('would be taken as an option by ls').waitFor();
  await expectSound(page, 'values-plan');
});
