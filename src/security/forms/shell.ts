const NAMED_ESCAPES = new Map(
  [..."\x07\b\x1b\f\n\r\t\v\\'"].map((raw, at) => [raw, `\\${"abEfnrtv\\'"[at]}`]),
);

/** The text as it reads inside each of the ways that bash quotes a word. */
export function shellForms(text: string): string[] {
  const backslashed = text.replace(/[ !"$&'()*,;<>?[\\\]^`{|}]/g, '\\$&');
  return [
    // `set -x`, and Python's shlex.
    text.replaceAll("'", `'\\''`),
    text.replaceAll("'", `'"'"'`),
    // $'…', in a UTF-8 locale and in the C locale.
    text.replace(/[\p{Cc}\p{Cn}\p{Zl}\p{Zp}\\']/gu, ansiEscape),
    text.replace(/[^ -~]|[\\']/gu, ansiEscape),
    // `printf %q`, whose treatment of a tilde depends on the version.
    backslashed,
    backslashed.replace(/(?<=[:=])~/g, '\\~'),
    // `declare -p` and `export -p`.
    text.replace(/["$\\`]/g, '\\$&'),
    // `set -x` on the quoted right side of a comparison in [[ ]].
    text.replace(/./gsu, '\\$&'),
  ];
}

function ansiEscape(character: string): string {
  const octal = (byte: number): string => `\\${byte.toString(8).padStart(3, '0')}`;
  return NAMED_ESCAPES.get(character) ?? Array.from(Buffer.from(character), octal).join('');
}
