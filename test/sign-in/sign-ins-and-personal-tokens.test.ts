import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { createClient } from '../../src/client/index.js';
import { PendingSignIns } from '../../src/http/pending-sign-ins.js';
import { loadProject } from '../../src/spec/project.js';
import { runCli } from '../support/cli.js';
import { query } from '../support/database.js';
import { createProject } from '../support/project.js';
import { projectFiles, set } from '../support/runs.js';
import { named, refusalAt, serveCompany, Visitor } from './company.js';
import { CLIENT_SECRET, newSigningKey } from './provider.js';

const company = await serveCompany(
  { quick: { steps: [set('a', 1)] } },
  { oidc: { allowed_groups: ['ops', 'leads', 'staff'], token_expiry: '2h', token_max_expiry: '1d' } },
);
const { url, api, provider, signIn, who, cli, remote } = company;
provider.accounts.plain = named('plain');

const START = `${url}/auth/oidc/start`;
const FORBIDDEN = { code: 'forbidden' };
const auditOf = async (subject: string) =>
  (await api.readAudit()).entries.filter(({ detail }) => detail.subject === subject);
const logged = (words: string) => expect.poll(company.stderr).toContain(words);

describe('a sign-in', () => {
  test('asks for a code with PKCE, a state and a nonce', async () => {
    const asked = new URL(await new Visitor().redirectOf(START)).searchParams;
    const random = expect.stringMatching(/^[\w-]{43}$/);
    expect(Object.fromEntries(asked)).toEqual({
      client_id: 'playbooks',
      response_type: 'code',
      redirect_uri: `${url}/auth/oidc/callback`,
      scope: 'openid profile email',
      state: random,
      nonce: random,
      code_challenge: random,
      code_challenge_method: 'S256',
    });
  });

  test.each([
    [['staff'], 'viewer'],
    ['ops', 'operator'],
    [['ops', 'leads'], 'admin'],
  ])('gives the groups %j the role %s', async (groups, role) => {
    const { headers } = await signIn(role, named(`an-${role}`, groups));
    expect(await who(headers)).toEqual({ name: `an-${role}`, role, groups: [groups].flat() });
    expect(await auditOf(role)).toMatchObject([
      { actor: `an-${role}`, action: 'session.started', detail: { issuer: `${provider.issuer}/`, role } },
    ]);
  });

  test.each([
    ['/runs?status=failed#top', '/runs?status=failed#top'],
    ['https://elsewhere.example/', '/'],
    ['//elsewhere.example', '/'],
    ['/\\elsewhere.example', '/'],
    ['/\t/elsewhere.example', '/'],
    ['@elsewhere.example', '/'],
    ['/auth/oidc/start', '/'],
  ])('that asks for %j ends at %s', async (asked, path) => {
    expect((await signIn('plain', undefined, asked)).place).toBe(url + path);
  });

  test("cannot be finished in another's browser, and is not spoilt by one in another tab", async () => {
    const visitor = new Visitor();
    const callback = await visitor.callbackFor(url, 'plain', '/inbox');
    await visitor.redirectOf(START);
    expect(refusalAt(await new Visitor().redirectOf(callback))).toBe('wrong_state');
    expect(await visitor.redirectOf(callback)).toBe(`${url}/inbox`);
  });

  test('leaves few cookies, however often it is begun', async () => {
    const visitor = new Visitor();
    for (let count = 0; count < 6; count++) await visitor.redirectOf(START);
    expect(visitor.cookies.size).toBe(4);
  });

  test('over https is kept in a cookie that no sibling site can set', () => {
    const cookies = [];
    const ctx = { get: () => '', append: (_header, cookie) => cookies.push(cookie) };
    new PendingSignIns(ctx, { isSecure: true }).add({ challenge: { state: 's' }, returnTo: '/' });
    expect(cookies).toEqual([expect.stringMatching(/^__Host-\w+=[\w-]+; Path=\/;.* HttpOnly; Secure$/)]);
  });

  test.each([
    ['no name', { groups: ['ops'] }, 'unusable_claims'],
    ["a trigger's name", named('Trigger:nightly'), 'unusable_claims'],
    ['an unseen character', named('pla\u200Bin'), 'unusable_claims'],
    ['groups that are not names', named('odd', [{ id: 1 }]), 'unusable_claims'],
    ['no allowed group', named('outsider', []), 'not_allowed'],
    ['no account', undefined, 'provider_refused'],
  ])('with %s is refused', async (subject, claims, refusal) => {
    const { place, headers } = await signIn(subject, claims);
    expect([refusalAt(place), await who(headers)]).toEqual([refusal, 401]);
  });

  test('is refused if the ID token has another nonce', async () => {
    provider.intercept('/auth', (ctx, next) => {
      ctx.query = { ...ctx.query, nonce: 'another' };
      return next();
    });
    expect(refusalAt((await signIn('plain')).place)).toBe('invalid_response');
    await logged('nonce');
  });

  test("is refused if the ID token is not signed with the provider's key", async () => {
    const { kty, n, e, kid } = await newSigningKey();
    provider.intercept('/jwks', (ctx) => void (ctx.body = { keys: [{ kty, n, e, kid }] }));
    expect(refusalAt((await signIn('plain')).place)).toBe('invalid_response');
    await logged('signature verification failed');
  });

  test('is not begun if the provider names an endpoint with plain http elsewhere', async () => {
    provider.intercept('/.well-known/openid-configuration', async (ctx, next) => {
      await next();
      ctx.body.authorization_endpoint = 'http://elsewhere.example/auth';
    });
    expect(refusalAt(await new Visitor().redirectOf(START))).toBe('misconfigured');
  });

  test('is refused if the provider fails or goes down half way, and tokens and sessions still work', async () => {
    const { headers, api: session } = await signIn('plain');
    const { token } = await session.createPersonalToken({ label: 'laptop' });
    const visitor = new Visitor();
    const callback = await visitor.callbackFor(url, 'plain');
    await provider.whileDown(async () => {
      expect(refusalAt(await visitor.redirectOf(callback))).toBe('provider_unavailable');
      expect([await who(token), await who(headers)]).toMatchObject([{ name: 'plain' }, { name: 'plain' }]);
    });
    provider.intercept('/token', (ctx) => void (ctx.status = 502));
    expect(refusalAt((await signIn('plain')).place)).toBe('provider_unavailable');
  });

  test('while the secret store is down is refused as that, and not as a wrong set-up', async () => {
    const write = (more = {}) =>
      writeFile(
        join(company.cwd, 'playbook.config.yaml'),
        projectFiles({}, { ...company.config, ...more })['playbook.config.yaml'],
      );
    onTestFinished(async () => void (await Promise.all([write(), api.setSecret('sso', CLIENT_SECRET)])));
    await Promise.all([write({ secrets: { command: ['false', '{{ name }}'] } }), api.removeSecret('sso')]);
    await expect
      .poll(async () => refusalAt(await new Visitor().redirectOf(START)))
      .toBe('secrets_unavailable');
    await write();
    await api.listPlaybooks();
  });

  test('with a wrong or missing client secret is refused, and the log says why without it', async () => {
    onTestFinished(() => api.setSecret('sso', CLIENT_SECRET));
    await api.setSecret('sso', 'the-wrong-secret');
    expect(refusalAt((await signIn('plain')).place)).toBe('misconfigured');
    await api.removeSecret('sso');
    expect(refusalAt(await new Visitor().redirectOf(START))).toBe('misconfigured');
    await logged('The secret sso is not set');
    expect(company.stderr()).toContain('invalid_client');
    expect(company.stderr()).not.toMatch(/the-wrong-secret|a-client-secret|eyJ/);
  });
});

describe('a personal token', () => {
  test('has a default life and a longest one, and ends with its sessions', async () => {
    const { api: session } = await signIn('plain');
    const made = await session.createPersonalToken({ label: 'laptop' });
    expect(Date.parse(made.expires_at) - Date.parse(made.created_at)).toBe(2 * 3_600_000);
    for (const fault of [{ expires: '25h' }, { expires: '0s' }, { expires: 'never' }, { label: ' ' }])
      await expect(session.createPersonalToken({ label: 'x', ...fault })).rejects.toMatchObject({
        status: 400,
      });

    const { headers } = await company.signInWithToken(made.token);
    await query(company.databaseUrl, 'update playbook_tokens set expires_at = now() where id = $1', [
      made.id,
    ]);
    expect([await who(made.token), await who(headers)]).toEqual([401, 401]);
  });

  test("follows its owner's latest sign-in, as their sessions do, within the role that it was given", async () => {
    const first = await signIn('mover', named('mover'));
    const { token } = await first.api.createPersonalToken({ label: 'whole' });
    const { token: capped } = await first.api.createPersonalToken({ label: 'agent', role: 'agent' });
    await expect(first.api.createPersonalToken({ label: 'x', role: 'admin' })).rejects.toMatchObject(
      FORBIDDEN,
    );
    const proofs = [token, (await company.signInWithToken(token)).headers, first.headers, capped];

    for (const [groups, roles] of [
      [['leads'], ['admin', 'admin', 'admin', 'agent']],
      [['staff'], ['viewer', 'viewer', 'viewer', 'viewer']],
    ]) {
      await signIn('mover', named('mover', groups));
      expect(await Promise.all(proofs.map(who))).toEqual(
        roles.map((role) => ({ name: 'mover', role, groups })),
      );
    }
    await signIn('mover', named('mover', []));
    expect(await Promise.all(proofs.map(who))).toEqual([401, 401, 401, 401]);
  });

  test("makes no token, even if it is an admin's, and neither does a session made from it", async () => {
    const { api: session } = await signIn('lead', named('lead', ['leads']));
    const { token } = await session.createPersonalToken({ label: 'laptop' });
    const { headers } = await company.signInWithToken(token);
    for (const bearer of [company.as(token), createClient({ url, headers })]) {
      await expect(bearer.createPersonalToken({ label: 'x' })).rejects.toMatchObject(FORBIDDEN);
      await expect(bearer.createToken({ name: 'x', role: 'viewer' })).rejects.toMatchObject(FORBIDDEN);
    }
    expect(await session.createToken({ name: 'ci', role: 'viewer' })).toMatchObject({
      owner: null,
      created_by: 'lead',
    });
  });

  test('works on the command line, where its owner sees and revokes only their own', async () => {
    const { api: session } = await signIn('typist-id', named('typist'));
    const { id, token } = await session.createPersonalToken({ label: 'my laptop' });
    const env = { ...remote('admin'), PLAYBOOK_TOKEN: token };
    const [run, own, all] = await Promise.all([
      cli(['run', 'service_runbook:quick'], env),
      cli(['token', 'list'], env),
      cli(['token', 'list'], remote('admin')),
    ]);
    expect([run.code, (await api.listRuns()).runs[0].actor]).toEqual([0, 'typist']);
    const row = `typist +operator +ops .* live until .* ${id} +typist \\(typist-id\\) +my laptop`;
    expect(own.stdout).toMatch(new RegExp(`^NAME .* OWNER +LABEL\n${row}\n$`));
    expect(all.stdout).toMatch(new RegExp(row));

    expect(await cli(['token', 'revoke', id], env)).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(`^Revoked the personal token ".+" of typist \\(${id}\\).\n$`),
    });
    expect(await who(token)).toBe(401);
    expect((await auditOf('typist-id')).slice(1)).toMatchObject([
      { actor: 'typist', action: 'token.created', detail: { id, role: 'operator' } },
      { actor: 'typist', action: 'token.revoked', detail: { id } },
    ]);
  });

  test("is revoked by its owner's former name, and the command says all that it did", async () => {
    const { api: session } = await signIn('renamed', named('alice'));
    const own = await session.createPersonalToken({ label: 'laptop' });
    const { headers } = await signIn('renamed', named('alicia'));
    const other = await api.createToken({ name: 'ALICE', role: 'viewer' });
    const env = { PLAYBOOK_URL: url, PLAYBOOK_TOKEN: company.token };
    expect(
      (await runCli(['token', 'revoke', 'alice'], { cwd: company.cwd, env })).stdout.split('\n'),
    ).toEqual([
      `Revoked the token ALICE (${other.id}).`,
      `Revoked the personal token "laptop" of alicia (${own.id}).`,
      'Signed out alicia (formerly alice).',
      '',
    ]);
    expect([await who(own.token), await who(headers)]).toEqual([401, 401]);
  });

  test("is revoked by an admin by its id, or by its owner's name, which also signs them out", async () => {
    const { api: session, headers } = await signIn('leaver', named("o'leaver"));
    const [one, two] = [
      await session.createPersonalToken({ label: '1' }),
      await session.createPersonalToken({ label: '2' }),
    ];
    await api.revokeTokens(one.id);
    expect([await who(one.token), await who(two.token)]).toMatchObject([401, { name: "o'leaver" }]);
    expect(await api.revokeTokens("O'Leaver")).toMatchObject({ tokens: [{ id: two.id }] });
    expect([await who(two.token), await who(headers)]).toEqual([401, 401]);
    expect((await auditOf('leaver')).at(-1)).toMatchObject({ actor: 'admin', action: 'session.revoked' });
  });
});

describe('the config', () => {
  const sound = { issuer: 'https://login.example.com', client_id: 'id', client_secret: '{{ secrets.sso }}' };
  const load = async (oidc: object, top = {}) => {
    const config = {
      public_url: 'https://runbooks.example.com',
      auth: { oidc: { ...sound, ...oidc } },
      ...top,
    };
    return loadProject({ cwd: await createProject(projectFiles({}, config)) });
  };

  test.each(['https://login.example.com/realms/a', 'http://localhost:9000', 'http://[::1]:9000'])(
    'takes the issuer %s',
    async (issuer) => {
      expect((await load({ issuer })).auth.oidc).toMatchObject({ issuer, client_secret: 'sso' });
    },
  );

  test.each([
    [{ issuer: 'http://login.example.com' }, {}, 'only on loopback'],
    [{ issuer: 'http://127.0.0.1.example.com' }, {}, 'only on loopback'],
    [{ issuer: 'https://login.example.com/.well-known/openid-configuration' }, {}, 'issuer alone'],
    [{ client_secret: 'hunter2' }, {}, 'must name a secret'],
    [{ client_id: undefined }, {}, 'client_id'],
    [{ token_expiry: '31d' }, {}, 'over the most, which is 30d'],
    [{ scope: 'groups' }, {}, 'unknown key `scope`'],
    [{}, { public_url: undefined }, 'Add a top-level `public_url`'],
  ])('refuses %j with %j', async (oidc, top, words) => {
    await expect(load(oidc, top)).rejects.toThrow(words);
  });
});
