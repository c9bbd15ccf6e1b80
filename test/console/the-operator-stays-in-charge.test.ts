import { execFileSync } from 'node:child_process';
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { serveTeam } from '../access/team.js';
import { query } from '../support/database.js';
import {
  approval,
  call,
  ended,
  eventLike,
  group,
  ledgerOf,
  note,
  projectFiles,
  prompt,
  set,
  shell,
  start,
  statesOf,
} from '../support/runs.js';
import { expectSound, openPage, press, signIn } from './browser.js';
import { MARKUP } from './playbooks.js';

vi.setConfig({ testTimeout: 300_000 });

const undone = (id: string, more = {}) => shell(id, 'true', { undo: { run: 'true' }, ...more });
const FILES = projectFiles({
  change: {
    steps: [
      shell('snap', 'echo snap-7', {
        name: 'Take a snapshot',
        description: `So that we can go back. ${MARKUP}`,
        undo: { run: 'echo drop {{ result.stdout }}' },
      }),
      undone('each', { for_each: ['a', 'b'] }),
      group('warm', [shell('undo', 'true')]),
      {
        id: 'dns',
        name: `Flip DNS ${MARKUP}`,
        type: 'manual',
        instructions: `Point it at **db-2**. Failed lookups are fine.\n\n${MARKUP}`,
        undo: { type: 'shell', target: 'local', run: 'false' },
      },
      shell('verify', `printf '\\033[31mlag\\033[0m is high\\n'; echo '${MARKUP}'; false`, {
        name: 'Check the replica',
      }),
    ],
  },
  wipe: {
    steps: [
      approval('ok', { name: 'Sign off', min_approvals: 2, approvers: ['dba'], allow_self: false }),
      shell('drop', '[ -e mended ]', { destructive: true, on_error: 'ask' }),
      set('after', '{{ outputs.drop.stdout }}'),
    ],
  },
  walk: {
    steps: [
      shell('work', 'cat gate', { undo: { run: note('unwork') } }),
      shell('one', note('one')),
      shell('two', note('two')),
      approval('ok'),
      shell('drop', 'echo {{ 6 * 7 }}', { destructive: true }),
    ],
    finally: [shell('tidy', note('tidy'))],
  },
  held: { steps: [shell('bad', 'false', { on_error: 'ask' })], finally: [prompt('tidied')] },
  outer: { steps: [call('again')] },
  again: {
    steps: [
      group('both', [undone('made'), shell('flaky', '[ -e tried ] || ! touch tried')], {
        retry: { attempts: 2, delay: '1ms' },
      }),
      undone('last', { name: 'The last one' }),
      shell('bad', 'false'),
    ],
  },
  kept: { steps: [undone('made'), shell('bad', 'false')] },
});
const { api, as, url, tokens, cwd, databaseUrl } = await serveTeam(FILES, {
  ada: ['operator'],
  bob: ['operator', 'dba'],
  cy: ['operator', 'dba'],
});
execFileSync('mkfifo', [join(cwd, 'gate')]);

async function visit(context, path: string, who = 'ada') {
  const page = await openPage(context, url);
  await signIn(page, tokens[who], path);
  const region = (name: string | RegExp) => page.getByRole('region', { name });
  const button = (name: string) => page.getByRole('button', { name, exact: true });
  return {
    page,
    region,
    button,
    /** A row of the step list, by all that a screen reader says of it. */
    row: (name: RegExp) => region('Steps').getByRole('button', { name }),
    spinners: region('Steps').locator('.badge.running'),
    /** Once a button has started a run. */
    async startedId() {
      await page.waitForURL((address) => address.pathname !== path);
      return page.url().split('/').at(-1);
    },
  };
}

/** Each button of a question, with what it says that it does. */
async function choicesOn(card) {
  await card.waitFor();
  return card
    .getByRole('button')
    .evaluateAll((buttons) =>
      buttons.map((each) => `${each.innerText}: ${each.nextElementSibling.innerText}`),
    );
}

test('a guided change holds at its failure, is undone, and keeps its record after its events have gone', async (context) => {
  const { page, region, button, row, spinners, startedId } = await visit(
    context,
    '/playbooks/service_runbook:change',
  );
  const plan = page.getByRole('group', { name: 'Plan' });
  await plan.getByText('Take a snapshot').waitFor();
  expect(await plan.innerText()).toMatch(
    /Take a snapshot snap shell\s+So that we can go back\. <img[^]*?undo only if it is taken back · shell\s+run: echo drop \S*⟨/,
  );
  await page.getByLabel('Guided').check();
  await expectSound(page, 'undo-plan');
  await press(button('Start run'));
  const runId = await startedId();

  const manual = region(`To do by hand · Flip DNS ${MARKUP} · dns`);
  expect(await choicesOn(manual)).toEqual(['Done: Completes the step.', 'Failed: Fails the step.']);
  expect(await manual.locator('strong').innerText()).toBe('db-2');
  await page.getByLabel('Note').fill(`TTL is 60 s ${MARKUP}`);
  await expectSound(page, 'manual');
  await press(button('Done'));

  const failure = region('A step has failed · Check the replica');
  expect(await choicesOn(failure)).toEqual([
    'Retry: Runs it again.',
    'Skip: Goes on without it.',
    'Abort: Fails the run, after its clean-up.',
  ]);
  expect(await failure.getByRole('group', { name: 'Last lines' }).innerText()).toBe(`lag is high\n${MARKUP}`);
  await row(/^Failed .* verify failed, waiting for an answer/).waitFor();
  expect(await spinners.count()).toBe(0);
  await expectSound(page, 'held');
  await page.getByLabel('Comment').fill('Too far behind');
  await press(button('Abort'));

  expect((await choicesOn(region('dns/undo'))).at(-1)).toBe(
    'Abort: Stops the undoing, and leaves the earlier steps as they are.',
  );
  await row(/^Failed .* undo failed, waiting/).waitFor();
  await api.answer(runId, { step_id: 'dns/undo', value: 'skip' });

  async function readRecord(items: string[]) {
    await row(/^Undone Take a snapshot/).click();
    await region('Undo').getByText('Take a snapshot').waitFor();
    expect((await region('Undo').getByRole('listitem').allInnerTexts()).map((text) => text.trim())).toEqual([
      ...items,
      'Take a snapshot snap',
      'Check the replica verify: it did not complete, and may have done a part of its work.',
      `Flip DNS ${MARKUP} dns: its undo did not complete.`,
      'warm: it has no undo.',
    ]);
    expect([
      await row(/^Undone/).count(),
      await row(/^Completed warm/).count(),
      await spinners.count(),
    ]).toEqual([3, 1, 0]);
    const steps = region('Steps');
    expect(await steps.innerText()).toMatch(
      /go back\. <img[^]*Started .*\d:\d\d:\d\d[^]*Ended [^]*run: echo snap-7/,
    );
    await row(/^Completed undo/)
      .first()
      .click();
    expect(await steps.getByRole('group', { name: 'Command' }).innerText()).toMatch(
      /^run: echo drop '?snap-7/,
    );
    expect(await button('Run again from this step').count()).toBe(0);
    await row(/Flip DNS/).click();
    expect(await steps.innerText()).toMatch(/ada answered done · .*\d:\d\d:\d\d.*\nTTL is 60 s <img/);
    await row(/^Failed .* verify/).click();
    expect(await steps.innerText()).toMatch(/ada answered abort · .*\nToo far behind/);
    expect(await page.locator('main :is(img, script)').count()).toBe(0);
  }
  await readRecord(['each[1] for b', 'each[0] for a']);
  await expectSound(page, 'undone');

  await query(databaseUrl, `delete from playbook_run_events where log_id = $1 and kind <> 'run_completed'`, [
    runId,
  ]);
  await Promise.all([page.waitForResponse((response) => response.status() === 410), page.reload()]);
  // A loop's elements were told only by the events.
  await readRecord(['each[1]', 'each[0]']);
  const [saved] = await Promise.all([page.waitForEvent('download'), button('Export').click()]);
  expect([saved.suggestedFilename(), await readFile(await saved.path(), 'utf8')]).toEqual([
    `run-${runId}.md`,
    expect.stringContaining('Too far behind'),
  ]);
  await press(button('Run again'));
  expect(await page.getByLabel('Guided').isChecked()).toBe(true);
});

test("a second approver sees the first one's comment, and only an approver retries the destructive step", async (context) => {
  const runId = await start(as('ada'), 'wipe');
  await eventLike(api, runId, { event: 'awaiting_input' });
  await as('bob').answer(runId, { step_id: 'ok', value: 'approve', comment: `Backed up ${MARKUP}` });
  const first = /bob answered approve · .*\d:\d\d:\d\d.*\nBacked up <img/;
  const { page, region, button, row } = await visit(context, '/inbox', 'cy');
  const item = page.getByRole('link', { name: 'Sign off' });
  expect(await item.innerText()).toMatch(first);
  await expectSound(page, 'second-approver-inbox');
  await item.click();
  expect(await region('Approval needed · Sign off').innerText()).toMatch(first);
  await as('cy').answer(runId, { step_id: 'ok', value: 'approve' });

  const failure = region('A step has failed');
  expect(await choicesOn(failure)).toContain(
    'Skip: Goes on without it. If it is skipped, these will miss its output: after.',
  );
  expect(await failure.innerText()).toContain(
    'Only members of dba may retry it. Whoever started the run may not retry it.',
  );
  await page.getByRole('link', { name: /^Inbox/ }).click();
  const warning = page.getByRole('link').getByText('these will miss its output: after.');
  expect(await warning.evaluate((text) => text.scrollWidth - text.clientWidth)).toBe(0);
  await warning.click();
  await page.getByText('Statechart').click();
  expect(await page.locator('.state.lit').getAttribute('data-state')).toBe('step.holding');
  // No arrow lies on the one that goes the other way.
  const arrows = await page
    .locator('path.edge')
    .evaluateAll((paths) =>
      paths.map((path) => path.getBBox()).map(({ x, y, width, height }) => `${x} ${y} ${width} ${height}`),
    );
  expect(new Set(arrows).size).toBe(arrows.length);
  await expectSound(page, 'holding-chart');
  await writeFile(join(cwd, 'mended'), '');
  await press(button('Retry'));
  await row(/^Completed drop attempt 2/).click();
  await region('Steps').getByText('cy answered retry').waitFor();
});

test('a run is paused and stepped through, and a click meant for one step does not run the next', async (context) => {
  const runId = await start(api, 'walk');
  const { page, region, button, row, spinners } = await visit(context, `/runs/${runId}`);
  await row(/^Running work/).waitFor();
  await button('Pause').press('Enter');
  await page.getByText('The run is pausing, as ada asked.').waitFor();
  await page.locator('.announcer:focus').waitFor();
  await writeFile(join(cwd, 'gate'), '');
  expect(await choicesOn(region('Paused · one'))).toEqual([
    'Continue: Goes on with the run.',
    'Step: Runs this one, and asks again.',
    'Skip: Leaves it out, and asks again.',
    'Abort: Cancels the run, which then does its clean-up.',
  ]);
  expect([await button('Pause').count(), await spinners.count()]).toEqual([0, 0]);

  await page.getByRole('link', { name: 'Runs' }).click();
  const listed = page.getByRole('listitem').filter({ hasText: 'service_runbook:walk' });
  expect(await listed.innerText()).toMatch(/paused by ada\s+Paused/);
  await listed.click();
  await page.getByText('The run is paused, as ada asked.').waitFor();

  // The click comes in the very turn in which the next card appears, so the machine's speed does not matter.
  await page.evaluate(() => {
    const watcher = new MutationObserver(() => {
      const card = [...document.querySelectorAll('section')].find((each) =>
        each.innerText.includes('before step two'),
      );
      if (!card) return;
      watcher.disconnect();
      card.querySelectorAll('button')[1].click();
    });
    watcher.observe(document.body, { childList: true, subtree: true });
  });
  await press(button('Step'));
  await page.getByText('Too soon: nothing was done.').waitFor();
  await api.answer(runId, { step_id: 'two', value: 'skip' });
  expect((await choicesOn(region('Paused · ok'))).join()).not.toContain('Skip');
  await api.answer(runId, { step_id: 'ok', value: 'step' });
  await region('Approval needed').waitFor();
  await api.answer(runId, { step_id: 'ok', value: 'approve' });
  expect(await region('Paused · drop').innerText()).toMatch(/shell on local · destructive\s+run: echo '?42/);
  await expectSound(page, 'paused');
  await api.answer(runId, { step_id: 'drop', value: 'step' });

  const cleanUp = region('Paused · tidy');
  expect((await choicesOn(cleanUp)).at(-1)).toBe(
    'Abort: Leaves it out and cancels the run, which asks about the rest of its clean-up.',
  );
  expect(await cleanUp.innerText()).toContain('Next, in the clean-up');
  await press(button('Continue'));
  await button('Run again').waitFor();
  expect([await page.getByText('The run is paus').count(), await spinners.count()]).toEqual([0, 0]);
  expect(await ledgerOf(cwd, runId)).toEqual(['one', 'tidy']);
});

test.for([
  ['holds', {}, /^Failed .* bad [\d.]+ ?m?s$/],
  ['is paused', { step: true }, /^Cancelled bad/],
])(
  'a cancel while a run %s takes the question away, and leaves no step waiting',
  async ([, mode, after], context) => {
    const { run_id } = await api.startRun({ playbook: 'service_runbook:held', ...mode });
    const { page, region, row } = await visit(context, `/runs/${run_id}`);
    const question = region(/· bad$/);
    await question.waitFor();
    await api.cancel(run_id);
    await page.getByLabel('tidied?').waitFor();
    await question.waitFor({ state: 'detached' });
    await row(after).waitFor();
    expect(await page.getByText('The run is paus').count()).toBe(0);

    await api.answer(run_id, { step_id: 'tidied', value: 'yes' });
    await ended(api, run_id);
    await page.reload();
    await row(/^Completed tidied/).waitFor();
    await row(after).waitFor();
  },
);

test("a sub-run's undone step is marked and named, and one that a retry has done again is not", async (context) => {
  const { run_id } = await ended(api, await start(api, 'outer'));
  const { region, row } = await visit(context, `/runs/${run_id}`);
  await region('Undo').getByText('The last one call/last').waitFor();
  await row(/^Completed made/).waitFor();
  expect(await row(/^Undone/).allInnerTexts()).toEqual([expect.stringContaining('The last one')]);
});

test('a rerun starts step by step, and asks before it undoes a step that it only kept', async (context) => {
  const { run_id } = await api.startRun({ playbook: 'service_runbook:kept', step: true });
  for (const [step_id, value] of [
    ['made', 'step'],
    ['bad', 'step'],
    ['made/undo', 'skip'],
  ]) {
    await eventLike(api, run_id, { event: 'awaiting_input', step_id });
    await api.answer(run_id, { step_id, value });
  }
  await ended(api, run_id);
  const { page, region, button, row, startedId } = await visit(context, `/runs/${run_id}`);
  await press(button('Run again'));
  await page.getByLabel('Step by step').check();
  await press(page.getByRole('button', { name: 'Start rerun' }));
  const rerunId = await startedId();
  await page.getByText('The run is paused, as ada asked.').waitFor();
  await api.answer(rerunId, { step_id: 'bad', value: 'continue' });

  const question = region('Undo? · made/undo');
  expect(await choicesOn(question)).toEqual([
    'Undo: Runs this undo.',
    'Skip: Leaves the step as it is, and goes on with the clean-up.',
  ]);
  expect(await question.innerText()).toMatch(/only kept its result[^]*run: true/);
  await press(button('Undo'));
  await row(/^Undone made/).waitFor();
  expect(statesOf(await ended(api, rerunId))['made/undo']).toBe('completed');
});
