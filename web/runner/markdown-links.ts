// The anchors of a document's headings, and where each of its links leads.
import type MarkdownIt from 'markdown-it';
import type { Token } from 'markdown-it';

export interface Linking {
  /** The address of the page for a file, which is named as the document names it. Without one, the link is only text. */
  readonly hrefOf?: ((path: string) => string | undefined) | undefined;
  /** The page's address can name a heading, so each has a link to itself. */
  readonly hasPermalinks?: boolean;
  /** Even a link within the console opens in a new tab, so that the run stays. */
  readonly isBesideRun?: boolean;
}

type Env = Linking & { readonly anchors: ReadonlySet<string> };

const NEW_TAB = 'target="_blank" rel="noopener noreferrer"';

/**
 * Gives each heading the anchor that GitHub would, and returns them all. An anchor is not an id, since the page or the
 * app around the document may have any id already.
 */
export function anchorHeadings(tokens: readonly Token[]): Set<string> {
  const repeats = new Map<string, number>();
  for (const [at, token] of tokens.entries()) {
    if (token.type !== 'heading_open') continue;
    const words =
      tokens[at + 1]?.children?.filter(({ type }) => type === 'text' || type === 'code_inline') ?? [];
    const base = slugOf(words.map(({ content }) => content).join(''));
    let anchor = base;
    while (repeats.has(anchor)) {
      const count = (repeats.get(base) ?? 0) + 1;
      repeats.set(base, count);
      anchor = `${base}-${count}`;
    }
    repeats.set(anchor, 0);
    token.attrSet('data-anchor', anchor);
    token.attrSet('tabindex', '-1');
  }
  return new Set(repeats.keys());
}

function slugOf(heading: string): string {
  return heading
    .toLowerCase()
    .replace(/[^\p{L}\p{M}\p{Nd}\p{Nl}\p{Pc} -]/gu, '')
    .replaceAll(' ', '-');
}

/** The anchor that the part of an address after its `#` names. */
export function anchorOf(fragment: string): string {
  return decoded(fragment)
    .toLowerCase()
    .replace(/^user-content-/, '');
}

/** A plugin for markdown-it. Its `env` is a `Linking` with the `anchors` of the whole document. */
export function renderLinks({
  renderer: { rules },
  utils: { escapeHtml },
}: InstanceType<typeof MarkdownIt>): void {
  rules.link_open = (tokens, at, _options, env) => {
    const { anchors, hrefOf, isBesideRun } = env as unknown as Env;
    const address = String(tokens[at]?.attrGet('href') ?? '');
    const title = String(tokens[at]?.attrGet('title') ?? '');
    const link = (href: string, more = ''): string =>
      `<a href="${escapeHtml(href)}"${title && ` title="${escapeHtml(title)}"`}${more && ` ${more}`}>`;
    const [, path = '', fragment = ''] = /^([^?#]*)[^#]*(.*)$/s.exec(address) ?? [];

    if (/^(?:[a-z][a-z\d+.-]*:|\/\/)/i.test(address)) {
      if (!/^data:/i.test(address)) return link(address, NEW_TAB);
    } else if (path === '') {
      if (fragment !== '' && anchors.has(anchorOf(fragment.slice(1)))) return link(fragment);
    } else {
      const page = hrefOf?.(decoded(path));
      if (page) return link(page + fragment, isBesideRun ? NEW_TAB : 'data-page');
    }
    return `<a class="nowhere" title="${escapeHtml(address)}">`;
  };

  rules.heading_close = (tokens, at, _options, env) => {
    const anchor = escapeHtml(String(tokens[at - 2]?.attrGet('data-anchor') ?? ''));
    const hasLink = (env as unknown as Env).hasPermalinks && anchor !== '';
    const link = hasLink
      ? `<a class="permalink" href="#${anchor}" aria-hidden="true" tabindex="-1"></a>`
      : '';
    return `${link}</${tokens[at]?.tag}>\n`;
  };
}

/** The file that `path` names, seen from the file `from`. Both files are named from the project's folder, as `/` is. */
export function resolvePath(from: string, path: string): string {
  const parts = path.startsWith('/') ? [] : from.split('/').slice(0, -1);
  for (const part of path.split('/')) {
    if (part === '..' && parts.length > 0 && parts.at(-1) !== '..') parts.pop();
    else if (part !== '.' && part !== '') parts.push(part);
  }
  return parts.join('/');
}

function decoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}
