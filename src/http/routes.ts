import { Router } from '@koa/router';
import type Koa from 'koa';
import { API_PREFIX, type PlaybookApi, type StartedRun } from '../protocol/api.js';
import type { Core } from '../runtime.js';
import { readBody } from './read-body.js';
import {
  answerBody,
  check,
  checkParameters,
  eventsHeaders,
  eventsQuery,
  getRunQuery,
  listRunsQuery,
  rerunBody,
  startRunBody,
} from './requests.js';
import { sendEmpty, sendJson } from './responses.js';
import type { Viewers } from './viewers.js';

export const EVENTS_ROUTE = 'events';

export interface RouteState {
  /** The API as the request's actor sees it. Named so as not to clash with a host app's own state. */
  playbookApi: PlaybookApi;
}

export function createRoutes(core: Pick<Core, 'openStream'>, viewers: Viewers): Router<RouteState> {
  const router = new Router<RouteState>({ prefix: API_PREFIX, sensitive: true });

  router.post('/playbook-runs', async (ctx) => {
    const request = check(startRunBody, await readBody(ctx));
    sendStarted(
      ctx,
      await ctx.state.playbookApi.startRun({ ...request, traceparent: ctx.get('traceparent') }),
    );
  });

  router.get('/playbook-runs', async (ctx) => {
    sendJson(ctx, 200, await ctx.state.playbookApi.listRuns(checkParameters(listRunsQuery, ctx.query)));
  });

  router.get('/playbook-runs/:id', async (ctx) => {
    const page = checkParameters(getRunQuery, ctx.query);
    sendJson(ctx, 200, await ctx.state.playbookApi.getRun(ctx.params.id!, page));
  });

  router.get(EVENTS_ROUTE, '/playbook-runs/:id/events', async (ctx) => {
    // A browser reconnects to the URL that it began with, so the header is the newer of the two.
    const after =
      checkParameters(eventsHeaders, ctx.headers)['last-event-id'] ??
      checkParameters(eventsQuery, ctx.query).after;
    await viewers.serve(ctx, (signal) => core.openStream(ctx.params.id!, { after, signal }));
  });

  router.post('/playbook-runs/:id/input', async (ctx) => {
    await ctx.state.playbookApi.answer(ctx.params.id!, check(answerBody, await readBody(ctx)));
    sendEmpty(ctx, 204);
  });

  router.post('/playbook-runs/:id/cancel', async (ctx) => {
    await ctx.state.playbookApi.cancel(ctx.params.id!);
    sendEmpty(ctx, 202);
  });

  router.post('/playbook-runs/:id/rerun', async (ctx) => {
    const request = check(rerunBody, await readBody(ctx, { ifEmpty: {} }));
    sendStarted(
      ctx,
      await ctx.state.playbookApi.rerun(ctx.params.id!, { ...request, traceparent: ctx.get('traceparent') }),
    );
  });

  router.get('/playbooks', async (ctx) => {
    sendJson(ctx, 200, await ctx.state.playbookApi.listPlaybooks());
  });

  router.get('/playbooks/:ref', async (ctx) => {
    sendJson(ctx, 200, await ctx.state.playbookApi.getPlaybook(ctx.params.ref!));
  });

  return router;
}

function sendStarted(ctx: Koa.Context, { created, ...run }: StartedRun): void {
  ctx.set('Location', `${API_PREFIX}/playbook-runs/${run.run_id}`);
  sendJson(ctx, created ? 201 : 200, run);
}
