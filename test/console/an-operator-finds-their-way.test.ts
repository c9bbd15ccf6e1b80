import { expect, test } from 'vitest';
import { serveTeam } from '../access/team.js';
import { query } from '../support/database.js';
import {
  approval,
  call,
  ended,
  eventLike,
  group,
  playbookText,
  projectFiles,
  set,
  shell,
  start,
} from '../support/runs.js';
import { expectSound, openPage, signIn } from './browser.js';
import { MARKUP } from './playbooks.js';

const DEPLOY = {
  inputs: [{ name: 'host', schema: { type: 'string' }, default: 'web-1' }],
  steps: [
    group('checks', [set('disk', 1), set('load', 1)], { parallel: true }),
    approval('ok'),
    shell('migrate', 'true', {
      name: MARKUP,
      destructive: true,
      when: 'inputs.host != ""',
      undo: { type: 'shell', target: 'local', run: 'true' },
    }),
    group('roll', [set('restart', 1)], { for_each: '{{ [inputs.host] }}', as: 'node', concurrency: 2 }),
    call('leaf'),
  ],
  finally: [set('announce', 1)],
};
const { api, as, url, tokens, databaseUrl } = await serveTeam(
  {
    ...projectFiles(
      { deploy: DEPLOY, long: { steps: Array.from({ length: 200 }, (_, at) => set(`s${at}`, at)) } },
      { auth: { trusted_proxies: ['127.0.0.1'], identity_header: 'X-Forwarded-User' } },
    ),
    'playbooks/leaf.yaml': playbookText(
      'leaf',
      { steps: [set('a', 1)] },
      { triggers: [{ id: 'leap', type: 'cron', schedule: '0 0 29 2 *' }] },
    ),
  },
  { ada: ['operator'], bob: ['operator'] },
);

async function visit(context, path: string, who = 'ada') {
  const page = await openPage(context, url);
  await signIn(page, tokens[who], path);
  return {
    page,
    region: (name: string) => page.getByRole('region', { name }),
    /** Coming back to the window has the page read at once, as it otherwise does every five seconds. */
    comeBack: () => page.evaluate(() => dispatchEvent(new Event('focus'))),
  };
}

async function answered(runId: string, value: string) {
  await eventLike(api, runId, { event: 'awaiting_input' });
  await api.answer(runId, { step_id: 'ok', value });
  return (await ended(api, runId)).run_id;
}

const short = (runId: string) => runId.slice(0, 8);

// The tests below go on from the runs that this one leaves.
let failed, rerun;

test('home says what to do first, and then follows what waits, fails and comes next', async (context) => {
  const { page, region, comeBack } = await visit(context, '/');
  await region('First steps').getByRole('link', { name: 'deploy' }).waitFor();
  await region('Scheduled next').getByText('trigger leap').waitFor();
  await expectSound(page, 'home-new');

  failed = await answered(await start(as('ada'), 'deploy'), 'reject');
  rerun = (await as('bob').rerun(failed, { force: true })).run_id;
  await eventLike(api, rerun, { event: 'awaiting_input' });
  await comeBack();
  await region('Failed').getByText('Rerun awaiting input').waitFor();
  const hrefIn = (name) => region(name).getByRole('link').getAttribute('href');
  expect([await hrefIn('Waiting for you'), await hrefIn('Failed'), await page.title()]).toEqual([
    `/runs/${rerun}`,
    `/runs/${failed}`,
    '(1) Overview · Playbooks',
  ]);
  await expectSound(page, 'home');

  await answered(rerun, 'approve');
  await comeBack();
  await region('Failed').getByText('Nothing has failed').waitFor();
});

test("a playbook's page has its flow in words too, its figures and its runs", async (context) => {
  const { page, region } = await visit(context, '/playbooks/service_runbook:deploy');
  await region('Flow').getByText('announce').waitFor();
  expect((await region('Flow').innerText()).replaceAll(/\s+/g, ' ')).toBe(
    'Flow 7 steps, 1 approval, 1 destructive checks all at once disk set load set ok approval ' +
      `Only if inputs.host != "" ${MARKUP} destructive shell undo shell ` +
      'For each node in [inputs.host], 2 at a time roll restart set call runs service_runbook:leaf ' +
      'Finally, however the run ends announce set',
  );
  await region('Trend').getByText('50% success rate 1 completed, 1 failed').waitFor();
  await region('Recent runs').getByText(short(rerun)).waitFor();
  await region('Trend').getByText('Each day').click();
  await expectSound(page, 'playbook-flow');

  await page.goto('/playbooks/service_runbook:long');
  await page.getByRole('button', { name: 'Show 198 steps' }).press('Enter');
  await region('Flow').getByText('s198').waitFor();
  expect(await page.locator(':focus').innerText()).toMatch(/^s1\s+set$/);
});

test("the history's filters are in its address, with dates in the viewer's zone", async (context) => {
  await query(databaseUrl, `update playbook_runs set created_at = '2021-03-01T23:30Z' where id = $1`, [
    failed,
  ]);
  const { page } = await visit(context, '/runs');
  const cdp = await page.context().newCDPSession(page);
  await cdp.send('Emulation.setTimezoneOverride', { timezoneId: 'Asia/Tokyo' });
  const expectListed = (...runIds) =>
    expect.poll(() => page.locator('main li code').allInnerTexts()).toEqual(runIds.map(short));

  await page.getByLabel('Search').fill('web-1 DEPL');
  await expectListed(rerun, failed);
  await page.getByLabel('From').fill('2021-03-02');
  await page.getByLabel('To', { exact: true }).fill('2021-03-02');
  await page.getByLabel('Started by').fill('ada');
  await expect
    .poll(() => Object.fromEntries(new URL(page.url()).searchParams))
    .toEqual({ search: 'web-1 DEPL', actor: 'ada', since: '2021-03-02', until: '2021-03-02' });
  await page.reload();
  await expectListed(failed);
  await page.getByLabel('Trigger').selectOption('leap');
  await page.getByText('No run matches').waitFor();
  await page.getByLabel('Search').fill('***');
  await page.getByRole('alert').getByText('A search needs a letter or a digit').waitFor();
  await page.getByRole('link', { name: 'Clear the filters' }).click();
  await page.getByText(short(rerun)).waitFor();
  expect(await page.getByLabel('Search').inputValue()).toBe('');

  await page.setViewportSize({ width: 375, height: 667 });
  await page
    .getByRole('link', { name: /deploy service_runbook:deploy/ })
    .first()
    .waitFor();
  expect(await page.getByLabel('Started by').isVisible()).toBe(false);
  await expectSound(page, 'history');
  await page.setViewportSize({ width: 375, height: 667 });
  await page.getByRole('button', { name: 'Filters' }).click();
  await page.getByLabel('Started by').waitFor();
});

test('an admin pages through the audit log, and follows an entry to its run', async (context) => {
  await Promise.all(
    Array.from({ length: 50 }, (_, at) => api.createToken({ name: `t${at}`, role: 'viewer' })),
  );
  const { page } = await visit(context, '/', 'admin');
  await page.getByRole('link', { name: 'Audit' }).click();
  await page.getByRole('link', { name: 'Older entries' }).click();
  await page.getByRole('listitem').getByText('run.rejected').waitFor();
  await page.getByRole('link', { name: 'Newest entries' }).waitFor();
  await expectSound(page, 'audit');
  await page.getByLabel('Action').selectOption('run.started');
  await page.getByLabel('Person').fill('bob');
  await expect
    .poll(() => page.getByRole('listitem').allInnerTexts())
    .toEqual([expect.stringContaining(`rerun_of run ${short(failed)}`)]);
  await page.getByRole('link', { name: `run ${short(rerun)}` }).click();
  await page.waitForURL(`**/runs/${rerun}`);
});

test('an address that leads nowhere for this person says why', async (context) => {
  const { page } = await visit(context, '/audit');
  await page.getByRole('alert').getByText('Only an admin may').waitFor();
  expect(await page.getByRole('link', { name: 'Audit' }).count()).toBe(0);

  expect((await page.goto('/run/1')).status()).toBe(404);
  await page.getByRole('heading', { name: 'No such page' }).waitFor();
  await expectSound(page, 'no-such-page');

  const twin = `${short(rerun)}-0000-4000-8000-000000000000`;
  await query(
    databaseUrl,
    `insert into playbook_runs overriding system value
     select (json_populate_record(run, json_build_object('id', $1::text, 'seq', 1000))).* from playbook_runs as run where id = $2`,
    [twin, rerun],
  );
  await page.goto(`/runs/${short(rerun)}`);
  await page
    .getByRole('alert')
    .getByText(`More than one run's id begins with ${short(rerun)}`)
    .waitFor();
  await page.getByRole('link', { name: 'Search the runs' }).waitFor();
  await page.goto(`/runs/${rerun.slice(0, 23)}`);
  await page.waitForURL(`**/runs/${rerun}`);
});

test('the tokens page says what holds for a token, and for a proxy', async (context) => {
  const { page } = await visit(context, '/tokens');
  await page.getByText('You signed in with a token.').waitFor();
  await expectSound(page, 'tokens-without-sign-on');
  await page.getByRole('button', { name: 'Sign out' }).waitFor();
  await page.setExtraHTTPHeaders({ 'X-Forwarded-User': 'cy' });
  await page.reload();
  await page.getByText('A proxy has signed you in').waitFor();
  expect(await page.getByRole('button', { name: 'Sign out' }).count()).toBe(0);
  expect(await page.getByRole('button', { name: 'Create token' }).count()).toBe(0);
});
