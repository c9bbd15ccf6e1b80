import type { ParseOptions, ParseResult } from './examine-playbook.js';
import { Linker } from './linker.js';
import type { Book } from './linker.js';
import type { PlaybookSource } from './playbook.js';

/**
 * Checks a playbook, and reports all that is wrong with it in one pass. A `file` that ends in `.md` is Markdown.
 * Its side files and the playbooks that it calls are those in `source`: nothing is read from disk.
 *
 * @example
 * const { playbook, diagnostics } = parsePlaybook({ file: 'deploy.yaml', text }, { stepTypes });
 */
export function parsePlaybook(source: PlaybookSource, options: ParseOptions): ParseResult {
  const shelf = new Map(Object.entries(source.playbooks ?? {}).map(([ref, each]) => [ref, [bookOf(each)]]));
  const { playbook, diagnostics } = new Linker(() => shelf, options).examine(bookOf(source));
  return { playbook, diagnostics };
}

function bookOf({ file, text, files = {} }: PlaybookSource): Book {
  return {
    file,
    text,
    sideFile: (path) =>
      Object.hasOwn(files, path)
        ? Buffer.from(files[path] ?? '', 'base64')
        : { message: `there is no file \`${path}\` beside the playbook.`, fix: 'Check the path.' },
  };
}
