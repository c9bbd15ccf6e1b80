/** Filters by name, as a page's address has them. A filter that is not set is left out. */
export type Filters<Name extends string = string> = Readonly<Partial<Record<Name | 'cursor', string>>>;

/** Anything else in the address is ignored, such as what a mail program adds to a link. */
export function filtersIn<Name extends string>(search: string, names: readonly Name[]): Filters<Name> {
  const parameters = new URLSearchParams(search);
  const entries = [...names, 'cursor'].map((name) => [name, parameters.get(name)?.trim()]);
  return Object.fromEntries(entries.filter(([, value]) => value)) as Filters<Name>;
}

/** The address of a list with these filters. */
export function hrefOf(path: string, filters: Filters): string {
  const search = new URLSearchParams(Object.entries(filters).filter(([, value]) => value) as string[][]);
  // A colon needs no escape, and every playbook's reference has one.
  return search.size > 0 ? `${path}?${String(search).replaceAll('%3A', ':')}` : path;
}
