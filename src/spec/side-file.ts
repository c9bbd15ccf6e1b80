import { readFileSync, realpathSync, statSync } from 'node:fs';
import { isAbsolute, relative, resolve, sep } from 'node:path';
import { LIMITS } from '../protocol/limits.js';
import type { Problem } from './diagnostics.js';
import { SIDE_FILES_TOO_LARGE } from './pins.js';

/**
 * Reads a file that a playbook in `folder` names. It must really be in the project's playbook folder, or in
 * `folder` if that is elsewhere: a playbook that may start no process here must not read this host's files either.
 * Synchronous, because the parser asks for it in mid-step, and a limit keeps it short.
 */
export function readSideFile(path: string, folder: string, playbooksDir: string): Uint8Array | Problem {
  try {
    const home = realpathSync(folder);
    const project = statSync(playbooksDir, { throwIfNoEntry: false }) && realpathSync(playbooksDir);
    const bounds = project && isWithin(project, home) ? project : home;
    const fix = 'Keep a copy of the file beside the playbook.';
    if (!isWithin(bounds, resolve(home, path))) {
      return { message: `\`${path}\` is outside the playbook folder.`, fix };
    }
    const real = realpathSync(resolve(home, path));
    if (!isWithin(bounds, real)) {
      return { message: `\`${path}\` leads through a link to outside the playbook folder.`, fix };
    }
    const stats = statSync(real);
    if (!stats.isFile()) {
      const what = stats.isDirectory() ? 'a folder' : 'a device, a pipe or a socket';
      return { message: `\`${path}\` is ${what}, not a file.`, fix: 'Name each file that is needed.' };
    }
    return stats.size > LIMITS.sideFileBytes ? SIDE_FILES_TOO_LARGE : readFileSync(real);
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    return code === 'ENOENT' || code === 'ENOTDIR'
      ? {
          message: `there is no file \`${path}\` beside the playbook.`,
          fix: "Check the path. It starts from the playbook's own folder, and letter case counts.",
        }
      : { message: `\`${path}\` cannot be read (${code}).`, fix: 'Check its path and permissions.' };
  }
}

function isWithin(folder: string, path: string): boolean {
  const route = relative(folder, path);
  return route.split(sep)[0] !== '..' && !isAbsolute(route);
}
