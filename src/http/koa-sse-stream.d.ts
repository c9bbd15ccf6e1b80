declare module 'koa-sse-stream/lib/sse.js' {
  import type { Transform } from 'node:stream';
  import type { Context } from 'koa';

  /** Takes `{id, event, data}` or a `:comment`, and gives SSE frames. Making one sets the response's headers. */
  const SseStream: new (ctx: Context) => Transform;
  export default SseStream;
}
