import { expect, test, vi } from 'vitest';
import { serveTeam } from '../access/team.js';
import { approval, ended, eventLike, group, projectFiles, prompt, shell, start } from '../support/runs.js';
import { expectSound, openPage, press, signIn } from './browser.js';
import { MARKUP } from './playbooks.js';

vi.setConfig({ testTimeout: 300_000 });

const hosts = Array.from({ length: 40 }, (_, at) => `h${at}`);
const rules = [{ after: 'drain', always: 'undrain', message: `Put it back. ${MARKUP}` }];
const LEFT = 'Step drain would be left without undrain';
const FILES = projectFiles({
  change: {
    steps: [
      shell('snap', 'true', { undo: { run: 'echo back' } }),
      approval('go', { question: 'Wipe the volume?' }),
      shell('wipe', `echo '${MARKUP}'`, { name: 'Wipe it', destructive: true }),
      shell('verify', 'echo {{ outputs.wipe.stdout }}', { when: "outputs.wipe.stdout != ''" }),
      prompt('ticket'),
      approval('again'),
      shell('each', 'echo {{ item }}', { for_each: hosts }),
    ],
    finally: [shell('tidy', 'true')],
  },
  long: { steps: [approval('go'), shell('each', 'echo {{ item }}', { for_each: hosts })] },
  pair: {
    steps: [
      group('both', [approval('left'), approval('right')], { parallel: true }),
      shell('wipe', 'true', { destructive: true }),
    ],
  },
  crowd: { steps: [approval('go', { for_each: hosts.slice(0, 20), concurrency: 20 })] },
  held: { rules, steps: [shell('drain', 'true'), shell('undrain', 'false', { on_error: 'ask' })] },
  asking: { rules, steps: [shell('drain', 'true'), shell('undrain', 'true', { confirm: true })] },
  forgetful: {
    rules,
    inputs: [{ name: 'back', schema: { type: 'boolean' }, default: false }],
    steps: [
      shell('drain', 'true'),
      shell('undrain', 'true', { when: 'inputs.back' }),
      shell('warm', 'false', { on_error: 'continue' }),
    ],
  },
});
const { api, url, tokens } = await serveTeam(FILES, { ada: ['operator'] });

/** `prepare` is given the page before it has loaded. */
async function visitRun(context, playbook: string, prepare = async (_page) => {}) {
  const runId = await start(api, playbook);
  await eventLike(api, runId, { event: 'awaiting_input' });
  const page = await openPage(context, url);
  const answers = [];
  page.on('request', (request) => request.url().endsWith('/input') && answers.push(request.postDataJSON()));
  await prepare(page);
  await signIn(page, tokens.ada, `/runs/${runId}`);
  return {
    page,
    runId,
    answers,
    button: (name: string, more = {}) => page.getByRole('button', { name, exact: true, ...more }),
    list: (name: string) => page.getByRole('group', { name }),
    region: (name: string) => page.getByRole('region', { name }),
  };
}

/** Keeps every request for consequences waiting until `release` is called. */
function slowServer() {
  let release;
  const released = new Promise((resolve) => (release = resolve));
  const prepare = (page) => page.route('**/consequences*', (route) => released.then(() => route.continue()));
  return { release, prepare };
}

test('Approve waits for its list and sends the hash of it, by which the record shows it again', async (context) => {
  const { release, prepare } = slowServer();
  const { page, runId, answers, button, list, region } = await visitRun(context, 'change', prepare);
  await button('Reject', { disabled: false }).waitFor();
  await button('Approve', { disabled: true }).click({ force: true });
  release();
  const shown = await list('What Approve sets off').innerText();
  expect(shown).toMatch(
    /Wipe it wipe shell on local destructive\s+run: echo '<img[^]*verify shell on local may run\s+run: echo \S*⟨outputs.wipe.stdout⟩/,
  );
  expect(await region('Approval needed').innerText()).toContain(
    'Then the run waits for an answer at ticket.',
  );
  expect([answers, await list('What Reject sets off').count()]).toEqual([[], 0]);
  await page.getByText('2 steps; the run fails').click();
  expect(await list('What Reject sets off').innerText()).toMatch(
    /snap\/undo .* undo\s+run: echo back\s+tidy .* finally/,
  );
  await expectSound(page, 'consequences');

  const [{ hash }] = (await api.getConsequences(runId, { step_id: 'go' })).choices;
  await press(button('Approve'));
  await page.getByLabel('ticket?').waitFor();
  await api.answer(runId, { step_id: 'ticket', value: 'x' });
  await page.getByText('It runs 39 more times.').waitFor();
  await button('Show every step').click();
  await list('What Approve sets off').getByText('each[39]').waitFor();
  await press(button('Reject'));
  await ended(api, runId);
  expect(answers.map(({ value, consequences_hash }) => [value, consequences_hash])).toEqual([
    ['approve', hash],
    ['reject', undefined],
  ]);

  await region('Steps')
    .getByRole('button', { name: /^Completed go/ })
    .click();
  await page.getByText('What ada was shown').click();
  expect(await list('What ada was shown').innerText()).toBe(shown);
  expect(await page.locator('main :is(img, script)').count()).toBe(0);
});

test('an Approve whose consequences have changed is refused, and needs a new click', async (context) => {
  const { page, runId, answers, button, list } = await visitRun(context, 'long');
  await list('What Approve sets off').waitFor();
  // The page follows the run's questions, and a pause opens none.
  await api.pause(runId);
  await page.getByText('The run is pausing').waitFor();
  await press(button('Approve'));
  await page.getByRole('alert').getByText('has changed, and nothing was approved').waitFor();
  await page.getByText('No step runs, and the run pauses before each').waitFor();
  expect([answers.length, (await api.getRun(runId)).awaiting[0].step_id]).toEqual([1, 'go']);
  await press(button('Approve'));
  await page.getByText('The run is paused, as').waitFor();
  expect(new Set(answers.map(({ consequences_hash }) => consequences_hash)).size).toBe(2);
});

test("another question's answer brings the list up to date", async (context) => {
  const { page, runId, list } = await visitRun(context, 'pair');
  await page.getByText('waits for approval at both/right').waitFor();
  await api.answer(runId, { step_id: 'both/right', value: 'approve' });
  expect(await list('What Approve sets off').innerText()).toMatch(/^wipe .* destructive/);
});

test('only the cards in view are worked out, and one that cannot be is answered without a hash', async (context) => {
  const asked = new Set();
  const { page, runId, answers, region } = await visitRun(context, 'crowd', (opened) =>
    opened.route('**/consequences*', (route) => {
      asked.add(new URL(route.request().url()).searchParams.get('step_id'));
      return route.abort();
    }),
  );
  await page.getByText('Open questions: 20').waitFor();
  const last = region('go[19]');
  await region('go[0]').getByText('What would follow could not be worked out.').waitFor();
  expect(asked.size).toBeLessThan(6);
  await last.scrollIntoViewIfNeeded();
  await last.getByText('could not be worked out').waitFor();
  await press(last.getByRole('button', { name: 'Approve' }));
  await eventLike(api, runId, { event: 'input_received', step_id: 'go[19]' });
  expect(answers.map(({ consequences_hash }) => consequences_hash)).toEqual([undefined]);
});

test('a skip that breaks a rule says so beside its button, and the completed run says so at its top', async (context) => {
  const { page, button, region } = await visitRun(context, 'held');
  await page.getByText(LEFT).first().waitFor();
  const describedAs = (name: string) =>
    button(name, { disabled: false }).evaluate((each) =>
      each.ariaDescribedByElements.map(({ innerText }) => innerText).join(' '),
    );
  expect(await describedAs('Skip')).toContain(`Rule warning for “Skip”, “Abort”: ${LEFT}`);
  expect(await describedAs('Abort')).toContain(LEFT);
  expect((await region('A step has failed').innerText()).split('{ after: drain')).toHaveLength(2);
  expect(await describedAs('Retry')).toBe('Runs it again.');
  await expectSound(page, 'rule-warning');
  await press(button('Skip'));
  expect(await region('Left undone').innerText()).toContain(
    `Step drain started, and undrain did not complete. Put it back. ${MARKUP}`,
  );
  expect(await page.locator('main header [role=status]').innerText()).toMatch(/Completed\s+Left undone/);
  await expectSound(page, 'left-undone');
});

test('a step that asks first shows only rule warnings, and Cancel shows what it sets off', async (context) => {
  const { page, button, region } = await visitRun(context, 'asking');
  const card = region('Your choice');
  expect(await card.getByText(LEFT).first().innerText()).toMatch(/^Rule warning for “Skip”/);
  expect(await card.locator('summary').count()).toBe(0);
  await press(button('Cancel run'));
  const place = await button('Yes, cancel it').boundingBox();
  const stop = region('What cancelling sets off');
  await stop.getByText(LEFT).waitFor();
  expect(await stop.innerText()).toContain('the run ends as cancelled');
  expect(await button('Yes, cancel it').boundingBox()).toEqual(place);
  await expectSound(page, 'cancel-consequences');
});

test('a cancel does not wait for its consequences', async (context) => {
  const { page, runId, button } = await visitRun(context, 'long', slowServer().prepare);
  await press(button('Cancel run'));
  await page.getByText('You need not wait.').waitFor();
  await press(button('Yes, cancel it'));
  expect((await ended(api, runId)).state).toBe('cancelled');
});

test('the plan of a start and of a rerun has the rules, and warns of those that it would break', async (context) => {
  const page = await openPage(context, url);
  await signIn(page, tokens.ada, '/playbooks/service_runbook:forgetful');
  const plan = page.getByRole('group', { name: 'Plan' });
  const expected = new RegExp(`Warning: ${LEFT}[^]*Rule \\{ after: drain, always: undrain \\}`);
  await plan.getByText(LEFT).waitFor();
  expect(await plan.innerText()).toMatch(expected);
  await page.goto(`/runs/${(await ended(api, await start(api, 'forgetful'))).run_id}`);
  await page.getByRole('region', { name: 'Steps' }).getByRole('button', { name: 'warm tolerated' }).waitFor();
  await press(page.getByRole('button', { name: 'Run again', exact: true }));
  expect(await plan.innerText()).toMatch(expected);
  await expectSound(page, 'plan-rules');
});
