import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { suggest } from '../../spec/near-match.js';

export interface Unusable {
  readonly message: string;
  readonly fix: string;
}

/** It has no slash and no leading dot, so it cannot leave the folder. */
const NAME = /^\w[\w.-]*$/;
const EXTENSION = /\.m?js$/;

export function problemWithName(name: string): Unusable | undefined {
  if (NAME.test(name) && !EXTENSION.test(name)) return undefined;
  return {
    message: `"${name}" cannot be the name of a pipeline.`,
    fix: 'Give the name of a file in the pipelines folder, with no path, extension or template.',
  };
}

/** The path of a pipeline's module, or why it has none. */
export function findModule(folder: string, name: string): string | Unusable {
  const problem = problemWithName(name);
  if (problem !== undefined) return problem;
  // By listing, so that letter case counts on every file system.
  const modules = existsSync(folder) ? readdirSync(folder).filter((file) => EXTENSION.test(file)) : [];
  const [file, twin] = modules.filter((each) => each.replace(EXTENSION, '') === name);
  if (twin !== undefined) {
    return {
      message: `the pipeline \`${name}\` is both ${name}.js and ${name}.mjs.`,
      fix: 'Remove one of them.',
    };
  }
  if (file !== undefined) return join(folder, file);
  const names = modules.map((each) => each.replace(EXTENSION, ''));
  const others = names.length > 0 ? `${suggest(name, names, 'pipelines')} ` : '';
  return {
    message: `there is no pipeline \`${name}\`.`,
    fix: `${others}To add it, write ${join(folder, name)}.js or .mjs.`,
  };
}
