import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));

export function fail(message) {
  console.error(message);
  process.exit(1);
}

/** Runs one part of the set-up. It prints to stderr only, since stdout may be `npm pack --json` or a run's events. */
export function succeeds(program, args) {
  const { status, error } = spawnSync(program, args, { cwd: ROOT, stdio: ['ignore', 2, 2] });
  if (error) console.error(error.message);
  return status === 0;
}

/** Runs a Node program in this one's place, and exits as it does. */
export async function handOver(script, args) {
  const child = spawn(process.execPath, [script, ...args], { cwd: ROOT, stdio: 'inherit' });
  // The terminal sends Ctrl-C to the child itself, and a second one would mean more than the first.
  process.on('SIGINT', () => {});
  process.on('SIGTERM', () => child.kill('SIGTERM'));
  const [code, signal] = await once(child, 'exit');
  process.exit(code ?? 128 + constants.signals[signal]);
}
