import type { YAMLError } from 'yaml';
import type { Faults, Problem } from '../diagnostics.js';

export const UNQUOTED_TEMPLATE = {
  message: 'YAML reads a value that starts with `{{` as a map.',
  fix: 'Put the whole value in quotes: "{{ … }}".',
};

export const LEADING_BANG = {
  message: 'YAML reads a value that starts with `!` as a tag, and drops it.',
  fix: 'Put the whole value in quotes.',
};

const QUOTE_IT = 'Put the whole value in quotes, or write it on its own lines under `|`.';

/** Reports what the YAML parser refused, in terms of what the author probably meant. */
export function reportSyntaxErrors(errors: readonly YAMLError[], text: string, faults: Faults): void {
  let previous: { line: number } | undefined;
  for (const error of errors.toSorted((a, b) => a.pos[0] - b.pos[0])) {
    const [at] = error.pos;
    const place = faults.placeOf(at);
    // One slip confuses the parser for the lines that follow it.
    const isEcho = previous !== undefined && place.line <= previous.line + 1;
    previous = place;
    if (isEcho) continue;
    const end = text.indexOf('\n', at);
    const { message, fix } = explain(error, text.slice(at - place.column + 1, end < 0 ? undefined : end));
    faults.error(at, message, fix);
  }
}

function explain(error: YAMLError, line: string): Problem {
  if (error.code === 'TAB_AS_INDENT' || /^ *\t/.test(line)) {
    return { message: 'this line is indented with a tab.', fix: 'YAML is indented with spaces only.' };
  }
  if (/^ *\u00A0/.test(line)) {
    return { message: 'this line is indented with no-break spaces.', fix: 'Type ordinary spaces instead.' };
  }
  if (/^[ -]*(?:[\w-]+: +)?\{\{/.test(line)) return UNQUOTED_TEMPLATE;
  if (/^[ -]*[\w-]+: +!/.test(line)) return LEADING_BANG;
  if (/on_error: +default_to:/.test(line)) {
    return {
      message: '`default_to` needs a map of its own.',
      fix: 'Write `on_error: { default_to: VALUE }`.',
    };
  }
  if (error.code === 'BLOCK_AS_IMPLICIT_KEY' && /: .*:( |$)/.test(line)) {
    return { message: 'YAML reads the `: ` in this value as the start of a map.', fix: QUOTE_IT };
  }
  if (error.code === 'RESOURCE_EXHAUSTION') {
    return { message: 'the file is nested too deeply.', fix: 'Use fewer levels of lists and maps.' };
  }
  const message = `this is not valid YAML: ${error.message.replace(/^./, (first) => first.toLowerCase())}.`;
  return { message, fix: 'Check the indentation, quotes and brackets on this line and the one before it.' };
}
