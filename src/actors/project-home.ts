import { existsSync, realpathSync } from 'node:fs';
import { hostname } from 'node:os';
import { basename } from 'node:path';
import type { Home } from '../persistence/workers/home.js';
import { messageOf, SetupError } from '../protocol/errors.js';
import { CONFIG_FILE, loadProject, type Project } from '../spec/project.js';

/** A folder stays the same project when it gains a config under the usual name, or is reached through a link. */
export function homeOf({ dir, configFile = CONFIG_FILE }: Project): Home {
  const config = basename(configFile).replace(/^playbook\.config\.yml$/, CONFIG_FILE);
  return { host: hostname(), dir: existsSync(dir) ? realpathSync(dir) : dir, config };
}

/** Reads the project of a home on this machine, as it is now. */
export async function projectAt({ dir, config }: Home): Promise<Project> {
  try {
    if (!existsSync(dir)) throw new Error('The folder is gone. Put it back, or cancel the run.');
    return await loadProject({ cwd: dir, configFile: config === CONFIG_FILE ? undefined : config });
  } catch (cause) {
    throw new SetupError(
      `The run belongs to the project in ${dir}, which cannot be read.\n${messageOf(cause)}`,
      { cause },
    );
  }
}
