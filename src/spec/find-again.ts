import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { ApiError } from '../protocol/errors.js';
import type { StepTypes } from '../protocol/step-type.js';
import type { Catalogue } from './catalogue.js';
import { formatDiagnostic } from './diagnostics.js';
import { NamedFiles } from './named-files.js';
import type { Playbook } from './playbook.js';
import type { Project } from './project.js';

/** A playbook that a command line once named, as it is now: from the same file, or else from the catalogue. */
export async function findAgain(
  { ref, source }: Playbook,
  { project, stepTypes, catalogue }: { project: Project; stepTypes: StepTypes; catalogue: Catalogue },
): Promise<Playbook> {
  const file = [source.file, resolve(project.dir, source.file)].find((path) => existsSync(path));
  const read = file === undefined ? undefined : await new NamedFiles(project, stepTypes).read(file);
  if (read && !read.playbook)
    throw new ApiError('invalid_playbook', read.diagnostics.map(formatDiagnostic).join('\n'));
  return read?.playbook?.ref === ref ? read.playbook : catalogue.find(ref);
}
