import { createHash } from 'node:crypto';
import { chmodSync, existsSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { ensureDependencies } from './dependencies.js';
import { fail, ROOT, succeeds } from './run.js';

export const BIN = join(ROOT, 'dist/cli/main.js');

const TSC = join(ROOT, 'node_modules/typescript/bin/tsc');
const TSC_STATE = join(ROOT, 'dist/.tsbuildinfo');
const STAMP = join(ROOT, 'dist/.built');

/** Makes dist/ hold what src/ compiles to and nothing else. When it does already, this takes milliseconds. */
export function ensureCompiled() {
  const outputs = new Set(filesIn('src').flatMap(outputsOf));
  // tsc neither removes the output of a source that has gone nor notices an output that has.
  for (const file of filesIn('dist')) {
    if (!outputs.has(file) && file !== TSC_STATE && file !== STAMP) rmSync(file);
  }
  if (![...outputs].every((file) => existsSync(file))) rmSync(TSC_STATE, { force: true });

  if (contentOf(STAMP) !== fingerprint()) {
    if (!existsSync(TSC)) ensureDependencies();
    console.error('Building…');
    if (!succeeds(process.execPath, [TSC, '-p', 'tsconfig.json'])) fail('The build failed.');
    writeFileSync(STAMP, fingerprint());
  }
  // Only a file's owner may chmod it, and another user may run a clone that is built.
  if ((statSync(BIN).mode & 0o100) === 0) chmodSync(BIN, 0o755);
}

function outputsOf(source) {
  if (!source.endsWith('.ts') || source.endsWith('.d.ts') || /\/\.[^/]*$/.test(source)) return [];
  const stem = join(ROOT, 'dist', relative(join(ROOT, 'src'), source)).slice(0, -'.ts'.length);
  return [`${stem}.js`, `${stem}.d.ts`];
}

/** It covers tsc's own state, so that a build made by hand in between is noticed. */
function fingerprint() {
  const settings = ['tsconfig.json', 'package-lock.json'].map((name) => join(ROOT, name));
  const hash = createHash('sha256');
  for (const file of [...filesIn('src'), ...settings, TSC_STATE]) {
    hash.update(`${relative(ROOT, file)}\0${contentOf(file)}\0`);
  }
  return hash.digest('hex');
}

function filesIn(folder) {
  if (!existsSync(join(ROOT, folder))) return [];
  return readdirSync(join(ROOT, folder), { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name))
    .sort();
}

function contentOf(file) {
  return existsSync(file) ? readFileSync(file, 'utf8') : '';
}
