/** Has the browser save this text as a file. */
export function download(name: string, parts: string[]): void {
  const href = URL.createObjectURL(new Blob(parts, { type: 'text/plain' }));
  Object.assign(document.createElement('a'), { href, download: name }).click();
  URL.revokeObjectURL(href);
}
