import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { serveTeam } from '../access/team.js';
import {
  approval,
  ended,
  eventLike,
  playbookText,
  projectFiles,
  prompt,
  shell,
  start,
} from '../support/runs.js';
import { expectSound, openPage, press, signIn } from './browser.js';

vi.setConfig({ testTimeout: 300_000 });

const failing = (word: string) => ({
  steps: [shell('first', 'true'), shell('second', `echo ${word}; false`)],
});
const FILES = projectFiles({
  promote: {
    timeout: '1h',
    steps: [
      shell('fence', 'echo fenced >> done'),
      shell('lag', 'cat lag', { assert: "result.stdout != ''" }),
      approval('ok', { question: 'Lag is {{ outputs.lag.stdout }}. Promote?' }),
      shell('promote', 'echo promoted >> done', { destructive: true, timeout: '30s' }),
    ],
  },
  edited: failing('old'),
  raced: failing('old'),
  twice: { steps: [shell('first', 'true'), approval('ok')] },
  outer: { steps: [{ id: 'call', type: 'subplaybook', target: 'local', playbook: 'service_runbook:inner' }] },
  inner: {
    steps: [
      shell('made', 'echo v7'),
      prompt('ship', { question: 'Ship {{ outputs.made.stdout }}?', schema: { type: 'boolean' } }),
    ],
  },
});
const { api, url, tokens, cwd } = await serveTeam(FILES, { ada: ['operator'] });

async function visit(context, runId: string) {
  const page = await openPage(context, url);
  await signIn(page, tokens.ada, `/runs/${runId}`);
  const button = (name: string) => page.getByRole('button', { name, exact: true });
  return {
    page,
    button,
    plan: page.getByRole('group', { name: 'Plan' }),
    /** Presses a button that starts a rerun, and gives the new run's id. */
    async startWith(name: string) {
      const before = page.url();
      await press(button(name));
      await page.waitForURL((address) => address.href !== before);
      return page.url().split('/').at(-1);
    },
  };
}

async function reject(runId: string) {
  await eventLike(api, runId, { event: 'awaiting_input', step_id: 'ok' });
  await api.answer(runId, { step_id: 'ok', value: 'reject' });
  return (await ended(api, runId)).run_id;
}

const countRuns = async (id: string) =>
  (await api.listRuns({ playbook: `service_runbook:${id}` })).runs.length;

test('the plan comes first, then the question about old checks, and an approval says what is old', async (context) => {
  await writeFile(join(cwd, 'lag'), '0');
  const first = await reject(await start(api, 'promote'));
  await writeFile(join(cwd, 'lag'), '999');
  const { page, button, plan, startWith } = await visit(context, first);
  await press(button('Run again'));
  await page.getByText(/first asks whether to keep .*lag \(\S+ old\)/s).waitFor();
  expect(await plan.innerText()).toMatch(
    /stopped after 1h of work\.\s+fence kept, \S+ old\s+lag kept, \S+ old\s+ok approval[^]*promote destructive shell · stopped after 30s/,
  );
  expect(await plan.innerText()).toMatch(/kept from an earlier run: lag \(from \S+ \S+ UTC\)/);
  await expectSound(page, 'rerun-plan');
  expect(await countRuns('promote')).toBe(1);

  await startWith('Start rerun');
  const review = page.getByRole('region', { name: 'Before this rerun starts' });
  expect(await review.innerText()).toMatch(/- lag \(\S+ old, from .*\): 0\n[^]*kept result is now \S+ old/);
  await expectSound(page, 'rerun-question');
  await press(button('Keep'));
  const asked = page.getByRole('region', { name: 'Approval needed' });
  const text = await asked.innerText();
  expect(text).toMatch(/Lag is 0\. Promote\?\s+This shows results kept from an earlier run: lag \(\S+ old/);
  expect(text).toMatch(/is stopped after 1h of work[^]*Step promote is stopped if it takes over 30s\./);
  const steps = await page.getByRole('region', { name: 'Steps' }).innerText();
  expect(steps).toMatch(/lag\s+kept, \S+ old/);
  expect(steps).not.toContain('@rerun');
  await expectSound(page, 'kept-approval');

  await press(button('Reject'));
  await press(button('Run again'));
  const third = await startWith('Start rerun');
  await press(button('Check again'));
  await asked.getByText('Lag is 999. Promote?').waitFor();
  expect(await asked.innerText()).not.toContain('kept');
  await reject(third);
  expect(await readFile(join(cwd, 'done'), 'utf8')).toBe('fenced\n');
});

test.for([
  ['while its plan is shown', 'edited'],
  ['as the request leaves', 'raced'],
])(
  'a playbook that is edited %s starts no rerun until the new plan has been shown',
  async ([, id], context) => {
    const { run_id } = await ended(api, await start(api, id));
    const { page, button, plan, startWith } = await visit(context, run_id);
    const publish = (word: string) =>
      writeFile(join(cwd, `playbooks/${id}.yaml`), playbookText(id, failing(word)));
    // So force is sent from the first press on, and only the version can stop the request.
    await publish('seen');
    await press(button('Run again'));
    await plan.getByText('echo seen').waitFor();
    await page.getByText('The playbook has changed since that run.').waitFor();

    if (id === 'edited') await publish('unseen');
    else
      await page.route('**/rerun', (route) => publish('unseen').then(() => route.continue()), { times: 1 });
    await press(button('Start rerun with force'));
    await page.getByText('The plan has changed, and nothing was started.').waitFor();
    expect([await plan.innerText(), await countRuns(id)]).toEqual([
      expect.stringContaining('echo unseen'),
      1,
    ]);
    if (id === 'edited') await expectSound(page, 'rerun-changed');

    const again = await api.getRun(await startWith('Start rerun with force'));
    expect(again.playbook_version).toBe((await api.getPlaybook(again.playbook)).version);
  },
);

test('a run that someone else has continued leads to that rerun, and needs force once it has ended', async (context) => {
  const first = await reject(await start(api, 'twice'));
  const { page, button, plan } = await visit(context, first);
  await press(button('Run again'));
  await plan.waitFor();
  const { run_id: theirs } = await api.rerun(first);
  await press(button('Start rerun'));
  const link = page.getByRole('link', { name: theirs });
  expect(await page.getByRole('alert').innerText()).toBe(
    `Run ${theirs} continues that run, and has not ended. Follow that one.`,
  );
  expect(await page.getByRole('button', { name: 'Start' }).count()).toBe(0);
  await expectSound(page, 'already-continued');

  await reject(theirs);
  await button('Close').click();
  await page.keyboard.press('Enter');
  await button('Start rerun with force').waitFor();
  await page.getByText('this would repeat its steps').waitFor();
  await link.click();
  await page.waitForURL(`**/runs/${theirs}`);
  expect(await countRuns('twice')).toBe(2);
});

test("a rerun can start from a sub-run's step, whose question says what is old", async (context) => {
  const runId = await start(api, 'outer');
  const { step_id } = await eventLike(api, runId, { event: 'awaiting_input' });
  await api.answer(runId, { step_id, value: true });
  await ended(api, runId);
  const { page, button, plan, startWith } = await visit(context, runId);
  await page.getByRole('region', { name: 'Steps' }).getByRole('button', { name: 'ship' }).click();
  await button('Run again from this step').click();
  await page.getByRole('heading', { name: 'Run again from call/ship' }).waitFor();
  expect(await plan.innerText()).toMatch(/made kept, \S+ old\s+ship prompt/);
  await startWith('Start rerun');
  expect(await page.getByRole('region', { name: 'Question' }).innerText()).toMatch(
    /Ship v7\?\n\nThis shows results kept from an earlier run: made[^]*kept result is now \S+ old/,
  );
  await expectSound(page, 'kept-prompt');
});
