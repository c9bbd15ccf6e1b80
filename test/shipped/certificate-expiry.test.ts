import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { beforeAll, beforeEach, expect, onTestFinished, test } from 'vitest';
import { needProgram } from '../support/needs.js';
import { createProject } from '../support/project.js';
import { startWebServer } from '../support/web.js';
import { rowsOf, startShipped } from './shipped.js';

const PLAYBOOK = 'service_runbook:certificate-expiry';
const AUTHORITY = `[ca]
default_ca = own
[own]
database = index
new_certs_dir = .
rand_serial = yes
unique_subject = no
default_md = sha256
copy_extensions = copy
policy = any
[any]
commonName = supplied
`;
let shipped, ca_file;

beforeAll(async () => {
  shipped = await startShipped({ allow: [PLAYBOOK] });
  ca_file = `${await createProject({})}/our authorities.pem`;
  return shipped.stop;
});
beforeEach((context) => void needProgram(context, 'openssl'));

/** The endpoint of a TLS server whose certificate ends in `days` and a half. */
async function serve(days: number, { name = 'IP:127.0.0.1', trusted = true } = {}) {
  const cwd = await createProject({ config: AUTHORITY, index: '' });
  const openssl = (words) => execFileSync('openssl', words.split(' '), { cwd, stdio: 'pipe' });
  const stamp = (offset) =>
    new Date(Date.now() + offset * 86_400_000).toISOString().replace(/^20|[-:T]|\.\d+/g, '');
  openssl(
    `req -newkey ed25519 -nodes -keyout key -out request -subj /CN=${crypto.randomUUID()} -addext subjectAltName=${name}`,
  );
  const cert = openssl(
    `ca -batch -notext -config config -selfsign -keyfile key -in request -startdate ${stamp(-30)} -enddate ${stamp(days + 0.5)}`,
  );
  if (trusted) appendFileSync(ca_file, cert);
  const server = await startWebServer(() => {}, { tls: { cert, key: readFileSync(`${cwd}/key`) } });
  onTestFinished(server.stop);
  return `127.0.0.1:${server.port}`;
}

test('certificates with time left pass, by name or by address', async () => {
  const named = (await serve(21, { name: 'DNS:localhost' })).replace('127.0.0.1', 'localhost');
  const endpoints = [await serve(90), named];
  const run = await shipped.run(PLAYBOOK, { endpoints, ca_file });
  expect(run.outputs.certificates).toMatchObject([
    { endpoint: endpoints[0], status: 'ok', days: 90 },
    { endpoint: named, status: 'ok', days: 21 },
  ]);
  expect([run.state, run.report]).toEqual(['completed', expect.stringContaining('all is well')]);
});

test('every endpoint is checked and told apart before the run fails', async () => {
  const hangsUp = createServer((socket) => socket.destroy());
  await once(hangsUp.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void hangsUp.close());
  const expected = [
    [`127.0.0.1:${hangsUp.address().port}`, '**unreachable**', '-'],
    [await serve(5), '**expiring**', '5'],
    [await serve(-4), '**expired**', '-3'],
    [await serve(90, { trusted: false }), '**untrusted**', '90'],
    [await serve(90, { name: 'DNS:other.example' }), '**untrusted**', '90'],
    [await serve(90), 'ok', '90'],
  ];
  const run = await shipped.run(PLAYBOOK, { endpoints: expected.map(([endpoint]) => endpoint), ca_file });
  expect([run.state, run.error.code]).toEqual(['failed', 'assertion']);
  expect(rowsOf(run).map((row) => row.slice(0, 3))).toEqual(expected);
});

test('a ca_file that is missing is not blamed on the endpoints', async () => {
  const run = await shipped.run(PLAYBOOK, { endpoints: [await serve(90)], ca_file: `${ca_file}.gone` });
  expect([run.state, rowsOf(run)]).toEqual(['failed', []]);
  expect(run.report).toContain('none was checked');
});
