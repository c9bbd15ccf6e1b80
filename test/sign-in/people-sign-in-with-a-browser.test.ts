import { expect, test } from 'vitest';
import { expectSound, openPage, press, signIn } from '../console/browser.js';
import { approval, ended, eventLike, start } from '../support/runs.js';
import { named, serveCompany } from './company.js';

const { url, api, provider, who } = await serveCompany(
  { deploy: { steps: [approval('ok', { min_approvals: 2 })] } },
  { isReplicated: true, oidc: { label: 'Example SSO' } },
);
Object.assign(provider.accounts, { one: named('first'), two: named('second') });

const button = (page) => page.getByRole('link', { name: 'Sign in with Example SSO' });

async function goToProvider(page, path = '/') {
  await page.goto(path);
  await button(page).click();
  await page.getByLabel('Account').waitFor();
}

async function logIn(page, account: string) {
  await page.getByLabel('Account').fill(account);
  await page.getByRole('button', { name: 'Continue' }).click();
}

async function signedIn(context, account: string, path = '/') {
  const page = await openPage(context, url);
  await goToProvider(page, path);
  await logIn(page, account);
  await page.getByRole('navigation').waitFor();
  return page;
}

async function expectRefusal(page, words: RegExp) {
  await page.getByRole('heading', { name: 'The sign-in was refused' }).waitFor();
  expect(await page.getByRole('alert').textContent()).toMatch(words);
  expect((await page.request.get('/api/v1/session')).status()).toBe(401);
}

test('two people meet a two-person rule that one cannot meet alone, even under a new name', async (context) => {
  const runId = await start(api, 'deploy');
  const path = `/runs/${runId}`;
  const first = await signedIn(context, 'one', path);
  expect(first.url()).toBe(url + path);
  await press(first.getByRole('button', { name: 'Approve', exact: true }));
  await eventLike(api, runId, { event: 'input_received', actor: 'first', approvals_needed: 1 });

  provider.accounts.one = named('renamed');
  const again = await signedIn(context, 'one', path);
  await again.getByText('renamed has already approved, as first.').waitFor();
  expect(await again.getByRole('button', { name: 'Approve', exact: true }).isDisabled()).toBe(true);
  expect((await api.getRun(runId)).state).toBe('awaiting_input');

  const second = await signedIn(context, 'two', path);
  await press(second.getByRole('button', { name: 'Approve', exact: true }));
  expect(await ended(api, runId)).toMatchObject({
    state: 'completed',
    steps: [{ outputs: { by: ['first', 'second'] } }],
  });
});

test('a person makes, lists and revokes their tokens', async (context) => {
  const page = await signedIn(context, 'two');
  await page.getByRole('link', { name: 'Your tokens' }).click();
  await page.getByLabel('Label').fill('<b>laptop</b>');
  await page.getByLabel('Expires in').fill('31d');
  await page.getByRole('button', { name: 'Create token' }).click();
  await page.getByText('of 30d at most').waitFor();
  await page.getByLabel('Expires in').fill('');
  await page.getByRole('button', { name: 'Create token' }).click();
  const [token] = /pbk_\S+/.exec(await page.getByText('PLAYBOOK_TOKEN=').textContent());
  expect(await who(token)).toEqual({ name: 'second', role: 'operator', groups: ['ops'] });
  await expectSound(page, 'your-tokens');

  const withToken = await openPage(context, url);
  await signIn(withToken, token, '/tokens');
  await withToken.getByRole('button', { name: 'Revoke <b>laptop</b>' }).waitFor();
  await withToken.getByText('a personal token, which cannot make another').waitFor();
  expect(await withToken.getByRole('button', { name: 'Create token' }).count()).toBe(0);

  await page.reload();
  await page.getByRole('button', { name: 'Revoke <b>laptop</b>' }).click();
  await page.getByRole('listitem').getByText('revoked').waitFor();
  expect(await page.content()).not.toContain(token);
  expect(await who(token)).toBe(401);
});

test('a wrong state is refused', async (context) => {
  const page = await openPage(context, url);
  provider.intercept('/auth', (ctx, next) => {
    ctx.query = { ...ctx.query, state: 'another' };
    return next();
  });
  await goToProvider(page);
  await logIn(page, 'two');
  await expectRefusal(page, /not begun in this browser/);
  await expectSound(page, 'sign-in-refused');
});

test('a code that has been used is refused, in its own sign-in and in another', async (context) => {
  const page = await openPage(context, url);
  await goToProvider(page);
  const callback = page.waitForRequest(/\/auth\/oidc\/callback/);
  await logIn(page, 'two');
  await page.getByRole('button', { name: 'Sign out' }).click();
  await button(page).waitFor();
  const used = new URL((await callback).url());
  await page.goto(used.href);
  await expectRefusal(page, /has been used already/);

  const begun = await page.request.get('/auth/oidc/start', { maxRedirects: 0 });
  used.searchParams.set('state', new URL(begun.headers().location).searchParams.get('state'));
  await page.goto(used.href);
  await expectRefusal(page, /refused the sign-in code/);
});

test('an expired ID token is refused', async (context) => {
  const page = await openPage(context, url);
  provider.issueExpiredTokens();
  await goToProvider(page);
  await logIn(page, 'two');
  await expectRefusal(page, /ID token has expired/);
});

test('while the provider is down a sign-in is refused, and afterwards it ends at the page that was asked for', async (context) => {
  const page = await openPage(context, url);
  await provider.whileDown(async () => {
    await page.goto('/runs?status=failed');
    await button(page).waitFor();
    await expectSound(page, 'sign-in-with-a-provider');
    await button(page).click();
    await expectRefusal(page, /provider cannot be reached/);
  });
  await button(page).click();
  await logIn(page, 'two');
  await page.getByRole('navigation').waitFor();
  expect(page.url()).toBe(`${url}/runs?status=failed`);
});
