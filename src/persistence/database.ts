import { Kysely, PostgresDialect, sql, type RawBuilder } from 'kysely';
import pg from 'pg';
import { parseJson, stringifyJson } from '../protocol/json.js';
import { ForgivingPool } from './connection/forgiving-pool.js';
import { PreparingClient } from './connection/preparing-client.js';
import type { WatchedConfig } from './connection/watched-client.js';
import type { Tables } from './tables.js';

/** The database, or a transaction on it. */
export type Db = Kysely<Tables>;

export type Pool = pg.Pool;

export interface ConnectionOptions extends Pick<WatchedConfig, 'silenceMs' | 'cutOff'> {
  readonly url: string;
  /** A worker that freezes inside a transaction must lose its locks before another reaps it. */
  readonly idleInTransactionMs: number;
  readonly onError: (error: Error) => void;
}

/** The database's clock, which is the one that all workers share. */
export const NOW = sql<Date>`now()`;

const SILENCE_MS = 15_000;

/**
 * A prepared statement keeps its plan, so one that was made while a table was small must not scan it once it is large.
 * Where there is no index to use, that makes a plan look costly enough to compile, which takes far longer than it runs.
 */
const PLANNER_SETTINGS = 'set enable_seqscan = off; set jit = off';

const outages = new WeakSet<Error>();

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

/** Whether a query failed because the database or the way to it was lost, even if it is back by now. */
export function isOutage(error: unknown): boolean {
  return error instanceof Error && outages.has(error);
}

/** pg reports a lost connection as a plain `Error`, so only where it came from tells it from a bug. */
function noteIfOutage(error: unknown): unknown {
  const isLoss =
    error instanceof pg.DatabaseError
      ? // A broken connection, no room for one, a shutdown or restart, a transaction that idled too long.
        /^(08|53300|57P|25P03)/.test(error.code ?? '')
      : !(error instanceof TypeError || error instanceof RangeError);
  if (isLoss && error instanceof Error) outages.add(error);
  return error;
}

export async function ping(db: Db): Promise<void> {
  await sql`select 1`.execute(db);
}

/** Whether Postgres refused the statement itself, so that sending it again cannot help. */
export function isRefusal(error: unknown): boolean {
  // Bad data, a broken constraint, a bad statement, a program limit.
  return error instanceof pg.DatabaseError && /^(22|23|42|54)/.test(error.code ?? '');
}

/** A list that the planner cannot see into. If it saw a short one, it would plan the statement afresh each time. */
export function opaqueList(values: readonly unknown[], type: 'uuid' | 'text' | 'bigint'): RawBuilder<never> {
  return sql`(select ${values}::${sql.raw(type)}[])::${sql.raw(type)}[]`;
}

export function jsonOrNull(value: unknown): string | null {
  return value === null || value === undefined ? null : stringifyJson(value);
}

export function dateOrNull(ms: number | null): Date | null {
  return ms === null ? null : new Date(ms);
}
