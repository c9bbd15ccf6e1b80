import { statSync } from 'node:fs';

/** File times tick coarsely, so a file this fresh could change again and keep its stamp. */
const SETTLED_AFTER_MS = 50;

/** Changes whenever the file does. Undefined when that cannot be relied on. */
export type Stamp = string | undefined;

/** Synchronous, because one `stat` takes less time than a turn through the thread pool. */
export function stampOf(path: string): Stamp {
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (stats === undefined) return 'absent';
    const { ino, size, mtimeMs, ctimeMs } = stats;
    return Math.abs(Date.now() - ctimeMs) < SETTLED_AFTER_MS
      ? undefined
      : `${ino} ${size} ${mtimeMs} ${ctimeMs}`;
  } catch {
    return undefined;
  }
}

export function isUnchanged(path: string, stamp: Stamp): boolean {
  return stamp !== undefined && stamp === stampOf(path);
}
