import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, readFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));

/** Copies the installed packages that a user would get, and none of those for development, so no registry is asked. */
export async function copyProductionPackages(to: string, only = /./) {
  const { packages } = JSON.parse(await readFile(join(ROOT, 'package-lock.json'), 'utf8'));
  const paths = Object.keys(packages).filter(
    (path) =>
      path.lastIndexOf('node_modules/') === 0 &&
      !packages[path].dev &&
      only.test(path) &&
      existsSync(join(ROOT, path)),
  );
  for (const parent of new Set(paths.map(dirname))) {
    await mkdir(join(to, parent), { recursive: true });
    const children = paths.filter((path) => dirname(path) === parent);
    await promisify(execFile)('cp', ['-R', ...children, join(to, parent)], { cwd: ROOT });
  }
}
