import { readdir, readFile } from 'node:fs/promises';
import { sql } from 'kysely';
import { SetupError } from '../protocol/errors.js';
import { createPool, queryWith, type ConnectionOptions, type Pool } from './connection/pool.js';
import type { Db } from './database.js';
import { indexEarlierRuns } from './runs/search.js';
import { migrateQueue } from './workers/queue.js';
import { listWorkers } from './workers/workers.js';

const FOLDER = new URL('../../migrations/', import.meta.url);

/** The latest migration that takes away something that earlier workers use. */
const NEEDS_WORKERS_STOPPED = '012-heads.sql';
/** The migration that adds the table of words, and leaves it to be filled. */
const ADDS_SEARCH = '024-history.sql';

/** Brings the schema up to date. Processes that start together take turns, and all but the first find no work. */
export async function migrate(connection: ConnectionOptions): Promise<void> {
  // A separate pool with no statement timeout, since a migration, or the wait for another process's, may be long.
  const pool = createPool({ ...connection, silenceMs: 0 }, 2);
  await applyMigrations(pool).finally(() => pool.end());
}

async function applyMigrations(pool: Pool): Promise<void> {
  const names = (await readdir(FOLDER)).filter((name) => name.endsWith('.sql')).sort();
  // Skip the lock if there is nothing to apply, or a process that froze while starting would block all the others.
  if (await isUpToDate(queryWith(pool), names)) return migrateQueue(pool);
  await queryWith(pool)
    .transaction()
    .execute(async (db) => {
      // This transaction holds the lock, and sits idle while the queue migrates on another connection.
      await sql`set local idle_in_transaction_session_timeout = '5min'`.execute(db);
      await sql`select pg_advisory_xact_lock(hashtextextended('playbook-runtime migrations', 0))`.execute(db);
      await sql`
        create table if not exists playbook_migrations (
          name text primary key,
          applied_at timestamptz not null default now()
        )`.execute(db);
      const applied = await appliedMigrations(db);
      const unknown = applied.find((name) => !names.includes(name));
      if (unknown) {
        throw new SetupError(
          `A newer playbook-runtime has migrated this database (${unknown}). Upgrade this one to use it.`,
        );
      }
      if (applied.length > 0 && !applied.includes(NEEDS_WORKERS_STOPPED)) await refuseIfWorkersLive(db);
      for (const name of names.filter((candidate) => !applied.includes(candidate))) {
        await sql.raw(await readFile(new URL(name, FOLDER), 'utf8')).execute(db);
        await sql`insert into playbook_migrations (name) values (${name})`.execute(db);
      }
      if (!applied.includes(ADDS_SEARCH)) await indexEarlierRuns(db);
      await migrateQueue(pool);
    });
}

async function refuseIfWorkersLive(db: Db): Promise<void> {
  // No worker can register between this check and the commit.
  await sql`lock table playbook_workers in share mode`.execute(db);
  const live = (await listWorkers(db)).filter(({ silent }) => !silent);
  if (live.length === 0) return;
  const processes = new Set(live.map(({ pid, host }) => `process ${pid} on the host ${host}`));
  throw new SetupError(
    `This release must upgrade the database, but an earlier one is still using it: ${[...processes].join(', ')}.\n` +
      '  Nothing was changed. Stop it and try again. Its waiting runs are kept. If it was killed, wait until its `runtime.lease` has run out.',
  );
}

async function isUpToDate(db: Db, names: readonly string[]): Promise<boolean> {
  const { rows: tables } = await sql`select where to_regclass('playbook_migrations') is not null`.execute(db);
  if (tables.length === 0) return false;
  const applied = await appliedMigrations(db);
  return applied.length === names.length && applied.every((name) => names.includes(name));
}

async function appliedMigrations(db: Db): Promise<string[]> {
  const { rows } = await sql<{ name: string }>`select name from playbook_migrations`.execute(db);
  return rows.map(({ name }) => name);
}
