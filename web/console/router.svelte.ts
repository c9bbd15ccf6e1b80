import { SvelteURL } from 'svelte/reactivity';

export const address = new SvelteURL(location.href);

export function navigate(href: string, { replace = false } = {}): void {
  history[replace ? 'replaceState' : 'pushState'](null, '', href);
  address.href = location.href;
  if (replace) return;
  scrollTo(0, 0);
  document.querySelector('main')?.focus({ preventScroll: true });
}

addEventListener('popstate', () => (address.href = location.href));

addEventListener('click', (event) => {
  const link =
    event.target instanceof Element ? event.target.closest<HTMLAnchorElement>('a[data-page]') : null;
  if (!link || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  navigate(link.href);
});
