import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fail, ROOT, succeeds } from './run.js';

/** Installs what the folder's package-lock.json lists, unless that is what is installed. */
export function ensureDependencies(folder = '.') {
  const dir = join(ROOT, folder);
  const installed = packagesIn(join(dir, 'node_modules/.package-lock.json'));
  const isCurrent = Object.entries(packagesIn(join(dir, 'package-lock.json'))).every(
    ([path, { version, optional }]) => path === '' || optional || installed[path]?.version === version,
  );
  if (isCurrent) return;

  console.error('Installing dependencies…');
  // The npm that runs this script hands its own flags down, as in `npm pack --dry-run` or `npm install --global`.
  const here = ['--prefix', dir, '--global=false', '--dry-run=false', '--json=false', '--include=dev'];
  // No dependency needs an install script, and this package's own would come back here.
  if (!succeeds('npm', ['ci', ...here, '--ignore-scripts', '--no-audit', '--no-fund'])) {
    fail('`npm ci` failed. Put right what it reports above, and try again.');
  }
}

function packagesIn(lockFile) {
  return existsSync(lockFile) ? JSON.parse(readFileSync(lockFile, 'utf8')).packages : {};
}
