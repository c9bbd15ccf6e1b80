import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import pg from 'pg';
import { inject } from 'vitest';
import { ensurePrivatePostgres } from '../../src/persistence/private-postgres/server.js';

/** A path for PLAYBOOK_DATA_DIR. A Postgres that is started there is stopped after the test run. */
export function dataDirNamed(name: string = randomUUID().slice(0, 8)) {
  return join(inject('suiteDir'), 'data', name);
}

/** A fresh empty database on the suite's one Postgres, which the first caller starts. */
export async function createDatabase() {
  const server = await ensurePrivatePostgres(dataDirNamed('suite'));
  const name = `test_${randomUUID().replaceAll('-', '')}`;
  await query(server, `create database ${name}`);
  const url = new URL(server);
  url.pathname = name;
  return {
    url: url.href,
    drop: async () => void (await query(server, `drop database if exists ${name} with (force)`)),
  };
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
