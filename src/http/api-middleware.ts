import { Router } from '@koa/router';
import type Koa from 'koa';
import type { Logger } from 'pino';
import { isDeadlock, isOutage } from '../persistence/connection/faults.js';
import { lostDeadlock } from '../persistence/transaction.js';
import { API_PREFIX } from '../protocol/api.js';
import { ApiError, messageOf } from '../protocol/errors.js';
import type { Core } from '../services/core.js';
import type { Identity } from '../services/identities.js';
import { requireActor, type Authenticate } from './authenticate.js';
import { readBody } from './read-body.js';
import { check, checkParameters } from './request-schemas.js';
import { sendEmpty, sendJson, sendProblem, noRouteError } from './responses.js';
import type { RouteContext, Route } from './route.js';
import { adminRoutes } from './routes/admin.js';
import { artifactRoutes } from './routes/artifacts.js';
import { openApiRoute } from './routes/openapi.js';
import { personalTokenRoutes } from './routes/personal-tokens.js';
import { playbookRoutes } from './routes/playbooks.js';
import { runnerRoutes } from './routes/runner.js';
import { runRoutes } from './routes/runs.js';
import { whoAmI } from './routes/session.js';
import { triggerRoutes } from './routes/triggers.js';
import { Viewers } from './viewers.js';

export interface ApiOptions {
  /** A host app mounts the routes before it has started the runtime, and may start it again. */
  readonly core: Core | (() => Promise<Core>);
  readonly authenticate: Authenticate;
  readonly logger: Logger;
  readonly viewers?: Viewers;
  /** Extra routes, in addition to the standard API. */
  readonly routes?: readonly Route[];
}

export function allRoutes(extra: readonly Route[] = []): Route[] {
  const routes = [
    ...runRoutes,
    ...artifactRoutes,
    ...playbookRoutes,
    ...triggerRoutes,
    ...adminRoutes,
    ...personalTokenRoutes,
    whoAmI,
    ...extra,
  ];
  return [...routes, ...runnerRoutes, openApiRoute(routes)];
}

/** Answers its routes and every other request under `/api/v1`, and passes the rest on. */
export function apiMiddleware(options: ApiOptions): Koa.Middleware {
  const { authenticate, logger, viewers = new Viewers() } = options;
  const routes = new Map(allRoutes(options.routes).map((route) => [route.id, route]));
  // The router only matches, so that a miss is authenticated and refused in the same way as any other request.
  const router = new Router({ sensitive: true });
  for (const { id, path, method } of routes.values()) router.register(path, [method], () => {}, { name: id });

  return async (ctx, next) => {
    const {
      path: onPath,
      pathAndMethod: [layer],
    } = router.match(ctx.path, ctx.method);
    if (onPath.length === 0 && !ctx.path.startsWith(`${API_PREFIX}/`)) return next();
    const route = routes.get(layer?.name ?? '');
    const admission = route?.deliveries?.admit();
    let core: Core | undefined;
    try {
      ctx.set('Cache-Control', 'no-store');
      core = typeof options.core === 'function' ? await options.core() : options.core;
      const params = (layer?.params(ctx.path, layer.captures(ctx.path)) ?? {}) as RouteContext['params'];
      const actor =
        route?.access === 'open'
          ? undefined
          : await identify(ctx, core, authenticate, route?.access && params.id);
      if (!route) {
        const allowed = onPath.flatMap(({ methods }) => methods);
        throw noRouteError(ctx, allowed);
      }
      await respond(route, {
        ctx,
        core,
        viewers,
        params,
        admission,
        actor,
        api: actor && core.as(actor),
      } as RouteContext);
    } catch (error) {
      const problem = error instanceof ApiError ? error : await faultOf(error, ctx, core, logger);
      if (admission && problem === error) {
        // A 401 does not tell the sender why, so the real reason is in the error's cause.
        const reason = problem.status === 401 ? messageOf(problem.cause ?? problem) : problem.message;
        logger.warn({ path: ctx.path, status: problem.status, reason }, 'Refused a delivery.');
      }
      if (ctx.headerSent) return;
      if (route?.access === 'stream' && problem.status >= 500) viewers.askToReconnect(ctx);
      else sendProblem(ctx, problem);
    } finally {
      admission?.release();
    }
  };
}

async function identify(
  ctx: Koa.Context,
  core: Core,
  authenticate: Authenticate,
  streamOf: string | undefined,
): Promise<Identity> {
  const { token } = ctx.query;
  if (streamOf === undefined || typeof token !== 'string') return requireActor(ctx, authenticate);
  const actor = await core.identities.ofPass('stream', token, streamOf.toLowerCase());
  if (actor) return actor;
  throw new ApiError(
    'unauthenticated',
    "That token has expired, or is not for this run's stream. Ask events-token for another.",
  );
}

async function respond(route: Route, call: Omit<RouteContext, 'body' | 'query'>): Promise<void> {
  const { ctx, admission } = call;
  const query = route.query && checkParameters(route.query, ctx.query);
  const body =
    route.body &&
    check(
      route.body,
      await readBody(ctx, { admission, ifEmpty: route.body.safeParse({}).data ?? undefined }),
    );
  const result = await route.handle({ ...call, query, body });
  const status = Number(Object.keys(route.replies)[0]);
  if (result !== undefined) sendJson(ctx, status, result);
  else if (status === 202 || status === 204) sendEmpty(ctx, status);
}

/** Logs an unexpected error, and returns an `ApiError` that reveals nothing about it. */
async function faultOf(
  error: unknown,
  ctx: Koa.Context,
  core: Core | undefined,
  logger: Logger,
): Promise<ApiError> {
  const request = { method: ctx.method, path: ctx.path };
  if (isDeadlock(error)) {
    logger.warn({ ...request, err: error }, 'request lost a deadlock');
    return lostDeadlock(error);
  }
  const isDatabaseDown = isOutage(error);
  if (isDatabaseDown) logger.warn({ ...request, reason: messageOf(error) }, 'request met a database outage');
  else logger.error({ ...request, err: error }, 'request failed');
  return !isDatabaseDown && (await core?.isReady().catch(() => false))
    ? new ApiError('internal', "The server met an unexpected fault. The cause is in the server's log.")
    : new ApiError('unavailable', 'The server is stopping, or cannot reach its database. Try again shortly.');
}
