import { execFileSync } from 'node:child_process';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { serveTeam } from '../access/team.js';
import { ended, eventLike, playbookText, projectFiles, shell, start } from '../support/runs.js';
import { expectSound, openPage, painted, press, pressEnter, signIn, whenReady } from './browser.js';
import { MARKUP } from './playbooks.js';

vi.setConfig({ testTimeout: 300_000 });

/** In `body`, `~~~` stands for a fence. */
const pageText = (id: string, body: string, runtime = {}) =>
  `---\n${playbookText(
    id,
    { steps: 'body', defaults: { target: 'local' }, ...runtime },
    { title: 'Free space', permissions: { edit: ['dba'] } },
  )}---\n${body.replaceAll('~~~', '```')}`;

const SPACE = `
# Free space

The disk is **nearly full**. See [the graphs](https://graphs.example/disk), [a neighbour](other.md) and
[this](javascript:alert(1)). ![A chart](https://graphs.example/chart.png) ${MARKUP}

<!--
~~~sh
echo commented out
~~~
-->

## Look

3. Find the table:

   ~~~console {id=find}
   $ export TABLE=<table>; cd /; echo "found $TABLE with <db-password>"
   found orders with hunter2
   ~~~

4. Measure it.

   > Mind the load.
   >
   > ~~~sh {id=measure}
   > echo "$TABLE is big"
   > ~~~

5. Note the size.

## Archive

~~~sh {id=copy}
echo copying
~~~

### Then

~~~sh {id=drop}
echo dropping
~~~

## Vacuum

~~~sh {id=vacuum}
echo vacuuming
~~~

## Tell people

<!-- step id=tell -->

Write in the channel.
`;
const LONG = `
~~~sh {id=count confirm=false timeout=2h}
seq 300; cat gate; exit 3
~~~

${'Some more to read.\n\n'.repeat(50)}
~~~sh {id=each for_each=[a]}
echo {{ item }}
~~~

~~~sh {id=connect confirm=false when=false}
ssh db
~~~

## Later

${'And yet more.\n\n'.repeat(50)}
~~~sh {id=last}
echo last
~~~
`;
const FILES = {
  ...projectFiles(
    { plain: { steps: [shell('greet', 'echo <word>', { placeholders: true, prose: 'Say *hello*.' })] } },
    {
      runtime: { local_execution_allowlist: ['plain', 'space', 'long'].map((id) => `service_runbook:${id}`) },
    },
  ),
  'playbooks/space.md': pageText('space', SPACE),
  'playbooks/long.md': pageText('long', LONG, { finally: [shell('tidy', 'false', { on_error: 'ask' })] }),
};
const { api, url, tokens, cwd } = await serveTeam(FILES, { ada: ['operator', 'dba'], bob: ['operator'] });
execFileSync('mkfifo', [join(cwd, 'gate')]);

async function visit(context, path: string, who = 'ada') {
  const page = await openPage(context, url);
  // These tests press some twenty buttons, so each waits a tenth of its second. Others test the pause at full length.
  await page.addInitScript(() => {
    const wait = window.setTimeout;
    window.setTimeout = (then, ms) => wait(then, ms === 1_000 ? 100 : ms);
  });
  await signIn(page, tokens[who], path);
  return {
    page,
    step: (id: string) => page.getByRole('group', { name: `Step ${id}`, exact: true }),
    button: (name: string) => page.getByRole('button', { name, exact: true }),
  };
}

const isInView = (locator) =>
  locator.evaluate((element) => {
    const { top, bottom } = element.getBoundingClientRect();
    return top >= 0 && bottom <= innerHeight;
  });
const comesIntoView = (locator) => expect.poll(() => isInView(locator)).toBe(true);

test('a page is started, filled in, edited, skipped and done by hand, and then reads as what happened', async (context) => {
  const { page, step, button } = await visit(context, '/playbooks/service_runbook:space');
  await page.getByRole('group', { name: 'Plan' }).getByText('asks first').first().waitFor();
  expect(await page.getByRole('region', { name: 'Guide' }).innerText()).not.toMatch(/<!--|commented out/);
  const runId = await start(api, 'space');
  await page.goto(`/runs/${runId}`);

  const article = page.getByRole('article', { name: 'Page' });
  await step('find').getByLabel('<table>').fill('orders');
  // The page drops its own first heading once the run's title has come with the stream.
  await page.locator('.title h1', { hasText: 'Free space' }).waitFor();
  expect(await article.innerText()).toContain(MARKUP);
  expect(await article.innerText()).not.toMatch(/commented out|<!--|Free space/);
  expect(await article.locator('img, script').count()).toBe(0);
  expect(
    await article.locator('a[href]:not(.permalink)').evaluateAll((links) => links.map(({ href }) => href)),
  ).toEqual(['https://graphs.example/disk', 'https://graphs.example/chart.png']);
  await article.locator('ol[start="3"] > li:nth-child(2) > blockquote > [data-step=measure]').waitFor();
  expect(await button('Run').count()).toBe(0);
  const secret = step('find').getByLabel('<db-password>');
  expect(await secret.getAttribute('type')).toBe('password');
  await secret.fill('correct-horse');
  await expectSound(page, 'page-values');
  await pressEnter(page, 'Fill in');

  // Enter has only filled it in. What is typed after that withholds Run, since the script shown does not have it.
  await step('find').getByRole('group', { name: 'It would run' }).getByText('orders').waitFor();
  await press(button('Change values'));
  await page.keyboard.type('users');
  expect(await button('Run').evaluate(({ disabled }) => disabled)).toBe(true);
  await step('find').getByLabel('<table>').clear();

  // The next Run takes no click that comes as it appears.
  await step('measure').evaluate((card) => {
    const watcher = new MutationObserver(() => {
      const run = card.querySelector('button.primary');
      if (!run) return;
      watcher.disconnect();
      run.click();
    });
    watcher.observe(card, { childList: true, subtree: true });
  });
  await press(button('Run'));
  await step('measure').getByText('Too soon: nothing was done.').waitFor();
  await step('find').getByRole('log').getByText('found orders with').waitFor();
  expect(await step('measure').innerText()).toMatch(/Folder\s+\/\s+Variables\s+TABLE=orders/);
  expect(await page.evaluate(() => document.activeElement.dataset.step)).toBe('measure');

  await press(button('Edit'));
  await page.getByLabel('Script', { exact: true }).fill('  ');
  await press(button('Use this script'));
  await page.getByRole('alert').getByText('The script is empty.').waitFor();
  expect(await page.getByLabel('Script', { exact: true }).inputValue()).toBe('  ');
  await page.getByLabel('Script', { exact: true }).fill('echo "$TABLE is huge"');
  await press(button('Use this script'));
  await step('measure').getByRole('group', { name: 'It would run' }).getByText('is huge').waitFor();
  await press(button('Run'));
  await press(button('Skip the rest of “Archive”'));
  await step('vacuum').getByLabel('Note').fill('From my laptop.');
  await press(button('I did it by hand'));
  await press(step('tell').getByRole('button', { name: 'Done' }));
  expect((await ended(api, runId)).state).toBe('completed');

  async function expectRecord() {
    await step('tell').getByText('ada answered').waitFor();
    expect(await step('find').innerText()).toMatch(/What ran[^]*table=orders/);
    expect(await step('measure').innerText()).toMatch(/is big[^]*is huge[^]*Edited by\s+ada/);
    expect(await step('vacuum').innerText()).toMatch(/done by hand[^]*From my laptop/);
    expect(
      await article.locator('.heading', { hasText: 'Skipped' }).getByRole('heading').allInnerTexts(),
    ).toEqual(['Archive', 'Then']);
    expect(await page.content()).not.toContain('correct-horse');
  }
  await page.reload();
  await expectRecord();
  await expectSound(page, 'page-ended');

  await page.route('**/events*', (route) =>
    route.fulfill({
      status: 410,
      contentType: 'application/problem+json',
      json: { code: 'events_expired', detail: 'Gone.' },
    }),
  );
  await page.reload();
  await page.getByText('past its retention').waitFor();
  await expectRecord();
});

test('output, failures and the questions of loops and of `finally` have their places, and the page follows them', async (context) => {
  const runId = await start(api, 'long');
  const { page, step, button } = await visit(context, `/runs/${runId}`, 'bob');
  await step('count').getByRole('log').getByText('300', { exact: true }).waitFor();
  await step('count')
    .getByText(/Times out at .*, in 1h5\dm\./)
    .waitFor();
  await writeFile(join(cwd, 'gate'), '');
  await step('count').getByText('A step has failed').waitFor();
  await press(button('Skip'));
  await step('each').getByText('Run step each[0]?').waitFor();
  await comesIntoView(button('Run'));
  expect(await button('Edit').count()).toBe(0);

  // Once the reader has scrolled, a new question leaves the page where it is.
  await page.mouse.wheel(0, -100_000);
  await page.waitForFunction(() => scrollY === 0);
  await api.answer(runId, { step_id: 'each[0]', value: 'run' });
  await step('last').getByText('If this step is meant for that shell').waitFor();
  await painted(page);
  expect(await isInView(button('Run'))).toBe(false);
  await button('Go to the question').click();
  await comesIntoView(button('Run'));
  await page.reload();
  await comesIntoView(button('Run'));

  await press(button('Abort'));
  await press(button('Yes, abort'));
  await page.getByRole('region', { name: 'After the page' }).getByText('A step has failed').waitFor();
  await button('Show all 300 lines').click();
  await page.getByRole('region', { name: 'Steps' }).getByText('tidy').waitFor();
  await page.getByRole('region', { name: 'Output' }).getByText('Only count').waitFor();
});

test('without a page the question has its prose, and Enter does not send values that would run the step', async (context) => {
  const runId = await start(api, 'plain');
  await eventLike(api, runId, { event: 'awaiting_input' });
  const { page, button } = await visit(context, '/inbox');
  await page.getByRole('link', { name: 'echo <word>' }).click();
  await page.locator('em', { hasText: 'hello' }).waitFor();
  const answers = [];
  page.on('request', (request) => request.method() === 'POST' && answers.push(request.postDataJSON().values));
  await page.getByLabel('<word>').fill('early');
  // The button is ready, so only the form itself keeps Enter from sending. `pressEnter` would wait for it to be taken.
  await whenReady(page, 'Fill in and run');
  await page.keyboard.press('Enter');
  await page.getByLabel('<word>').fill('meant');
  await press(button('Fill in and run'));
  await page.getByRole('log').getByText('meant').waitFor();
  expect(answers).toEqual([{ word: 'meant' }]);
});
