import { readFile, realpath } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { pathToFileURL } from 'node:url';
import type { Pipeline } from '../../protocol/define-pipeline.js';
import { messageOf, StepError } from '../../protocol/errors.js';
import { isJsonObject } from '../../protocol/json.js';

/** An object lists keys such as "2" first, whatever the order in which they were written. */
const STAGE_NAME = /^[A-Za-z_][\w-]*$/;

/** By real path. Node never unloads a module, so one is imported again only when its text has changed. */
const imported = new Map<
  string,
  { readonly text: string; readonly module: Promise<{ default?: unknown }> }
>();
let imports = 0;

export async function loadPipeline(file: string): Promise<Pipeline> {
  const module = await importLatest(file).catch((error: unknown) => {
    throw new StepError(
      'internal',
      `${file} could not be loaded: ${messageOf(error)}\n${fixFor(error, file)}`,
    );
  });
  const stages = isJsonObject(module.default) ? module.default.stages : undefined;
  const entries = isJsonObject(stages) ? Object.entries<unknown>(stages) : [];
  if (entries.length === 0) {
    const message = `${file} has no stages. End it with \`export default { stages: { first() {…}, second() {…} } }\`.`;
    throw new StepError('internal', message);
  }
  for (const [name, stage] of entries) {
    if (STAGE_NAME.test(name) && typeof stage === 'function') continue;
    const message = `"${name}" in ${file} cannot be a stage. Make it a function, with a name of letters, digits, \`_\` and \`-\` that starts with a letter.`;
    throw new StepError('internal', message);
  }
  return module.default as Pipeline;
}

async function importLatest(file: string): Promise<{ default?: unknown }> {
  const path = await realpath(file);
  const text = await readFile(path, 'utf8');
  const known = imported.get(path);
  if (known?.text === text) return known.module;
  // An ES module is cached by its URL, and a CommonJS one by its path.
  delete createRequire(import.meta.url).cache[path];
  const module = import(`${pathToFileURL(path).href}?load=${++imports}`);
  imported.set(path, { text, module });
  // What failed may work the next time, once a package that it needs is installed.
  module.catch(() => imported.delete(path));
  return module;
}

function fixFor(error: unknown, file: string): string {
  if (error instanceof SyntaxError) {
    return `\`node --check ${file}\` shows where. If Node takes it for CommonJS, name it .mjs.`;
  }
  return messageOf(error).includes("'playbook-runtime'")
    ? 'Install playbook-runtime in the project, or export the object as it is, without definePipeline.'
    : 'Fix the module, or install what it imports.';
}
