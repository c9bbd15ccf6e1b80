import { readFile } from 'node:fs/promises';
import { extname } from 'node:path';
import type Koa from 'koa';

const FOLDER = new URL('../../dist/console/', import.meta.url);
const PAGE = /^\/(?:inbox|sign-in|runs(?:\/[^/]+)?|playbooks\/[^/]+)?$/;
const ASSET = /^\/assets\/\w[\w.-]*$/;

/** The console's one page, at each of its addresses, and its assets, whose names change with their content. */
export function consoleFiles(): Koa.Middleware {
  return async (ctx, next) => {
    const file = PAGE.test(ctx.path) ? 'index.html' : ASSET.test(ctx.path) && ctx.path.slice(1);
    const isRead = ctx.method === 'GET' || ctx.method === 'HEAD';
    const body = file && isRead && (await readFile(new URL(file, FOLDER)).catch(() => undefined));
    if (!body) return next();
    ctx.set('Cache-Control', file === 'index.html' ? 'no-cache' : 'public, max-age=31536000, immutable');
    ctx.type = extname(file);
    ctx.body = body;
  };
}
