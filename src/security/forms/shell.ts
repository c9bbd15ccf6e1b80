const NAMED_ESCAPES = { bytes: "\x07\b\x1b\f\n\r\t\v\\'", letters: "abEfnrtv\\'" };

/** How $'…' writes each byte that it does not print. */
const BYTE_ESCAPES = Array.from({ length: 256 }, (_, byte) => {
  const letter = NAMED_ESCAPES.letters[NAMED_ESCAPES.bytes.indexOf(String.fromCharCode(byte))];
  return `\\${letter ?? byte.toString(8).padStart(3, '0')}`;
});

/** The text as it reads inside each of the ways that bash quotes a word. */
export function shellForms(text: string): string[] {
  const backslashed = text.replace(/[ !"$&'()*,;<>?[\\\]^`{|}]/g, '\\$&');
  return [
    // `set -x`, and Python's shlex.
    text.replaceAll("'", `'\\''`),
    text.replaceAll("'", `'"'"'`),
    // $'…', in a UTF-8 locale and in the C locale.
    text.replace(/[\p{Cc}\p{Cn}\p{Zl}\p{Zp}\\']{1,256}/gu, ansiEscape),
    text.replace(/(?:[^ -~]|[\\']){1,256}/gu, ansiEscape),
    // `printf %q`, whose treatment of a tilde depends on the version.
    backslashed,
    backslashed.replace(/(?<=[:=])~/g, '\\~'),
    // `declare -p` and `export -p`.
    text.replace(/["$\\`]/g, '\\$&'),
    // `set -x` on the quoted right side of a comparison in [[ ]]. In the C locale it breaks characters into bytes.
    everyCharacterQuoted(text),
    everyCharacterQuoted(text.replace(/[\x80-\uFFFF]+/g, (run) => '\uFFFD'.repeat(Buffer.byteLength(run)))),
  ];
}

function ansiEscape(run: string): string {
  return Array.from(Buffer.from(run), (byte) => BYTE_ESCAPES[byte]).join('');
}

function everyCharacterQuoted(text: string): string {
  return `\\${[...text].join('\\')}`.replaceAll('\\\x7f', '\x7f');
}
