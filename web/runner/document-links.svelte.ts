import { untrack } from 'svelte';
import { getAddresses, type PlaybookAddress } from './addresses';
import { anchorOf, resolvePath, type Linking } from './markdown-links';

/** Makes the links of a rendered document work: those to its own headings, and in the console those to other playbooks. */
export class DocumentLinks {
  readonly #addresses = getAddresses();
  readonly #playbook: () => string | undefined;
  readonly #onjump: (() => void) | undefined;
  #playbooks = $state.raw<readonly PlaybookAddress[]>([]);
  #hasAsked = false;

  /** `playbook` gives the ref of the playbook whose document it is. It must be made while a component starts. */
  constructor(playbook: () => string | undefined, onjump?: () => void) {
    this.#playbook = playbook;
    this.#onjump = onjump;
  }

  readonly linking = $derived.by((): Linking => {
    const ref = this.#ref;
    if (!this.#addresses || ref === undefined) return {};
    const from = this.#playbooks.find((each) => each.ref === ref)?.file;
    const hrefs = new Map(this.#playbooks.map(({ file, href }) => [file, href]));
    return {
      hasPermalinks: true,
      hrefOf: (path) => {
        this.#loadPlaybooks();
        return from === undefined ? undefined : hrefs.get(resolvePath(from, path));
      },
    };
  });
  readonly #ref = $derived.by(() => this.#playbook());

  /** An attachment for the element around the document. */
  readonly handleClicks = (root: HTMLElement): (() => void) => {
    const onclick = (event: MouseEvent): void => {
      const link = event.target instanceof Element ? event.target.closest('a[href^="#"]') : null;
      const isPlainClick = !(event.metaKey || event.ctrlKey || event.shiftKey || event.altKey);
      if (!link || !isPlainClick || event.defaultPrevented) return;
      event.preventDefault();
      const fragment = link.getAttribute('href')?.slice(1) ?? '';
      // A run leaves out the heading that is its title, and that was at the top.
      this.#jumpTo(headingIn(root, fragment) ?? root);
      if (this.linking.hasPermalinks) this.#addresses?.setFragment(fragment);
    };
    root.addEventListener('click', onclick);
    return () => root.removeEventListener('click', onclick);
  };

  /** An attachment that goes to the heading which the page's address names. */
  readonly followAddress = (root: HTMLElement): void => {
    const fragment = this.#ref === undefined ? undefined : this.#addresses?.fragment;
    // The document is drawn again once its links are known, and the heading is then another element.
    void this.#playbooks;
    const heading = fragment ? headingIn(root, fragment) : undefined;
    if (heading) untrack(() => this.#jumpTo(heading));
  };

  #jumpTo(element: HTMLElement): void {
    this.#onjump?.();
    const fold = element.closest('details');
    if (fold) fold.open = true;
    element.scrollIntoView({ block: 'start' });
    element.focus({ preventScroll: true });
  }

  /** Only a document that links to a file needs the list. If it cannot be read, those links stay text. */
  #loadPlaybooks(): void {
    if (this.#hasAsked) return;
    this.#hasAsked = true;
    void Promise.resolve()
      .then(() => this.#addresses?.playbooks())
      .then((playbooks = []) => (this.#playbooks = playbooks))
      .catch(() => undefined);
  }
}

function headingIn(root: HTMLElement, fragment: string): HTMLElement | undefined {
  return root.querySelector<HTMLElement>(`[data-anchor="${CSS.escape(anchorOf(fragment))}"]`) ?? undefined;
}
