/** The text as it reads inside a JSON string, and inside a JSON string that is itself inside one. */
export function jsonForms(text: string): string[] {
  const plain = escaped(text);
  const ascii = plain.replace(/[^ -~]/g, unicodeEscape);
  const once = new Set([
    plain,
    // jq, Python, Jackson and Go, in that order.
    plain.replaceAll('\x7f', unicodeEscape),
    ascii,
    ascii.replace(/(?<=\\u)[\da-f]{4}/g, (digits) => digits.toUpperCase()),
    plain.replace(/[<>&\u2028\u2029]/g, unicodeEscape),
  ]);
  // PHP escapes a slash, and does so again the second time.
  const slashed = [...new Set([plain, ascii])].map(withSlashesEscaped);
  const all = [...new Set([...once, ...slashed])];
  return [...all, ...all.map(escaped), ...slashed.map((form) => withSlashesEscaped(escaped(form)))];
}

function escaped(text: string): string {
  return JSON.stringify(text).slice(1, -1);
}

function withSlashesEscaped(text: string): string {
  return text.replaceAll('/', '\\/');
}

function unicodeEscape(unit: string): string {
  return `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
}
