import { execFileSync } from 'node:child_process';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { serveTeam } from '../access/team.js';
import { editSnapshots } from '../support/database.js';
import { ended, eventLike, projectFiles, prompt, shell, start } from '../support/runs.js';
import { expectSound, openPage, press, signIn } from './browser.js';

vi.setConfig({ testTimeout: 300_000 });

const FILES = projectFiles(
  {
    long: { steps: [prompt('go'), shell('work', 'cat gate')] },
    outer: {
      steps: [{ id: 'call', type: 'subplaybook', target: 'local', playbook: 'service_runbook:long' }],
    },
    hog: { steps: [shell('work', 'cat gate')] },
    timed: { timeout: '1h', finally_timeout: '5m', steps: [shell('work', 'true', { timeout: '30s' })] },
  },
  { runtime: { concurrency: 1 } },
);
const { api, url, tokens, cwd, databaseUrl } = await serveTeam(FILES, { ada: ['operator'] });
execFileSync('mkfifo', [join(cwd, 'gate')]);
const openGate = () => writeFile(join(cwd, 'gate'), '');

async function visit(context, path: string) {
  const page = await openPage(context, url);
  await signIn(page, tokens.ada, path);
  return page;
}

/** Answers the question of `long`, in this run or its sub-run, with all but a moment of its ten minutes used up. */
async function goOnLate(runId: string) {
  const asked = await eventLike(api, runId, { event: 'awaiting_input' });
  const spent = `regexp_replace(snapshot::text, '"remainingMs":\\d+', '"remainingMs":1')::json`;
  const spend = { where: 'run.id = $1 and worker_id is null', snapshot: spent };
  await vi.waitUntil(
    async () => (await editSnapshots(databaseUrl, spend, [asked.run_id])).length > 0,
    30_000,
  );
  await api.answer(runId, { step_id: asked.step_id, value: 'on' });
}

test('an overdue run is marked on its page and in the list, until it ends', async (context) => {
  const runId = await start(api, 'long');
  const page = await visit(context, `/runs/${runId}`);
  await page.getByLabel('go?').waitFor();
  await goOnLate(runId);
  await page.getByText('The run is overdue. It has worked for ten minutes').waitFor();
  await expectSound(page, 'overdue');

  await page.goto('/runs');
  const row = page.getByRole('listitem').filter({ hasText: runId.slice(0, 8) });
  expect(await row.innerText()).toMatch(/Running[^]*Overdue/);
  await expectSound(page, 'overdue-list');
  await row.click();
  await page.getByRole('status').getByText('Overdue').waitFor();
  await openGate();
  await page.getByRole('status').getByText('Completed').waitFor();
  expect(await page.getByText('overdue').count()).toBe(0);
});

test("an overdue sub-run is named on its caller's page", async (context) => {
  const runId = await start(api, 'outer');
  await goOnLate(runId);
  const page = await visit(context, `/runs/${runId}`);
  const notice = page.getByText('The sub-run of step call is overdue.');
  expect(await notice.innerText()).toContain('It goes on until it ends or is cancelled.');
  await openGate();
  await notice.waitFor({ state: 'detached' });
  expect((await ended(api, runId)).state).toBe('completed');
});

test('a run says that it waits for a slot, before it begins and after an answer', async (context) => {
  const takeTheSlot = async () => eventLike(api, await start(api, 'hog'), { event: 'step_started' });
  await takeTheSlot();
  const runId = await start(api, 'long');
  const page = await visit(context, `/runs/${runId}`);
  const notice = page.getByText('The run waits for a free slot');
  await notice.waitFor();
  await expectSound(page, 'pending');
  await openGate();
  await page.getByLabel('go?').fill('on');
  await notice.waitFor({ state: 'detached' });

  await takeTheSlot();
  await press(page.getByRole('button', { name: 'Send' }));
  await notice.waitFor();
  await openGate();
  await notice.waitFor({ state: 'detached' });
  await openGate();
  await ended(api, runId);
});

test('the plan of a start shows the written timeouts', async (context) => {
  const page = await visit(context, '/playbooks/service_runbook:timed');
  const plan = page.getByRole('group', { name: 'Plan' });
  await plan.getByText('stopped after 30s').waitFor();
  expect(await plan.innerText()).toMatch(
    /The run is stopped after 1h of work\.\s+finally is stopped after 5m of work\./,
  );
  await expectSound(page, 'timed-plan');
});
