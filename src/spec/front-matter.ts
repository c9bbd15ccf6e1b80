import { canonicalKind } from './reference.js';

export function isMarkdown(file: string): boolean {
  return /\.md$/i.test(file);
}

/**
 * Cuts clean Markdown at the end of its front matter. `yaml` starts where the file does, so places in it are right.
 * `body` is undefined if the front matter is never closed.
 */
export function splitFrontMatter(text: string): { yaml: string; body: string | undefined } | undefined {
  const opening = /^\s*?^---[ \t]*\n/my.exec(text)?.[0];
  if (opening === undefined) return undefined;
  const closing = /^(?:---|\.\.\.)[ \t]*$/m.exec(text.slice(opening.length));
  if (closing === null) return { yaml: text, body: undefined };
  const end = opening.length + closing.index;
  return { yaml: text.slice(0, end), body: text.slice(end + closing[0].length) };
}

/** Goes by the text and not the YAML, so that a playbook with a syntax error is still reported as one. */
export function hasPlaybookFrontMatter(text: string): boolean {
  const yaml = splitFrontMatter(text)?.yaml ?? '';
  const kind = /^["']?kind["']? *: *["']?([\w-]*)/im.exec(yaml)?.[1];
  if (kind !== undefined && (canonicalKind(kind) !== undefined || /^id *:/im.test(yaml))) return true;
  return /^["']?runtime["']? *: *(?:$|[{#&])/im.test(yaml);
}
