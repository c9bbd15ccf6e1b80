import { realpath, stat } from 'node:fs/promises';
import { relative } from 'node:path';
import { formatDiagnostic } from '../spec/diagnostics.js';
import { NamedFiles } from '../spec/named-files.js';
import { findPlaybookFiles } from '../spec/playbook-file.js';
import type { Playbook } from '../spec/playbook.js';
import { UsageError } from './exit-codes.js';
import type { Workspace } from './workspace.js';

/** A command that is given no path works on the project's playbooks. */
export function orPlaybooksDir(paths: readonly string[], { project }: Workspace): readonly string[] {
  return paths.length > 0 ? paths : [relative('.', project.playbooksDir) || '.'];
}

/** Each file once, however many of the paths lead to it. One that cannot be read stays in, to be reported. */
export async function filesIn(given: readonly string[], workspace: Workspace): Promise<string[]> {
  const paths = orPlaybooksDir(given, workspace);
  const files = new Map<string, string>();
  for (const path of paths) {
    const isFolder = (await stat(path).catch(() => undefined))?.isDirectory();
    for (const file of isFolder ? await findPlaybookFiles(path) : [path]) {
      files.set(await realpath(file).catch(() => file), file);
    }
  }
  if (files.size === 0) throw new UsageError(`There are no playbooks in ${paths.join(', ')}.`);
  return [...files.values()];
}

/** Those that can be run, by file. If any is not valid, the command is refused with all the errors. */
export async function readPlaybooks(
  files: readonly string[],
  { project, stepTypes }: Workspace,
): Promise<Map<string, Playbook>> {
  const playbooks = new Map<string, Playbook>();
  const errors: string[] = [];
  for (const [file, { playbook, diagnostics }] of await new NamedFiles(project, stepTypes).readAll(files)) {
    if (playbook?.runtime) playbooks.set(file, playbook);
    if (!playbook) errors.push(...diagnostics.map(formatDiagnostic));
  }
  if (errors.length > 0) throw new UsageError(errors.join('\n'));
  return playbooks;
}
