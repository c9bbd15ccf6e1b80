import type { RouterContext } from '@koa/router';
import type Koa from 'koa';
import type { Logger } from 'pino';
import { isOutage } from '../persistence/database.js';
import { API_PREFIX } from '../protocol/api.js';
import { ApiError, messageOf } from '../protocol/errors.js';
import type { Core } from '../runtime.js';
import { type Authenticate, requireActor } from './authenticate.js';
import { sendProblem } from './responses.js';
import { createRoutes, EVENTS_ROUTE, type RouteState } from './routes.js';
import { Viewers } from './viewers.js';

export interface ApiOptions {
  readonly core: Pick<Core, 'as' | 'openStream' | 'isReady'>;
  readonly authenticate: Authenticate;
  readonly logger: Logger;
  readonly viewers?: Viewers;
}

/** Answers every request under `/api/v1`, and passes the rest on. */
export function apiMiddleware(options: ApiOptions): Koa.Middleware {
  const { core, authenticate, viewers = new Viewers() } = options;
  const router = createRoutes(core, viewers);
  const dispatch = router.routes();

  return async (ctx, next) => {
    if (!ctx.path.startsWith(`${API_PREFIX}/`)) return next();
    const match = router.match(ctx.path, ctx.method);
    try {
      ctx.set('Cache-Control', 'no-store');
      ctx.state.playbookApi = core.as(await requireActor(ctx, authenticate));
      if (!match.route)
        throw unrouted(
          ctx,
          match.path.flatMap((route) => route.methods),
        );
      await dispatch(ctx as RouterContext<RouteState>, async () => {});
    } catch (error) {
      const problem = error instanceof ApiError ? error : await faultOf(error, ctx, options);
      if (ctx.headerSent) return;
      const isStream = match.pathAndMethod.some((route) => route.name === EVENTS_ROUTE);
      if (isStream && problem.status >= 500) viewers.sendAway(ctx);
      else sendProblem(ctx, problem);
    }
  };
}

/** The refusal for a path that takes only these methods, or none. */
export function unrouted(ctx: Koa.Context, methods: readonly string[]): ApiError {
  if (methods.length === 0) {
    return new ApiError(
      'not_found',
      `There is no route ${ctx.path}. Runs are at ${API_PREFIX}/playbook-runs.`,
    );
  }
  const allowed = methods.toSorted().join(', ');
  ctx.set('Allow', allowed);
  return new ApiError('method_not_allowed', `${ctx.path} takes ${allowed}, not ${ctx.method}.`);
}

/** Logs an unexpected error, and gives a problem that says nothing of it. */
async function faultOf(error: unknown, ctx: Koa.Context, { core, logger }: ApiOptions): Promise<ApiError> {
  const request = { method: ctx.method, path: ctx.path };
  const isAway = isOutage(error);
  if (isAway) logger.warn({ ...request, reason: messageOf(error) }, 'request met a database outage');
  else logger.error({ ...request, err: error }, 'request failed');
  return !isAway && (await core.isReady().catch(() => false))
    ? new ApiError('internal', "The server met an unexpected fault. The cause is in the server's log.")
    : new ApiError('unavailable', 'The server is stopping, or cannot reach its database. Try again shortly.');
}
