import { execFileSync } from 'node:child_process';
import { copyFileSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, expect, it } from 'vitest';
import { parse, stringify } from 'yaml';
import { runCli } from '../support/cli.js';
import { needProgram } from '../support/needs.js';
import { createProject } from '../support/project.js';
import { playbookText } from '../support/runs.js';
import { openTerminal } from '../support/terminal.js';
import { serve } from './ssh-harness.js';

beforeEach((context) => void needProgram(context, 'sshd'));

const CONFIG = 'playbook.config.yaml';
const fingerprintOf = (key) =>
  execFileSync('ssh-keygen', ['-lf', '-'], { input: key, encoding: 'utf8' }).split(' ')[1];

it('host add needs the right fingerprint, keeps the comments, and replaces only when told', async () => {
  const sshd = await serve({ keyTypes: ['ed25519', 'rsa'] });
  const [best, rsa] = sshd.hostKeys;
  const before = '# The project.\nruntime:\n  lease: 15s # Not less.\n\nhosts: # None yet.\n';
  const cwd = await createProject({ [CONFIG]: before });
  const config = () => readFileSync(join(cwd, CONFIG), 'utf8');
  copyFileSync(sshd.host.identity_file, join(cwd, 'key'));
  const add = (...more) =>
    runCli(['host', 'add', 'web', '127.0.0.1', '--port', String(sshd.port), ...more], { cwd });

  expect(await add()).toMatchObject({
    code: 2,
    stdout: expect.stringContaining(fingerprintOf(best)),
    stderr: expect.stringContaining('--fingerprint'),
  });
  expect(await add('--fingerprint', 'SHA256:other')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('no key with'),
  });
  expect(await add('--jump', 'absent')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('no host `absent`'),
  });
  expect(config()).toBe(before);

  const flags = ['--identity-file', 'key', '--group', 'ops', '--group', 'a: b'];
  expect(await add('--fingerprint', fingerprintOf(rsa), ...flags)).toMatchObject({ code: 0 });
  const web = {
    address: '127.0.0.1',
    port: sshd.port,
    identity_file: 'key',
    groups: ['ops', 'a: b'],
    host_key: rsa,
  };
  expect(parse(config())).toEqual({ runtime: { lease: '15s' }, hosts: { web } });
  expect(config().match(/#.*/g)).toEqual(before.match(/#.*/g));

  expect(await add()).toMatchObject({ code: 2, stderr: expect.stringContaining('--replace') });
  await runCli(['host', 'add', 'web', '--replace', '--fingerprint', fingerprintOf(best)], { cwd });
  expect(parse(config()).hosts).toEqual({ web: { ...web, host_key: best } });
  expect(readdirSync(cwd)).toEqual(['key', CONFIG]);
  await sshd.idle();
  expect(sshd.logs.join('')).not.toContain('userauth-request');
});

it('host add asks on a terminal, and creates the config file', async (context) => {
  const { port, hostKeys } = await serve();
  const cwd = await createProject({});
  const terminal = await openTerminal(context, ['host', 'add', 'web', '127.0.0.1', '--port', String(port)], {
    cwd,
  });
  await terminal.waitFor(fingerprintOf(hostKeys[0]));
  await terminal.answer('Trust this key?', 'y');
  expect(await terminal.exitCode()).toBe(0);
  expect(parse(readFileSync(join(cwd, CONFIG), 'utf8')).hosts.web.host_key).toBe(hostKeys[0]);
});

it('host check tries every host, with a key from the vault too', async () => {
  const { host } = await serve();
  const hosts = {
    web: host,
    sealed: { ...host, identity_file: undefined, identity_secret: 'key' },
    stranger: { ...host, host_key: undefined },
  };
  const cwd = await createProject({ [CONFIG]: stringify({ hosts }) });
  await runCli(['secret', 'set', 'key'], { cwd, stdin: readFileSync(host.identity_file, 'utf8') });
  const all = await runCli(['host', 'check', '--json'], { cwd });
  expect([all.code, JSON.parse(all.stdout).hosts]).toEqual([
    1,
    [
      { alias: 'web', ok: true, user: host.user, shell: 'bash' },
      { alias: 'sealed', ok: true, user: host.user, shell: 'bash' },
      { alias: 'stranger', ok: false, error: expect.stringContaining('is unknown') },
    ],
  ]);
  expect(await runCli(['host', 'check', 'web'], { cwd })).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^ok +web/),
  });
  expect(await runCli(['host', 'check', 'wbe'], { cwd })).toMatchObject({ code: 2 });
});

it('a playbook copies a file, runs ssh and calls an experiment over one connection', async () => {
  const sshd = await serve();
  const cwd = await createProject({
    [CONFIG]: stringify({ hosts: { web: sshd.host } }),
    'playbooks/motd': 'as {{ it }} is\r\n',
    'playbooks/run-count.sh': '#!/bin/sh\nwc -c <"$HOME/$INPUT_NAME" | tr -d " "\n',
    'playbooks/count.yaml': playbookText(
      'count',
      {
        script: 'run-count.sh',
        inputs: [{ name: 'name' }],
        outputs: [{ name: 'bytes', value: '{{ int(result.stdout) }}' }],
      },
      { kind: 'experiment', allow_local: false },
    ),
    'playbooks/main.yaml': `
kind: service_runbook
id: main
title: Main
runtime:
  steps:
    - { id: put, type: copy, target: 'host:web', from: motd, to: ~/motd, mode: 0640 }
    - { id: count, type: experiment, target: 'host:web', experiment: count, with: { name: motd } }
    - { id: say, type: ssh, target: 'host:web', run: 'echo {{ outputs.put.changed }} {{ outputs.count.bytes }}' }
`,
  });
  const { code, stdout, stderr } = await runCli(['run', 'playbooks/main.yaml'], { cwd });
  expect({ code, stdout, stderr }).toMatchObject({ code: 0, stdout: expect.stringContaining('true 16') });
  expect([statSync(join(sshd.home, 'motd')).mode & 0o777, sshd.logs.length]).toEqual([0o640, 1]);
});
