import { generateKeyPair } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { promisify } from 'node:util';
import Provider from 'oidc-provider';
import { afterAll, onTestFinished, vi } from 'vitest';

export const CLIENT_SECRET = 'a-client-secret_with.marks';

const LOGIN_FORM = `<!doctype html><title>Provider</title><link rel="icon" href="data:,">
  <form method="post"><label>Account <input name="account"></label><button>Continue</button></form>`;

/** It can take seconds. If this process stood still for them, it would reuse connections that had been closed as idle. */
export async function newSigningKey() {
  const { privateKey } = await promisify(generateKeyPair)('rsa', { modulusLength: 2048 });
  return { ...privateKey.export({ format: 'jwk' }), kid: 'only' };
}

/** A real oidc-provider on loopback, for the whole test file. Its login form takes a subject, and no password. */
export async function startProvider(redirectUri: string) {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  const issuer = `http://127.0.0.1:${port}`;
  /** By subject: the claims, which a test may change. */
  const accounts: Record<string, object> = {};
  const provider = new Provider(issuer, {
    clients: [{ client_id: 'playbooks', client_secret: CLIENT_SECRET, redirect_uris: [redirectUri] }],
    jwks: { keys: [await newSigningKey()] },
    cookies: { keys: ['for-tests'] },
    claims: { profile: ['preferred_username', 'groups'], email: ['email', 'email_verified'] },
    pkce: { required: () => true },
    features: { devInteractions: { enabled: false } },
    ttl: { AccessToken: 600, Grant: 600, IdToken: 600, Interaction: 600, Session: 600 },
    findAccount: (_ctx, sub) => ({ accountId: sub, claims: () => ({ sub, ...accounts[sub] }) }),
  });

  let interceptor;
  provider.use((ctx, next) => (interceptor ? interceptor(ctx, next) : next()));
  const serve = provider.callback();
  server.on('request', async (request, response) => {
    if (!request.url.startsWith('/interaction/')) return serve(request, response);
    if (request.method === 'GET') return response.setHeader('content-type', 'text/html').end(LOGIN_FORM);
    const accountId = new URLSearchParams(await text(request)).get('account');
    if (!accounts[accountId])
      return provider.interactionFinished(request, response, { error: 'access_denied' });
    const grant = new provider.Grant({ accountId, clientId: 'playbooks' });
    grant.addOIDCScope('openid profile email');
    const consent = { grantId: await grant.save() };
    return provider.interactionFinished(request, response, { login: { accountId }, consent });
  });

  async function stop() {
    const closed = new Promise((resolve) => server.close(resolve));
    server.closeAllConnections();
    await closed;
  }
  afterAll(stop);

  /** Puts this Koa middleware around the provider's answers on one path, until the test ends. */
  function intercept(path: string, middleware) {
    interceptor = (ctx, next) => (ctx.path === path ? middleware(ctx, next) : next());
    onTestFinished(() => void (interceptor = undefined));
  }

  return {
    issuer,
    accounts,
    intercept,
    /** Does the work while nothing listens on the provider's port. */
    async whileDown(work) {
      await stop();
      try {
        return await work();
      } finally {
        await once(server.listen(port, '127.0.0.1'), 'listening');
      }
    },
    /** Until the test ends, the provider's clock is an hour slow while it issues tokens. */
    issueExpiredTokens: () =>
      intercept('/token', async (_ctx, next) => {
        vi.setSystemTime(Date.now() - 3_600_000);
        await next().finally(() => vi.useRealTimers());
      }),
  };
}
