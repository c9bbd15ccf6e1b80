import {
  chmodSync,
  copyFileSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { copy } from '../../src/executors/files/copy.js';
import { LAUNCHER } from '../../src/targets/launcher-script.js';
import { localTransport } from '../../src/targets/local.js';
import { runCommand } from '../../src/targets/run-command.js';
import { createContext, failureOf, runShell, scratchDir } from '../executors/harness.js';
import { findProgram } from '../support/needs.js';
import { idleLaunchersOf, processesInSession, waitUntilGone } from '../support/processes.js';
import { targetContract } from './contract/contract.js';
import { keptLauncherContract } from './contract/kept-launcher.js';
import { launcherContract } from './contract/processes.js';
import { placeOf, sleepers } from './place.js';

const place = placeOf({ needs: [], setUp: async () => ({ target: { kind: 'local' }, dir: tmpdir() }) });

targetContract(place);
keptLauncherContract(place);

describe('under sh', () => launcherContract(place, () => localTransport(tmpdir(), ['sh'])));

describe('with no /proc', () => {
  const launcher = LAUNCHER.replaceAll('/proc/', '/absent/');
  const transport = (launch) => localTransport(tmpdir())({ ...launch, launcher });
  launcherContract(place, () => transport);

  it.each([
    ['exec > >(sleep ¤; cat); echo done', true],
    ['nohup sleep ¤ & echo done', false],
  ])('takes the output of `%s` for truncated: %s', async (written, truncated) => {
    const script = written.replace('¤', sleepers().seconds);
    expect((await runCommand(transport, { script }, createContext().context)).stdout).toMatchObject({
      truncated,
    });
  });
});

describe.runIf(process.platform === 'linux')('a filter that cannot be looked into, as under sudo', () => {
  it.each([
    ['sleep 0.5; cat', { text: 'done', truncated: false }],
    ['sleep ¤', { text: '', truncated: true }],
  ])('is waited for, or its output is marked: %s', async (filter, stdout) => {
    // Linux hides the descriptors of a program that may be run but not read, except from root.
    const dir = mkdtempSync('/tmp/playbook-filter-');
    onTestFinished(() => rmSync(dir, { recursive: true }));
    chmodSync(dir, 0o755);
    for (const name of ['sh', 'sleep', 'cat']) {
      copyFileSync(findProgram(name), join(dir, name));
      chmodSync(join(dir, name), 0o111);
    }
    const user = process.getuid() === 0 ? ['setpriv', '--reuid=65534'] : [];
    const script = `PATH=${dir}; exec > >(exec sh -c '${filter.replace('¤', sleepers().seconds)}'); echo done`;
    const transport = localTransport(dir, [...user, 'bash', '--norc']);
    expect((await runCommand(transport, { script }, createContext().context)).stdout).toMatchObject(stdout);
  });
});

describe('local scripts', () => {
  it('say so if there is no bash', async () => {
    vi.stubEnv('PATH', scratchDir());
    expect((await failureOf(runShell('true'))).message).toMatch(/Could not start bash.*on PATH/);
  });

  it('do not read ~/.bashrc', async () => {
    const home = scratchDir();
    writeFileSync(join(home, '.bashrc'), 'touch ~/read');
    vi.stubEnv('HOME', home);
    expect((await runShell('echo $# "$PWD"', { cwd: '~' })).stdout).toBe(`0 ${home}`);
    expect(existsSync(join(home, 'read'))).toBe(false);
  });

  it('start from the working folder', async () => {
    const workDir = scratchDir();
    mkdirSync(join(workDir, '-'));
    const { context } = createContext({ workDir });
    expect((await runShell('pwd', { context })).stdout).toBe(workDir);
    expect((await runShell('pwd', { context, cwd: '-' })).stdout).toBe(join(workDir, '-'));
  });

  it('start from a new folder that has taken the place of the old', async () => {
    const workDir = join(scratchDir(), 'current');
    mkdirSync(workDir);
    const { context } = createContext({ workDir });
    await runShell('touch old', { context });
    renameSync(workDir, `${workDir}.before`);
    mkdirSync(workDir);
    expect((await runShell('touch new; ls', { context })).stdout).toBe('new');
  });

  it.runIf(process.platform === 'linux').each([
    [{ LANG: 'C.UTF-8' }, '1 LANG=C.UTF-8'],
    [{ LANG: 'C', LC_ALL: 'C.UTF-8' }, '1 LANG=C LC_ALL=C.UTF-8'],
    [{}, '2'],
  ])("have the run's locale, and none of the launcher's own: %j", async (locale, said) => {
    const transport = localTransport(tmpdir(), undefined, { PATH: process.env.PATH, ...locale });
    const script = `v=é; echo \${#v} $(env | grep -E '^(LANG|LC_ALL|SHELL)=' | sort)`;
    const kept = (request) => transport({ ...request, keep: true });
    expect((await runCommand(kept, { script }, createContext().context)).stdout.text).toBe(said);
  });

  it('that sudo refuses have not run, rather than an unknown outcome', async () => {
    const refusing = localTransport(tmpdir(), ['sh', '-c', 'echo a password is required >&2; exit 1']);
    expect(await runCommand(refusing, { script: 'true' }, createContext().context)).toMatchObject({
      ending: 'not_started',
      stderr: { text: 'a password is required' },
    });
  });

  it('wait for a renewal if the lease lapsed while their target was being reached', async () => {
    const { context, printed, cancel } = createContext({
      lease: { quietMs: 60_000, onRenewed: () => () => {}, isStale: () => true },
    });
    const opened = vi.fn(localTransport(tmpdir()));
    const running = runCommand(opened, { script: 'echo ran' }, context);
    await vi.waitFor(() => expect(opened).toHaveReturned(), 30_000);
    cancel();
    expect((await running).ending).toBe('stopped');
    expect([opened.mock.results[0].value.stdin.bytesWritten, printed.stdout]).toEqual([0, '']);
  });
});

describe.runIf(process.platform === 'linux')('a local launcher', () => {
  const SESSION = 'read -r _ _ _ _ _ id _ </proc/$PPID/stat; echo $id';

  it("is not kept if its environment holds more of a run's than the minimal variables", async () => {
    const environment = { kind: 'caller', variables: { PATH: process.env.PATH, 'api-key': 'private' } };
    const { stdout } = await runShell(SESSION, { context: createContext({ environment }).context });
    expect(idleLaunchersOf(process.pid).flat()).not.toContain(Number(stdout));
    await waitUntilGone(...processesInSession(Number(stdout)));
  });

  it('is seen to be idle after its step', async () => {
    const { context } = createContext({ workDir: scratchDir() });
    await vi.waitFor(async () => {
      const { stdout } = await runShell(SESSION, { context });
      expect(idleLaunchersOf(process.pid).flat()).toContain(Number(stdout));
    }, 30_000);
  });

  it('is told from an idle one while it runs a step, and takes the step with it if it is killed', async () => {
    const { context, lines } = createContext();
    const { sleeper, pids } = sleepers();
    const running = runShell(`${SESSION}; ${sleeper} & exec ${sleeper}`, { context });
    const launcher = processesInSession(Number((await lines(3))[0]));
    expect(idleLaunchersOf(process.pid).flat()).not.toContain(launcher[0]);
    for (const pid of launcher) process.kill(pid, 'SIGKILL');
    expect((await failureOf(running)).code).toBe('interrupted');
    await waitUntilGone(...pids());
  });
});

it('a copy is drafted where nobody else can read it', async () => {
  const dir = scratchDir();
  // It stands in for the last command of a copy, and shows the draft's folder.
  writeFileSync(join(dir, 'mv'), '#!/bin/sh\nls -ld "${2%/*}" >&2\n', { mode: 0o755 });
  vi.stubEnv('PATH', `${dir}:${process.env.PATH}`);
  const { context, printed } = createContext();
  await copy.execute({ ...context, config: { content: 'private', to: join(dir, 'file') } });
  expect(printed.stderr).toMatch(/^drwx------/);
});
