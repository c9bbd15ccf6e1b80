import { Kysely, PostgresDialect } from 'kysely';
import pg from 'pg';
import { parseJson } from '../../protocol/json.js';
import type { Db } from '../database.js';
import type { Tables } from '../tables.js';
import { noteIfOutage } from './faults.js';
import { ForgivingPool } from './forgiving-pool.js';
import { PreparingClient } from './preparing-client.js';
import type { WatchedConfig } from './watched-client.js';

export type Pool = pg.Pool;

export interface ConnectionOptions extends Pick<WatchedConfig, 'silenceMs' | 'cutOff'> {
  readonly url: string;
  /** A worker that freezes inside a transaction must lose its locks before another reaps it. */
  readonly idleInTransactionMs: number;
  readonly onError: (error: Error) => void;
}

const SILENCE_MS = 15_000;

/**
 * A prepared statement keeps its plan, so one that was made while a table was small must not scan it once it is large.
 * Where there is no index to use, that makes a plan look costly enough to compile, which takes far longer than it runs.
 */
const PLANNER_SETTINGS = 'set enable_seqscan = off; set jit = off';

const types = new pg.TypeOverrides();
types.setTypeParser(pg.types.builtins.INT8, Number);
types.setTypeParser(pg.types.builtins.JSON, parseJson);

export function clientConfig({ url, silenceMs = SILENCE_MS, cutOff }: ConnectionOptions): WatchedConfig {
  return {
    connectionString: url,
    application_name: 'playbook-runtime',
    keepAlive: true,
    keepAliveInitialDelayMillis: 5_000,
    connectionTimeoutMillis: silenceMs || SILENCE_MS,
    silenceMs,
    cutOff,
    types,
  };
}

export function createPool(options: ConnectionOptions, size: number): Pool {
  const pool = new ForgivingPool({
    ...clientConfig(options),
    max: size,
    Client: PreparingClient,
    // Not as a startup parameter, which PgBouncer would refuse.
    onConnect: (client) =>
      client.query(
        `set idle_in_transaction_session_timeout = ${Math.ceil(options.idleInTransactionMs)}; ${PLANNER_SETTINGS}`,
      ),
  });
  // Unheard, a dropped connection would end the process. A client that is checked out needs its own listener.
  pool.on('error', options.onError);
  pool.on('connect', (client) => client.on('error', options.onError));
  return pool;
}

export function queryWith(pool: Pool): Db {
  const connect = (): Promise<pg.PoolClient> =>
    pool.connect().catch((error: unknown) => Promise.reject(noteIfOutage(error)));
  return new Kysely<Tables>({
    dialect: new PostgresDialect({ pool: { connect, end: () => pool.end() } }),
    log: (event) => void (event.level === 'error' && noteIfOutage(event.error)),
  });
}
