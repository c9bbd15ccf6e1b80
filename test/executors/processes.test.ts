import { spawnSync } from 'node:child_process';
import { readFile, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { localTransport } from '../../src/executors/targets/local.js';
import { runCommand } from '../../src/executors/targets/run-command.js';
import { SUPERVISOR } from '../../src/executors/targets/supervisor-script.js';
import { isAlive, waitUntilGone } from '../support/processes.js';
import { createContext, failureOf, runShell, scratchDir } from './harness.js';

/** Longer than any test may take, so that a test which passes has not waited for the KILL. */
const NEVER = 600_000;
const SLEEPER = `sh -c 'echo $$; exec sleep 300'`;
/** Runs a command in a process group of its own, as `timeout` does, which macOS lacks. */
const OWN_GROUP = `perl -e 'setpgrp; exec @ARGV'`;

const bash = localTransport(tmpdir());
const transports = {
  bash,
  sh: localTransport(tmpdir(), ['sh']),
  'bash with no /proc': (launch) =>
    bash({ ...launch, supervisor: SUPERVISOR.replaceAll('/proc/', '/absent/') }),
};

describe.each(Object.entries(transports))('under %s', (_, transport) => {
  it('a script gets its variables, env, stdin and exit code', async () => {
    const long = "it's é\n".repeat(2_000);
    for (const text of [` it's\\\n\n$x `, long]) {
      const command = {
        script: 'printf %s "$v"; printenv E; cat /dev/stdin >/dev/stderr; (exit 3); echo not reached',
        variables: new Map([['v', text]]),
        env: { E: text },
        stdin: `${text}.`,
      };
      expect(await runCommand(transport, command, createContext().context)).toMatchObject({
        ending: 'exited',
        exitCode: 3,
        stdout: { text: text + text },
        stderr: { text: `${text}.` },
      });
    }
  });

  it.each([
    ['a background job', `${SLEEPER} & ${SLEEPER}`, NEVER],
    ['an orphan', `(${SLEEPER} &); ${SLEEPER}`, NEVER],
    ['another process group', `${OWN_GROUP} ${SLEEPER} & ${SLEEPER}`, NEVER],
    ['a stopped process', `${SLEEPER} & sh -c 'echo $$; kill -STOP $$'`, NEVER],
    ['processes that ignore TERM', `trap '' TERM; ${SLEEPER} & ${SLEEPER}`, 50],
    ['a child that outlasts its parent', `(trap '' TERM; ${OWN_GROUP} ${SLEEPER}) & ${SLEEPER}`, 300],
  ])('a cancel settles only once it has ended %s', async (_, script, killAfterMs) => {
    const { context, pids, cancel } = createContext();
    const running = runCommand(transport, { script }, context, killAfterMs);
    const started = await pids(2);
    cancel();
    expect((await running).ending).toBe('stopped');
    expect(started.filter(isAlive)).toEqual([]);
  });

  it('a quiet lifeline ends the step', async () => {
    const { context, pids } = createContext({ lease: { quietMs: 1_000, onRenewed: () => () => {} } });
    const running = runCommand(
      transport,
      { script: `trap '' TERM; ${OWN_GROUP} ${SLEEPER} & ${SLEEPER}` },
      context,
    );
    const started = await pids(2);
    expect((await running).ending).toBe('lost');
    expect(started.filter(isAlive)).toEqual([]);
  });
});

describe('a cancel', () => {
  it.runIf(process.platform === 'linux')('finds an orphaned `timeout` by its session', async () => {
    const { context, pids, cancel } = createContext();
    const running = runCommand(bash, { script: `(timeout 300 ${SLEEPER} &); ${SLEEPER}` }, context, NEVER);
    const started = await pids(2);
    cancel();
    await running;
    expect(started.filter(isAlive)).toEqual([]);
  });

  it('lets the script clean up, and keeps what it printed', async () => {
    const { context, pids, cancel } = createContext();
    const running = runShell(`trap 'sleep 0.1; echo cleaned; exit 0' TERM; ${SLEEPER} & wait`, { context });
    const [pid] = await pids(1);
    cancel();
    expect(await failureOf(running)).toMatchObject({
      code: 'cancelled',
      result: { stdout: `${pid}\ncleaned` },
    });
  });

  it('works however early it comes', async () => {
    const { context, cancel } = createContext();
    const running = runCommand(bash, { script: 'sleep 300 & sleep 300' }, context, NEVER);
    cancel();
    expect((await running).ending).toBe('stopped');
    expect((await failureOf(runShell('echo ran', { context }))).result.stdout).toBe('');
  });

  it('ends the processes while the writer is stuck', async () => {
    const stuck = deferred();
    const { context, pids, cancel } = createContext();
    const write = (stream, chunk) => context.write(stream, chunk).then(() => stuck.promise);
    const running = runShell('echo $$; exec yes', { context: { ...context, write } });
    const started = await pids(1);
    cancel();
    await waitUntilGone(...started);
    stuck.resolve();
    expect((await failureOf(running)).code).toBe('cancelled');
  });

  it('is what a failed write leads to', async () => {
    const { context, pids } = createContext();
    const write = (stream, chunk) =>
      context.write(stream, chunk).then(() => Promise.reject(new Error('No log.')));
    await expect(runShell(SLEEPER, { context: { ...context, write } })).rejects.toThrow('No log.');
    expect((await pids(1)).filter(isAlive)).toEqual([]);
  });
});

describe('sudo', () => {
  const allowed = spawnSync('sudo', ['-n', 'true']).status === 0;

  it.runIf(allowed)('runs the script as root, with its env, and can be cancelled', async () => {
    const { context, pids, cancel } = createContext();
    const running = runShell(`{ id -u; printenv A; } >&2; ${SLEEPER}`, {
      context,
      sudo: true,
      env: { A: 'kept' },
    });
    const started = await pids(1);
    cancel();
    expect(await failureOf(running)).toMatchObject({ code: 'cancelled', result: { stderr: '0\nkept' } });
    expect(started.filter(isAlive)).toEqual([]);
  });

  it('that refuses means that nothing ran, not that the outcome is unknown', async () => {
    const refusing = localTransport(tmpdir(), ['sh', '-c', 'echo a password is required >&2; exit 1']);
    expect(await runCommand(refusing, { script: 'true' }, createContext().context)).toMatchObject({
      ending: 'not_started',
      stderr: { text: 'a password is required' },
    });
  });
});

describe('a script that leaves something running', () => {
  it('completes, and the daemon can go on writing', async () => {
    const workDir = scratchDir();
    spawnSync('mkfifo', ['go', 'wrote'], { cwd: workDir });
    const { context, pids } = createContext({ workDir });
    const daemon = 'read -r _ <go; seq 100000; seq 100000 >&2; echo yes >wrote';
    const result = await runShell(`{ ${daemon}; } & echo $!; echo done`, { context });
    const [pid] = await pids(1);
    expect(result.stdout).toBe(`${pid}\ndone`);
    await writeFile(join(workDir, 'go'), '\n');
    expect(await readFile(join(workDir, 'wrote'), 'utf8')).toBe('yes\n');
  });

  it('loses none of its own output to a slow writer', async () => {
    const { context, pids, printed } = createContext();
    const write = async (stream, chunk) => {
      for (let turn = 0; turn < 500; turn++) await setImmediate();
      await context.write(stream, chunk);
    };
    await runShell('sleep 300 & echo $!; seq 99999; seq 99999 >&2', { context: { ...context, write } });
    const [pid] = await pids(1);
    const numbers = Array.from({ length: 99_999 }, (_, at) => `${at + 1}\n`).join('');
    expect([printed.stdout === `${pid}\n${numbers}`, printed.stderr === numbers]).toEqual([true, true]);
    expect(isAlive(pid)).toBe(true);
  });

  it('completes while a daemon floods its output', async () => {
    const { context, pids } = createContext();
    const result = await runShell('yes >&2 & echo $!', { context });
    expect(result.stdout).toBe(String(await pids(1)));
  });
});

function deferred() {
  let resolve;
  const promise = new Promise((settle) => (resolve = settle));
  return { promise, resolve };
}
