import { expect, test, vi } from 'vitest';
import { serveTeam } from '../access/team.js';
import { projectFiles, prompt, shell } from '../support/runs.js';
import { openPage, press, signIn } from './browser.js';

vi.setConfig({ testTimeout: 300_000 });

const { api, url, tokens } = await serveTeam(
  projectFiles({
    tidy: {
      inputs: [{ name: 'release' }, { name: 'remark', schema: { type: 'string', minLength: 0 } }],
      steps: [shell('list', 'seq 1 300000', { output_mode: 'summary' }), prompt('reason')],
    },
  }),
  { operator: ['operator'] },
);

test('a blank field is refused unless its schema allows it, and truncated output is named', async (context) => {
  const page = await openPage(context, url);
  await signIn(page, tokens.operator, '/playbooks/service_runbook:tidy');
  await press(page.getByRole('button', { name: 'Start run' }));
  expect(await page.getByRole('alert').textContent()).toBe('Input "release" is required.');
  await page.getByLabel('release').fill('7');
  await press(page.getByRole('button', { name: 'Start run' }));

  await page.getByRole('log').getByText('Its stdout was truncated').waitFor();
  await press(page.getByRole('button', { name: 'Send', exact: true }));
  await page.getByText('must not be empty').waitFor();
  expect(await api.getRun(page.url().split('/').at(-1))).toMatchObject({
    state: 'awaiting_input',
    inputs: { release: '7', remark: '' },
  });
});
