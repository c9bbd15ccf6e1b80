import { readFile } from 'node:fs/promises';
import { expect, test, vi } from 'vitest';
import { serveTeam } from '../access/team.js';
import { projectFiles, prompt, shell } from '../support/runs.js';
import { expectSound, openPage, press, signIn } from './browser.js';

vi.setConfig({ testTimeout: 300_000 });

const { api, url, tokens } = await serveTeam(
  projectFiles(
    {
      shout: {
        inputs: [{ name: 'letter', schema: { type: 'file' }, default: null }],
        steps: [
          shell('shout', 'tr a-z A-Z', { stdin: '{{ inputs.letter }}', stdout_to: '<b>loud.html' }),
          prompt('more', { schema: { type: 'array', items: { type: 'file' } } }),
        ],
      },
    },
    { runtime: { artifact_max_bytes: 100 } },
  ),
  { operator: ['operator'], viewer: ['viewer'] },
);
const fileOf = (name, text) => ({ name, mimeType: 'text/plain', buffer: Buffer.from(text) });

test('files are uploaded as they are chosen, and only an operator can download them', async (context) => {
  const page = await openPage(context, url);
  await signIn(page, tokens.operator, '/playbooks/service_runbook:shout');

  // The input is optional, and the run must not start without a file that was chosen for it.
  await page.getByLabel('letter').setInputFiles(fileOf('long.txt', 'x'.repeat(101)));
  await page.getByText('over the limit of 100 bytes').waitFor();
  await press(page.getByRole('button', { name: 'Start run' }));
  expect(await page.getByLabel('letter').evaluate((input) => input.form.checkValidity())).toBe(false);
  await page.getByLabel('letter').setInputFiles(fileOf('letter.txt', 'hello'));
  await page.getByRole('status').getByText('letter.txt (5 bytes, sha256 2cf24dba').waitFor();
  await expectSound(page, 'file-input');
  expect((await api.listRuns()).runs).toEqual([]);
  await press(page.getByRole('button', { name: 'Start run' }));

  const files = page.getByRole('region', { name: 'Files' });
  const [download] = await Promise.all([
    page.waitForEvent('download'),
    files.getByRole('link', { name: '<b>loud.html' }).click(),
  ]);
  expect(await readFile(await download.path(), 'utf8')).toBe('HELLO');

  await page.getByLabel('more?').setInputFiles([fileOf('one', '1'), fileOf('two', '2')]);
  await page.getByText('two (1 byte,').waitFor();
  await press(page.getByRole('button', { name: 'Send', exact: true }));
  await files.getByRole('link', { name: 'two' }).waitFor();
  expect(await files.getByRole('link').allTextContents()).toEqual(
    expect.arrayContaining(['letter.txt', '<b>loud.html', 'one', 'two']),
  );
  await expectSound(page, 'files');

  const other = await openPage(context, url);
  const refused = other.waitForResponse(/\/artifacts$/);
  await signIn(other, tokens.viewer, new URL(page.url()).pathname);
  expect((await refused).status()).toBe(403);
  await other.getByRole('region', { name: 'Inputs' }).getByText('letter.txt').waitFor();
  expect([
    await other.getByRole('region', { name: 'Files' }).count(),
    await other.getByRole('alert').count(),
  ]).toEqual([0, 0]);
});
