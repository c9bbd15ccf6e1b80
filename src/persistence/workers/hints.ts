import { EventEmitter } from 'node:events';
import { sql } from 'kysely';
import type pg from 'pg';
import { WatchedClient } from '../connection/watched-client.js';
import { clientConfig, type ConnectionOptions, type Db } from '../database.js';
import { grouped } from '../grouped.js';

const CHANNEL = 'playbook_hints';
const RECONNECT_MS = 500;

/** Each hint names a run: its log has grown, its owner has mail, or it needs a worker at its home. */
type HintKind = 'events' | 'mail' | 'due';

/** Sent when the transaction commits. Whoever relies on a hint also polls, so a lost one only delays. */
export function hint(kind: HintKind, runId: string): ReturnType<typeof sql<unknown>> {
  return sql`pg_notify(${CHANNEL}, ${`${kind} ${runId}`})`;
}

export async function sendHint(db: Db, kind: HintKind, runId: string): Promise<void> {
  await sql`select ${hint(kind, runId)}`.execute(db);
}

const hintInGroup = grouped<string, void>({ size: Infinity, lanes: 1, pauseMs: 25 }, async (db, logIds) => {
  const payloads = Array.from(new Set(logIds), (id) => `events ${id}`);
  await sql`select count(pg_notify(${CHANNEL}, payload)) from unnest(${payloads}::text[]) as payload`.execute(
    db,
  );
  return [];
});

/**
 * Tells viewers of a commit that has landed: at once after a quiet spell, and otherwise 40 times a second. A NOTIFY in
 * each commit would make commits take turns, and have every viewer read once for each.
 */
export function hintGrowth(db: Db, logId: string): void {
  hintInGroup(db, logId).catch(() => undefined);
}

/** The process's one LISTEN connection, opened again whenever it drops or falls silent. */
export class Hints extends EventEmitter<Record<HintKind, [runId: string]>> {
  readonly #options: ConnectionOptions;
  #client: pg.Client | undefined;
  #retry: NodeJS.Timeout | undefined;
  #connecting: Promise<void> | undefined;
  #closed = false;

  constructor(options: ConnectionOptions) {
    super();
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
      await client.query(`listen ${CHANNEL}`);
    } catch {
      await client.end();
    }
  }
}
