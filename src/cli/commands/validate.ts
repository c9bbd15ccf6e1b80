import { realpath, stat } from 'node:fs/promises';
import { relative } from 'node:path';
import type { Diagnostic } from '../../protocol/api.js';
import { formatDiagnostic } from '../../spec/diagnostics.js';
import { duplicateClaim } from '../../spec/examine-playbook.js';
import { NamedFiles } from '../../spec/named-files.js';
import { findPlaybookFiles } from '../../spec/playbook-file.js';
import { plainText } from '../display/safe-text.js';
import { screen } from '../display/screen.js';
import { counted, inColourOf } from '../display/wording.js';
import { EXIT, UsageError } from '../exit-codes.js';
import type { GlobalOptions } from '../program.js';
import { openWorkspace } from '../workspace.js';

export default async function validate(
  paths: readonly string[],
  options: GlobalOptions & { readonly json?: boolean },
): Promise<number> {
  const { project, stepTypes } = await openWorkspace(options);
  const files = await filesIn(paths.length > 0 ? paths : [relative('.', project.playbooksDir) || '.']);
  const diagnostics: Diagnostic[] = [];
  const fileOfRef = new Map<string, string>();
  const named = new NamedFiles(project, stepTypes);
  for (const file of files) {
    const { claim, diagnostics: found } = await named.read(file);
    const other = claim && fileOfRef.get(claim.ref);
    if (claim && other) diagnostics.push(duplicateClaim(claim, file, other));
    else if (claim) fileOfRef.set(claim.ref, file);
    diagnostics.push(...found);
  }

  const errors = diagnostics.filter(({ severity }) => severity === 'error').length;
  if (options.json) {
    screen.printJson({ valid: errors === 0, files, diagnostics });
  } else {
    for (const diagnostic of diagnostics) screen.print(plainText(formatDiagnostic(diagnostic)));
    const warnings = diagnostics.length - errors;
    const verdict =
      errors > 0 ? inColourOf('failed', counted(errors, 'error')) : inColourOf('completed', 'valid');
    screen.print(
      `${counted(files.length, 'file')}: ${verdict}${warnings > 0 ? `, ${counted(warnings, 'warning')}` : ''}`,
    );
  }
  return errors > 0 ? EXIT.refused : EXIT.completed;
}

/** Each file once, however many of the paths lead to it. One that cannot be read stays in, to be reported. */
async function filesIn(paths: readonly string[]): Promise<string[]> {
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
