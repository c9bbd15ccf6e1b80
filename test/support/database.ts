import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import pg from 'pg';
import { inject } from 'vitest';
import { openDatabase } from '../../src/persistence/open-database.js';
import { ensurePrivatePostgres } from '../../src/persistence/private-postgres/server.js';

/** A path for PLAYBOOK_DATA_DIR. A Postgres that is started there is stopped after the test run. */
export function dataDirNamed(name: string = randomUUID().slice(0, 8)) {
  return join(inject('suiteDir'), 'data', name);
}

/**
 * A fresh database on the suite's one Postgres, which the first caller starts. Unless it is to be `empty`, it is a copy
 * of one that has been migrated, which takes a quarter of the time.
 */
export async function createDatabase({ empty = false } = {}) {
  const server = await (suiteServer ??= startSuiteServer());
  const name = `test_${randomUUID().replaceAll('-', '')}`;
  const url = urlOf(server, name);
  await query(server, `create database ${name} ${empty ? '' : 'template migrated'}`);
  // The runtime would take the copy for a restored database.
  if (!empty) await query(url, 'select playbook_set_origin(null)');
  return {
    url,
    drop: async () => void (await query(server, `drop database if exists ${name} with (force)`)),
  };
}

let suiteServer: Promise<string> | undefined;

async function startSuiteServer() {
  const server = await ensurePrivatePostgres(dataDirNamed('suite'));
  const client = new pg.Client(server);
  await client.connect();
  try {
    await client.query('select pg_advisory_lock(1)');
    if ((await client.query("select from pg_database where datname = 'migrated'")).rowCount) return server;
    // Flushing guards only against the machine's own crash, which this Postgres would not outlive.
    await client.query('alter system set fsync = off');
    // It would visit each of hundreds of short-lived databases every minute.
    await client.query('alter system set autovacuum = off');
    await client.query('select pg_reload_conf()');
    await client.query('create database migrated');
    const options = { idleInTransactionMs: 60_000, onError() {} };
    await (await openDatabase({ DATABASE_URL: urlOf(server, 'migrated') }, options)).close();
    return server;
  } finally {
    await client.end();
  }
}

const urlOf = (server: string, database: string) =>
  Object.assign(new URL(server), { pathname: database }).href;

/** A row of `playbook_run_events` that holds several events, as if each had had a row of its own. */
export function unshareRow(row) {
  if (row.kind !== 'events') return [row];
  return row.body.map((body, index) => ({ ...row, first_id: row.first_id + index, kind: body.event, body }));
}

/** One statement on a connection of its own. */
export async function query(url: string, text: string, values?: unknown[]) {
  const client = new pg.Client(url);
  await client.connect();
  try {
    return (await client.query(text, values)).rows;
  } finally {
    await client.end();
  }
}

/**
 * Rewrites the snapshots of the runs that `where` selects, and returns their ids. Each part is SQL, in which the run's row
 * is `run`. The commit number is cleared, so that no worker goes by what it remembers of the run.
 */
export function editSnapshots(url: string, { where, snapshot, wakeAt = 'wake_at' }, values?: unknown[]) {
  return query(
    url,
    `with chosen as (
       update playbook_runs as run set wake_at = ${wakeAt} from playbook_run_heads as head
       where head.id = run.id and ${where} returning run.id)
     update playbook_run_heads set snapshot = (${snapshot})::json, commit_number = 0
     where id in (select id from chosen) returning id`,
    values,
  );
}
