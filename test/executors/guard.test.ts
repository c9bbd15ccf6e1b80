import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { expect, it, onTestFinished } from 'vitest';
import { isAlive, waitUntilGone } from '../support/processes.js';

const STUBBORN = `trap '' TERM HUP; set -m; sleep 300 & echo $! $$ $PPID; sleep 300 || echo went on`;

/** Starts a real worker on a script whose first line of output is process ids. */
async function startWorker(script: string, quietMs: number) {
  const fixture = fileURLToPath(new URL('worker.fixture.js', import.meta.url));
  const worker = spawn(process.execPath, [fixture, script, String(quietMs)], {
    stdio: ['ignore', 'pipe', 'ignore'],
  });
  const exited = once(worker, 'exit');
  const lines = createInterface(worker.stdout)[Symbol.asyncIterator]();
  const nextLine = async () => (await lines.next()).value;
  const pids = (await nextLine()).split(' ').map(Number);
  onTestFinished(() => {
    worker.kill('SIGKILL');
    for (const pid of pids.filter(isAlive)) process.kill(pid, 'SIGKILL');
  });
  return { worker, exited, nextLine, pids };
}

it("ends a step's processes when its worker is killed", async () => {
  const { worker, pids } = await startWorker(STUBBORN, 600_000);
  expect(pids.filter(isAlive)).toHaveLength(3);
  worker.kill('SIGKILL');
  await waitUntilGone(...pids);
});

it('ends them when the worker freezes, which then finds the step interrupted', async () => {
  const { worker, nextLine, pids } = await startWorker(STUBBORN, 1_000);
  worker.kill('SIGSTOP');
  await waitUntilGone(...pids);
  worker.kill('SIGCONT');
  expect(await nextLine()).toBe('interrupted');
});

it('leaves a step alone for as long as the lease is renewed', async () => {
  const { nextLine } = await startWorker('echo $$; sleep 3', 2_000);
  expect(await nextLine()).toBe('completed');
});

it('leaves the daemon of a finished step alone, and lets the worker exit', async () => {
  const { exited, nextLine, pids } = await startWorker('sleep 300 & echo $! $PPID', 600_000);
  expect(await nextLine()).toBe('completed');
  expect(await exited).toEqual([0, null]);
  await waitUntilGone(pids[1]);
  expect(isAlive(pids[0])).toBe(true);
});
