import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { expect, it, onTestFinished, vi } from 'vitest';
import { waitUntilGone } from '../../support/processes.js';
import { sleepers, type Place } from '../place.js';

const STUBBORN = `trap '' TERM HUP; set -m; § & § || echo went on`;

export function workerContract({ reached, kind, scratchDir }: Place) {
  /** Starts a real worker on a script, and waits for the command that sleeps at each `§`. */
  async function startWorker(written: string, quietMs: number, more = {}) {
    const { sleeper, pids } = sleepers();
    const { target, hosts = [], env } = reached();
    const step = {
      script: written.replaceAll('§', sleeper),
      quietMs,
      target,
      hosts: [...hosts],
      env: {},
      ...more,
    };
    const worker = spawn(process.execPath, [fileURLToPath(new URL('worker.fixture.js', import.meta.url))], {
      env: { ...process.env, ...env, STEP: JSON.stringify(step) },
      stdio: ['ignore', 'pipe', 'ignore'],
    });
    onTestFinished(() => void worker.kill('SIGKILL'));
    const exited = once(worker, 'exit');
    const lines = createInterface(worker.stdout)[Symbol.asyncIterator]();
    const nextLine = async () => (await lines.next()).value;
    for (const _ of written.matchAll(/§/g)) expect(await nextLine()).toBe('up');
    return { worker, exited, nextLine, pids };
  }

  it("ends a step's processes when its worker is killed", async () => {
    const { worker, pids } = await startWorker(STUBBORN, 600_000);
    const started = pids();
    expect(started).toHaveLength(2);
    worker.kill('SIGKILL');
    await waitUntilGone(...started);
    await reached().tidied?.();
  });

  it('ends them when the worker freezes, which then finds the step interrupted', async () => {
    const { worker, nextLine, pids } = await startWorker(STUBBORN, 2_000);
    worker.kill('SIGSTOP');
    await waitUntilGone(...pids());
    await reached().tidied?.();
    worker.kill('SIGCONT');
    expect(await nextLine()).toBe('interrupted');
  });

  it("removes an experiment's folder when its worker is killed", async () => {
    const TMPDIR = scratchDir();
    const { worker } = await startWorker('#!/bin/sh\n§', 600_000, { asExperiment: true, env: { TMPDIR } });
    expect(readdirSync(TMPDIR)).toHaveLength(1);
    worker.kill('SIGKILL');
    // A container's own /tmp goes with the container.
    if (kind() === 'container') return reached().tidied();
    await vi.waitFor(() => expect(readdirSync(TMPDIR)).toEqual([]), 30_000);
  });

  it('leaves a step alone for as long as the lease is renewed', async () => {
    const { nextLine } = await startWorker('sleep 3', 2_000);
    expect(await nextLine()).toBe('completed');
  });

  it('leaves the daemon of a finished step to its target, and lets the worker exit', async () => {
    const { exited, nextLine, pids } = await startWorker('{ § & } | { read -r line; echo $line; }', 600_000);
    expect(await nextLine()).toBe('completed');
    expect(await exited).toEqual([0, null]);
    expect(pids()).toHaveLength(kind() === 'container' ? 0 : 1);
  });
}
