/** The page at an address, with the run's id or the playbook's reference if it has one. */
export type Route =
  | { readonly page: (typeof SECTIONS)[number] | 'home' | 'unknown' }
  | { readonly page: 'run' | 'playbook'; readonly id: string };

const SECTIONS = ['playbooks', 'inbox', 'runs', 'triggers', 'audit', 'tokens', 'sign-in'] as const;

const TITLES = {
  home: 'Overview',
  playbooks: 'Catalogue',
  inbox: 'Inbox',
  runs: 'Runs',
  triggers: 'Triggers',
  audit: 'Audit log',
  tokens: 'Your tokens',
  'sign-in': 'Sign in',
  unknown: 'No such page',
};

export function routeOf(pathname: string): Route {
  const [, section, id, ...rest] = pathname.replace(/\/$/, '').split('/');
  if (section === undefined) return { page: 'home' };
  if (id === undefined) return { page: SECTIONS.find((name) => name === section) ?? 'unknown' };
  if (id === '' || rest.length > 0) return { page: 'unknown' };
  if (section === 'runs') return { page: 'run', id };
  try {
    return section === 'playbooks' ? { page: 'playbook', id: decodeURIComponent(id) } : { page: 'unknown' };
  } catch {
    // A percent sign in it begins no escape.
    return { page: 'unknown' };
  }
}

export function titleOf(route: Route): string {
  if (!('id' in route)) return TITLES[route.page];
  return route.page === 'run' ? `Run ${route.id.slice(0, 8)}` : route.id;
}
