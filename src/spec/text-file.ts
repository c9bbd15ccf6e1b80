import { readFile, stat } from 'node:fs/promises';
import type { Diagnostic } from '../protocol/api.js';
import { messageOf } from '../protocol/errors.js';
import { LIMITS } from '../protocol/limits.js';
import { fileError } from './diagnostics.js';

/** The text of a playbook or a config file, or why there is none. `file` is how a fault names it. */
export async function readTextFile(path: string, file = path): Promise<string | Diagnostic> {
  try {
    const stats = await stat(path);
    if (stats.isDirectory()) return fileError(file, 'this is a folder, not a file.', 'Name a file in it.');
    if (stats.size > LIMITS.playbookBytes) return tooLarge(file);
    return new TextDecoder('utf-8', { fatal: true }).decode(await readFile(path));
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === 'ENOENT') return fileError(file, 'there is no such file.', 'Check the path.');
    if (code === 'ERR_ENCODING_INVALID_ENCODED_DATA') {
      return fileError(file, 'the file is not UTF-8 text.', 'Save it again with the encoding UTF-8.');
    }
    return fileError(
      file,
      `the file cannot be read: ${messageOf(error).replace(path, () => file)}`,
      'Check its path and permissions.',
    );
  }
}

export function tooLarge(file: string): Diagnostic {
  const message = `the file is larger than the limit of ${LIMITS.playbookBytes / 2 ** 20} MiB.`;
  return fileError(file, message, 'Split it, or move long scripts and data into files of their own.');
}

/** The same text whichever editor saved it: no BOM, and `\n` between lines. */
export function cleanText(text: string): string {
  return text.replace(/^\uFEFF/, '').replace(/\r\n?/g, '\n');
}
