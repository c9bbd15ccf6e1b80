import { messageOf, SetupError } from '../protocol/errors.js';
import { createPool, ping, queryWith, type ConnectionOptions, type Db } from './database.js';
import { migrate } from './migrate.js';
import { dataDirOf } from './private-postgres/data-dir.js';
import { ensurePrivatePostgres } from './private-postgres/server.js';

const POOL_SIZE = 10;

export interface Database {
  readonly db: Db;
  readonly connection: ConnectionOptions;
  close(): Promise<void>;
}

/** Connects to `DATABASE_URL`, or else to the private server, and migrates. */
export async function openDatabase(
  env: NodeJS.ProcessEnv,
  options: Omit<ConnectionOptions, 'url'>,
): Promise<Database> {
  const connection = { ...options, url: env.DATABASE_URL || (await ensurePrivatePostgres(dataDirOf(env))) };
  const pool = createPool(connection, POOL_SIZE);
  const db = queryWith(pool);
  const name = env.DATABASE_URL ? 'the database in DATABASE_URL' : 'the private database';
  try {
    await ping(db).catch(
      explain(`Cannot connect to ${name}`, 'Check the address and credentials, and that Postgres is up.'),
    );
    await migrate(pool).catch(
      explain(`Cannot migrate ${name}`, 'Its user must be able to create tables and schemas.'),
    );
  } catch (error) {
    await pool.end();
    throw error;
  }
  return { db, connection, close: () => pool.end() };
}

function explain(what: string, advice: string): (cause: unknown) => never {
  return (cause) => {
    throw cause instanceof SetupError
      ? cause
      : new SetupError(`${what}: ${messageOf(cause)}\n  ${advice}`, { cause });
  };
}
