import { rm } from 'node:fs/promises';
import { expect, onTestFinished, test } from 'vitest';
import { needProgram } from '../support/needs.js';
import { runOn } from '../targets/ssh-harness.js';
import { hostOf } from '../targets/place.js';
import { startDebianStandIn } from './debian-stand-in.js';
import { rowsOf, startShipped } from './shipped.js';

const PASSWORD = `it's a "long" pa$$word`;
const RESET = 'cli admin reset-admin-password --password-from-stdin';

async function setUp(context) {
  for (const program of ['sshd', 'curl']) needProgram(context, program);
  const host = await startDebianStandIn();
  // A login shell that set a PATH of its own would let the playbook loose on this machine.
  expect(await runOn({ web: hostOf(host.entry) }).says('echo "$PATH"')).toBe(`${host.home}/bin`);
  const shipped = await startShipped({ hosts: { ops: host.entry } });
  onTestFinished(shipped.stop);
  const install = (inputs = {}, hostname = 'grafana.example.com') =>
    shipped.run(
      'service_runbook:install-grafana',
      { host: 'ops', ...host.inputs, ...inputs },
      { hostname, 'admin-password': PASSWORD },
    );
  return { host, install };
}

test('a second run changes nothing, and later ones only what differs', async (context) => {
  const { host, install } = await setUp(context);
  const first = await install();
  expect([first.error, first.outputs]).toEqual([null, { url: 'https://grafana.example.com/' }]);
  expect(await host.changes()).toEqual(['install grafana', 'restart', RESET]);
  expect(host.read('password')).toBe(`${PASSWORD}\n`);
  expect(host.read('etc/apt/keyrings/grafana.asc')).toBe('the signing key');
  expect(host.read('etc/systemd/system/grafana-server.service.d/playbook.conf')).toContain(
    'GF_SERVER_DOMAIN=grafana.example.com\n',
  );
  expect(first.shown).not.toContain('pa$$word');
  expect(first.shown).not.toContain(btoa(`admin:${PASSWORD}`));

  const second = await install();
  expect(await host.changes()).toEqual([]);
  expect(rowsOf(second).map(([, state]) => state)).toEqual([
    'installed',
    'left running',
    'already right',
    'ok',
  ]);

  await install({}, 'graphs.example.com');
  expect(await host.changes()).toEqual(['restart']);
  await install({ version: '12.1.0' }, 'graphs.example.com');
  expect(await host.changes()).toEqual(['install grafana=12.1.0', 'restart']);
});

test('a host that is not Debian is refused before any question', async (context) => {
  const { host, install } = await setUp(context);
  await rm(`${host.home}/etc/debian_version`);
  const run = await install();
  expect([run.state, run.asked, await host.changes()]).toEqual(['failed', {}, []]);
  expect(run.report).toContain('not known to work');
});
