/** The text as common encoders write it into a URL. It must hold no lone surrogate. */
export function urlForms(text: string): string[] {
  // A host name is put in lower case, and there is nothing here to encode.
  if (/^[\w.-]+$/.test(text)) return [text.toLowerCase()];
  const component = encodeURIComponent(text);
  const strict = component.replace(/[!'()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`);
  const encoded = new Set([
    ...[component, strict].flatMap((form) => [
      form,
      form.replaceAll('%2F', '/'),
      form.replaceAll('%20', '+'),
    ]),
    new URLSearchParams({ v: text }).toString().slice('v='.length),
    encodeURI(text),
  ]);
  return [
    ...encoded,
    ...Array.from(encoded, withLowerCaseHex),
    // The URL parser goes on to encode an apostrophe in a query.
    component.replaceAll("'", '%27'),
    ...normalisedForms(text),
  ];
}

/** What the URL parser makes of the text in each part of a URL, and as a URL of its own. */
function normalisedForms(text: string): string[] {
  const base = 'http://host/';
  const after = (start: string): string =>
    new URL(base + start + text).href.slice(base.length + start.length);
  const password = Object.assign(new URL(base), { password: text }).password;
  return [after('x'), after('?'), after('#'), password, ...(URL.canParse(text) ? [new URL(text).href] : [])];
}

/** On bytes, since a callback for each escape of a large secret would hold up the process for seconds. */
function withLowerCaseHex(form: string): string {
  const [percent, lowerCaseBit] = [0x25, 0x20];
  const bytes = Buffer.from(form);
  for (let at = 0; at < bytes.length; at++) {
    // Digits have the bit already.
    if (bytes[at] === percent) for (const digit of [++at, ++at]) bytes[digit]! |= lowerCaseBit;
  }
  return bytes.toString();
}
