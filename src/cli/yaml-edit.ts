import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { parseDocument, stringify, type Document } from 'yaml';
import { cleanText } from '../spec/text-file.js';

/** Under this schema every scalar is text, so `007` and a 64-bit id are written back just as they were typed. */
const AS_TYPED = { schema: 'failsafe' } as const;

/** One of the user's YAML files, to be changed without harm to the rest of it. */
export interface YamlEdit {
  readonly document: Document;
  /** The document as it is now, with the file's own line endings. */
  text(): string;
}

/** A file that is not there is an empty document. */
export async function editYaml(file: string): Promise<YamlEdit> {
  const before = existsSync(file) ? await readFile(file, 'utf8') : '';
  const document = parseDocument(cleanText(before), AS_TYPED);
  const newline = before.includes('\r\n') ? '\r\n' : '\n';
  return { document, text: () => document.toString({ lineWidth: 0 }).replaceAll('\n', newline) };
}

/** A node for such a document, which itself knows no numbers or booleans, and would not quote the text "true". */
export function nodeFor(value: object): unknown {
  return parseDocument(stringify(value, { lineWidth: 0 }), AS_TYPED).contents;
}
