import type Koa from 'koa';
import { ApiError } from '../protocol/errors.js';
import type { Core } from '../runtime.js';
import { unrouted } from './api-middleware.js';
import { requireActor, type Authenticate } from './authenticate.js';
import { sendProblem } from './responses.js';

/** Any role may scrape, since a viewer can read all that the metrics tell. */
export function metricsRoute(core: Pick<Core, 'metrics'>, authenticate: Authenticate): Koa.Middleware {
  return async (ctx, next) => {
    if (ctx.path !== '/metrics') return next();
    try {
      await requireActor(ctx, authenticate);
      if (ctx.method !== 'GET') throw unrouted(ctx, ['GET']);
    } catch (error) {
      if (error instanceof ApiError) return sendProblem(ctx, error);
      throw error;
    }
    ctx.set({ 'Content-Type': 'text/plain; version=0.0.4; charset=utf-8', 'Cache-Control': 'no-store' });
    ctx.body = await core.metrics();
  };
}
