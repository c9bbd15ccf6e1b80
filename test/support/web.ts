import { EventEmitter, once } from 'node:events';
import { createServer } from 'node:http';
import { createServer as createSecureServer } from 'node:https';
import { buffer } from 'node:stream/consumers';

/** A web server on loopback that notes each request. `handle` is given the note and the response. */
export async function startWebServer(handle, options: { address?: string; tls?: object } = {}) {
  const { address = '127.0.0.1', tls } = options;
  const requests = [];
  const arrivals = new EventEmitter();
  async function listener(request, response) {
    const { method, url, headers } = request;
    const closed = new Promise((resolve) => response.on('close', resolve));
    const seen = { method, url, headers, body: (await buffer(request)).toString(), closed };
    requests.push(seen);
    await handle(seen, response);
    arrivals.emit('request');
  }
  const server = tls ? createSecureServer(tls, listener) : createServer(listener);
  await once(server.listen(0, address), 'listening');
  const { port } = server.address() as { port: number };
  return {
    port,
    url: `${tls ? 'https' : 'http'}://${address}:${port}`,
    requests,
    /** The first request that fits, once it has come. */
    async request(fits = (_seen) => true) {
      while (!requests.some(fits)) await once(arrivals, 'request');
      return requests.find(fits);
    },
    async stop() {
      server.closeAllConnections();
      await new Promise((resolve) => server.close(resolve));
    },
  };
}

export function sendJson(response, status: number, body: unknown, headers: object = {}) {
  response.writeHead(status, { 'content-type': 'application/json', ...headers });
  response.end(typeof body === 'string' ? body : JSON.stringify(body));
}
