import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';

/** A zombie counts as gone: in a container there may be nothing that reaps it. */
export function isAlive(pid: number): boolean {
  const state = stateOf(pid);
  return state !== '' && !/^[ZX]/.test(state);
}

/** Nothing signals the end of a process that is not our child, so this polls. The deadline only bounds a hang. */
export async function waitUntilGone(...pids: number[]): Promise<void> {
  const deadline = Date.now() + 30_000;
  while (pids.some(isAlive)) {
    if (Date.now() > deadline) throw new Error(`Still running: ${pids.filter(isAlive).join(', ')}`);
    await setTimeout(10);
  }
}

function stateOf(pid: number): string {
  if (!Number.isInteger(pid) || pid <= 0) throw new Error(`${pid} is not a process id.`);
  if (process.platform !== 'linux') {
    return spawnSync('ps', ['-o', 'stat=', '-p', String(pid)], { encoding: 'utf8' }).stdout.trim();
  }
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
    return stat.slice(stat.lastIndexOf(')') + 2);
  } catch {
    return '';
  }
}
