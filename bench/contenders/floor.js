// The least that each job can cost: no runtime, only the commit, the process or the connection.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import pg from 'pg';
import { bashTrue, printLines, runProgram } from '../support/jobs.js';
import { repeat, seconds } from '../support/measure.js';
import { count } from '../support/query.js';

const LINES_PER_ROW = 500;
const COMMANDS = 50;

let pool;
let setting;

export async function open(options) {
  setting = options;
  pool = new pg.Pool({ connectionString: options.url });
  await pool.query('create table log (id bigint generated always as identity primary key, body json)');
  if (options.lz4) await pool.query('alter table log alter body set compression lz4');
}

export const close = () => pool.end();

const insert = (body) =>
  pool.query({ name: 'insert', text: 'insert into log (body) values ($1)', values: [body] });

/** One committed row a step, or with `shell` one process a step and no commit. */
export async function steps({ runs, atOnce, size, shell }) {
  const before = await count(setting.url, 'log');
  const took = await seconds(() => repeat(runs, atOnce, () => repeat(size, 1, shell ? bashTrue : insert)));
  assert.equal(await count(setting.url, 'log'), before + (shell ? 0 : runs * size));
  return (runs * size) / took;
}

export async function lines({ size }) {
  await pool.query('truncate log');
  const took = await seconds(async () => {
    let [rest, held] = ['', []];
    for await (const text of spawn('bash', ['--norc', '-c', printLines(size)]).stdout.setEncoding('utf8')) {
      held = held.concat((rest + text).split('\n'));
      rest = held.pop();
      while (held.length >= LINES_PER_ROW) await insert(JSON.stringify(held.splice(0, LINES_PER_ROW)));
    }
    await insert(JSON.stringify(held));
  });
  assert.equal((await pool.query('select sum(json_array_length(body))::int from log')).rows[0].sum, size);
  return size / took;
}

/** OpenSSH's own client, through a master connection that is already open. */
export async function ssh() {
  const { dir, host } = setting;
  await writeFile(join(dir, 'known_hosts'), `[${host.address}]:${host.port} ${host.host_key}\n`);
  const options = [`UserKnownHostsFile=${dir}/known_hosts`, `ControlPath=${dir}/s`, 'BatchMode=yes'];
  const to = ['-F', 'none', '-i', host.identity_file, '-p', String(host.port), '-l', host.user, host.address];
  const client = (flags, command = []) =>
    runProgram('ssh', [...options.flatMap((option) => ['-o', option]), ...flags, ...to, ...command]);
  await client(['-M', '-o', 'ControlPersist=60'], ['true']);
  const took = await seconds(() => repeat(COMMANDS, 1, () => client([], ['true'])));
  await client(['-O', 'exit']);
  return (took * 1000) / COMMANDS;
}
