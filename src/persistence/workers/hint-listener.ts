import { EventEmitter } from 'node:events';
import type pg from 'pg';
import { clientConfig, type ConnectionOptions } from '../connection/pool.js';
import { WatchedClient } from '../connection/watched-client.js';
import { HINT_CHANNEL, type HintKind } from './hints.js';

const RECONNECT_MS = 500;

/** The process's one LISTEN connection, opened again whenever it drops or falls silent. */
export class HintListener extends EventEmitter<Record<HintKind, [runId: string]>> {
  readonly #options: ConnectionOptions;
  #client: pg.Client | undefined;
  #retry: NodeJS.Timeout | undefined;
  #connecting: Promise<void> | undefined;
  #closed = false;

  constructor(options: ConnectionOptions) {
    super();
    // Each worker listens, and a process may have one for every run.
    this.setMaxListeners(0);
    this.#options = options;
  }

  /** Resolves once the first attempt to listen is over. */
  listen(): Promise<void> {
    return (this.#connecting ??= this.#connect());
  }

  async close(): Promise<void> {
    this.#closed = true;
    clearTimeout(this.#retry);
    await this.#connecting;
    await this.#client?.end();
  }

  async #connect(): Promise<void> {
    if (this.#closed) return;
    const client = (this.#client = new WatchedClient(clientConfig(this.#options)));
    client.on('error', this.#options.onError);
    client.on('notification', ({ payload = '' }) => {
      const [kind, runId = ''] = payload.split(' ');
      if (kind === 'events' || kind === 'mail' || kind === 'due') this.emit(kind, runId);
    });
    client.once('end', () => {
      if (!this.#closed) this.#retry = setTimeout(() => (this.#connecting = this.#connect()), RECONNECT_MS);
    });
    try {
      await client.connect();
      await client.query(`listen ${HINT_CHANNEL}`);
    } catch {
      await client.end();
    }
  }
}
