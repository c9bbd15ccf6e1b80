import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer, type Server } from 'node:http';
import { isIPv6, type AddressInfo } from 'node:net';
import { extname } from 'node:path';
import Koa from 'koa';
import helmet from 'koa-helmet';
import { ApiError, messageOf, SetupError } from '../protocol/errors.js';
import type { Core } from '../services/core.js';
import { apiMiddleware, type ApiOptions } from './api-middleware.js';
import { noRouteError, sendJson, sendProblem } from './responses.js';
import { Viewers } from './viewers.js';

/** Longer than a load balancer's usual 60 s, so that it never reuses a connection just as we close it. */
const KEEP_ALIVE_MS = 75_000;
/** Node's own limit of five minutes for a request would cut a large file. Other bodies keep that limit, in read-body.ts. */
const UPLOAD_MS = 6 * 3_600_000;
/** How long requests in flight get to finish once the server is closing. */
const CLOSE_GRACE_MS = 2_000;
const SWEEP_MS = 20;

const LISTEN_ADVICE: Readonly<Record<string, string>> = {
  EADDRINUSE: 'That port is in use. Stop the program that has it, or choose another with --port.',
  EACCES: 'This user may not open that port. Choose one above 1023 with --port.',
  EADDRNOTAVAIL: "That address is not one of this machine's. Choose another with --host.",
};

const [NONE, SELF] = ["'none'", "'self'"];
const HEADERS = {
  contentSecurityPolicy: {
    useDefaults: false,
    directives: {
      defaultSrc: NONE,
      baseUri: NONE,
      formAction: NONE,
      frameAncestors: NONE,
      scriptSrc: SELF,
      styleSrc: SELF,
      imgSrc: SELF,
      connectSrc: SELF,
    },
  },
  // The Stately Inspector opens in a window of its own, and answers to its opener.
  crossOriginOpenerPolicy: { policy: 'same-origin-allow-popups' },
  // TLS ends at a proxy, and whether a domain insists on it is for that proxy to say.
  strictTransportSecurity: false,
} as const;

interface ServerOptions extends ApiOptions {
  readonly core: Core;
  readonly host: string;
  /** 0 picks a free one. */
  readonly port: number;
}

export async function startServer(options: ServerOptions): Promise<{ url: string; close(): Promise<void> }> {
  const { core, host, port, logger, viewers = new Viewers() } = options;
  const app = new Koa();
  // Routes report their own faults, so what comes here is a connection that broke.
  app.on('error', (error) => logger.debug({ err: error }, 'connection failed'));
  app.use(helmet(HEADERS));
  app.use(healthRoutes(core));
  app.use(apiMiddleware({ ...options, viewers }));
  app.use(consoleFiles());
  app.use((ctx) => sendProblem(ctx, noRouteError(ctx, [])));

  const server = createServer({ keepAliveTimeout: KEEP_ALIVE_MS, requestTimeout: UPLOAD_MS }, app.callback());
  const address = isIPv6(host) ? `[${host}]` : host;
  try {
    await once(server.listen(port, host), 'listening');
  } catch (cause) {
    const advice =
      LISTEN_ADVICE[(cause as NodeJS.ErrnoException).code ?? ''] ??
      `${messageOf(cause)}. Check --host and --port.`;
    throw new SetupError(`Cannot listen on ${address}:${port}.\n  ${advice}`, { cause });
  }
  // Running out of file descriptors fails an accept, which must not end the process and its runs.
  server.on('error', (error) => logger.error({ err: error }, 'could not accept a connection'));

  let closed: Promise<void> | undefined;
  return {
    url: `http://${address}:${(server.address() as AddressInfo).port}`,
    close: () => (closed ??= close(server, viewers)),
  };
}

async function close(server: Server, viewers: Viewers): Promise<void> {
  viewers.endAll();
  // Node closes only those connections that are idle at this instant, and not those that become so.
  const sweep = setInterval(() => server.closeIdleConnections(), SWEEP_MS);
  const cutOff = setTimeout(() => server.closeAllConnections(), CLOSE_GRACE_MS);
  await new Promise((resolve) => server.close(resolve));
  clearInterval(sweep);
  clearTimeout(cutOff);
}

const READ_METHODS = ['GET', 'HEAD'];
const FOLDER = new URL('../../dist/console/', import.meta.url);
const PAGE = /^\/(?:(?:audit|inbox|triggers|sign-in|tokens|(?:runs|playbooks)(?:\/[^/]+)?)\/?)?$/;
const ASSET = /^\/assets\/\w[\w.-]*$/;

/** The console's one page, at each of its addresses, and its assets, whose names change with their content. */
function consoleFiles(): Koa.Middleware {
  return async (ctx, next) => {
    // A person who mistypes an address gets the console, which says so. A program gets the usual problem.
    const isStray = !PAGE.test(ctx.path) && !ASSET.test(ctx.path);
    if (isStray && !ctx.get('Accept').includes('text/html')) return next();
    const file = ASSET.test(ctx.path) ? ctx.path.slice(1) : 'index.html';
    const isRead = READ_METHODS.includes(ctx.method);
    const body = isRead && (await readFile(new URL(file, FOLDER)).catch(() => undefined));
    if (!body) return next();
    ctx.set('Cache-Control', file === 'index.html' ? 'no-cache' : 'public, max-age=31536000, immutable');
    ctx.type = extname(file);
    ctx.body = body;
    if (isStray) ctx.status = 404;
  };
}

/** `/healthz` asks nothing of the database, so that its outage does not get a healthy process restarted. */
function healthRoutes(core: Pick<Core, 'isReady'>): Koa.Middleware {
  return async (ctx, next) => {
    if (ctx.path !== '/healthz' && ctx.path !== '/readyz') return next();
    ctx.set('Cache-Control', 'no-store');
    if (!READ_METHODS.includes(ctx.method)) return sendProblem(ctx, noRouteError(ctx, READ_METHODS));
    if (ctx.path === '/healthz' || (await core.isReady().catch(() => false))) {
      return sendJson(ctx, 200, { status: 'ok' });
    }
    sendProblem(ctx, new ApiError('unavailable', 'The server is stopping, or cannot reach its database.'));
  };
}
