import { readFileSync, readlinkSync } from 'node:fs';
import { hostname } from 'node:os';
import type { WorkerProcess } from '../../persistence/workers/workers.js';

export function thisProcess(): WorkerProcess {
  return { host: hostname(), processSpace: processSpace(), pid: process.pid };
}

/** True only when the other worker's process is certainly gone, which spares a restart the wait for its lease. */
export function isKnownDead(other: WorkerProcess, self: WorkerProcess): boolean {
  if (other.processSpace !== self.processSpace) return false;
  try {
    process.kill(other.pid, 0);
    return false;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'ESRCH';
  }
}

/** Containers can share a host name and still not see each other's pids, so on Linux the namespace counts too. */
function processSpace(): string {
  if (process.platform !== 'linux') return hostname();
  try {
    return `${readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim()} ${readlinkSync('/proc/self/ns/pid')}`;
  } catch {
    // With /proc hidden nothing can be known of others, and their leases decide.
    return crypto.randomUUID();
  }
}
