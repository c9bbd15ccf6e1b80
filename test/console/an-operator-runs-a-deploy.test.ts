import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { createClient } from '../../src/client/index.js';
import { spawnServer } from '../support/cli.js';
import { VAULT_KEY } from '../support/core.js';
import { createDatabase } from '../support/database.js';
import { createProject } from '../support/project.js';
import { ledgerOf } from '../support/runs.js';
import { expectSound, openPage, pressEnter } from './browser.js';
import { FILES } from './playbooks.js';

test(
  'from the first link to the report, through a restart of the server',
  { timeout: 400_000 },
  async (context) => {
    const [cwd, database] = await Promise.all([createProject(FILES), createDatabase()]);
    const options = {
      cwd,
      databaseUrl: database.url,
      env: { PLAYBOOK_VAULT_KEY: VAULT_KEY, PLAYBOOK_ADMIN_TOKEN: '' },
    };
    let server = await spawnServer(options);
    onTestFinished(() => server.kill('SIGKILL').then(database.drop));
    const page = await openPage(context, server.url);
    const output = page.getByRole('log');
    async function press(name) {
      await page.getByRole('button', { name, exact: true }).focus();
      await pressEnter(page, name);
    }
    async function type(label, text, button = 'Send') {
      await page.getByLabel(label).fill(text);
      await pressEnter(page, button);
    }

    await expect.poll(server.stdout).toContain('/sign-in#');
    const [link] = /http\S+\/sign-in#\S+/.exec(server.stdout());
    await page.goto(link);
    await page.getByRole('navigation').getByRole('link', { name: 'Playbooks' }).press('Enter');
    await page.getByRole('link', { name: 'Deploy the web tier' }).press('Enter');
    await type('version', 'latest', 'Start run');
    await page.getByRole('alert').getByText('Input "version"').waitFor();
    await expectSound(page, 'playbook');
    await page.getByLabel('colour').selectOption('green');
    await type('version', '3.10', 'Start run');

    await output.getByText('upload 40%').waitFor();
    expect(await output.getByText('✓').evaluate((mark) => getComputedStyle(mark).color)).toBe(
      'rgb(95, 211, 139)',
    );
    await writeFile(join(cwd, 'go'), '');
    await type('How many replicas?', '9');
    expect(await page.getByRole('alert').textContent()).toContain('5');
    expect(await output.getByText('upload').allTextContents()).toEqual(['upload 100%']);
    await expectSound(page, 'question');
    await type('How many replicas?', '3');
    expect(await page.getByLabel('The deploy key').getAttribute('type')).toBe('password');
    await type('The deploy key', 'key-5d0z1e77');

    await page.getByText('Destructive steps come next: migrate').waitFor();
    const runId = page.url().split('/').at(-1);
    const [, file] = /the admin token is in (.+)\)/.exec(server.stdout());
    const admin = createClient({ url: server.url, token: (await readFile(file, 'utf8')).trim() });
    const { token } = await admin.createToken({ name: 'reviewer', role: 'operator' });
    await createClient({ url: server.url, token }).answer(runId, { step_id: 'confirm', value: 'approve' });
    await page.getByText('1 of 2 approved: reviewer').waitFor();
    await expectSound(page, 'approval');
    await press('Approve');

    await output.getByText('using').waitFor();
    await server.kill('SIGKILL');
    await page.getByText('Reconnecting').waitFor();
    server = await spawnServer({ ...options, port: Number(new URL(server.url).port) });
    await page.getByText('was interrupted by a restart').waitFor();
    await page
      .getByRole('region', { name: 'Steps' })
      .getByText(/^up to \d/)
      .waitFor();
    await page.getByText('until an interruption was noticed').waitFor();
    await expectSound(page, 'recovery');
    await press('Resume');

    const report = page.getByRole('region', { name: 'Report' });
    await report.getByRole('heading', { name: 'Deployed 3.10' }).waitFor();
    expect(await report.getByRole('cell').allTextContents()).toEqual(['green', '3']);
    expect(await output.getByText('built 3.10').count()).toBe(1);
    expect(await page.content()).not.toContain('5d0z1e77');
    expect(await ledgerOf(cwd, runId)).toEqual(['migrate', 'migrate']);
    await expectSound(page, 'report');

    await page.getByRole('button', { name: 'Sign out' }).press('Enter');
    await page.getByLabel('Token').waitFor();
    await page.goto(link);
    await page.getByText('That link has been used').waitFor();
    expect(server.stdout()).not.toContain('sign-in');
  },
);
