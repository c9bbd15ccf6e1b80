import type { ClientRequest, IncomingMessage } from 'node:http';
import type { HttpRequest } from './build-request.js';

/** A request that got no answer. */
export class NoAnswer extends Error {
  /** The connection was made, so the server may have the request. */
  readonly maybeReceived: boolean;

  constructor(cause: unknown, maybeReceived: boolean) {
    super('The request got no answer.', { cause });
    this.maybeReceived = maybeReceived;
  }
}

/**
 * Sends one request, and resolves when the response's headers are in.
 *
 * It does not use `fetch`, which cannot tell whether a failed request left, and has a timeout and a list of
 * barred ports of its own. Each request has a new connection: the failure of a reused one, which the server may
 * have closed while it was idle, would look like a request lost in flight.
 */
export async function send(request: HttpRequest, signal: AbortSignal): Promise<IncomingMessage> {
  const { method, url, body } = request;
  const isSecure = url.protocol === 'https:';
  const client = await (isSecure ? import('node:https') : import('node:http'));
  signal.throwIfAborted();
  return new Promise((resolve, reject) => {
    let isConnected = false;
    const outgoing: ClientRequest = client.request(url, {
      method,
      // Node itself frames the body of only some methods.
      headers: { ...Object.fromEntries(request.headers), ...(body && { 'content-length': body.length }) },
      agent: false,
      signal,
    });
    outgoing.on('socket', (socket) => {
      // Probes notice a peer that has vanished, which would otherwise hold the step until its timeout.
      socket.setKeepAlive(true, 30_000);
      socket.once(isSecure ? 'secureConnect' : 'connect', () => (isConnected = true));
    });
    outgoing.on('response', resolve);
    outgoing.on('error', (error) => reject(new NoAnswer(error, isConnected)));
    outgoing.on('close', () => reject(new NoAnswer(undefined, isConnected)));
    outgoing.end(body);
  });
}
