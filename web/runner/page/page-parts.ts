// Cuts a page into rendered text and the places of its steps. Lists and quotes that hold a step stay around it.
import type { PinnedPage } from '#protocol/api';
import MarkdownIt, { type Token } from 'markdown-it';
import { fitIn, scrollTables } from '../markdown';
import { anchorHeadings, renderLinks, type Linking } from '../markdown-links';

export type Part =
  | { readonly kind: 'text'; readonly html: string }
  | { readonly kind: 'step'; readonly id: string; readonly block: string | undefined }
  | {
      readonly kind: 'around';
      /** `ul`, `ol`, `li` or `blockquote`. */
      readonly tag: string;
      /** The first number of a list. */
      readonly start: number | undefined;
      readonly parts: readonly Part[];
    };

/** A heading and what follows it, up to the next heading of any level. */
export interface Section {
  readonly heading: { readonly level: number; readonly html: string } | undefined;
  readonly parts: Part[];
  /** With those of its subsections. */
  readonly stepIds: string[];
}

type PageStep = PinnedPage['steps'][number];

// HTML is recognised so that the blocks are those that the run found, and none inside a comment. It is never passed on:
// a comment is left out, and the rest is shown as text. As in a guide, images are not loaded.
const markdown = new MarkdownIt({ html: true }).disable('image');
const { escapeHtml } = markdown.utils;
const { rules } = markdown.renderer;
const textOfHtml = (html = ''): string => escapeHtml(html.replace(/<!--[^]*?(?:-->|$)/g, ''));
rules.html_inline = (tokens, at) => textOfHtml(tokens[at]?.content);
rules.html_block = (tokens, at) => {
  const text = textOfHtml(tokens[at]?.content).trim();
  return text && `<p class="lines">${text}</p>`;
};
markdown.use(renderLinks).use(scrollTables);

/** A first heading that says `title` is left out, since the run has that title already. */
export function sectionsOf(
  { body, steps }: PinnedPage,
  title: string | undefined,
  linking: Linking,
): Section[] {
  const tokens = markdown.parse(body, {});
  const env = { ...linking, isBesideRun: true, anchors: anchorHeadings(tokens) };
  if (tokens[0]?.tag === 'h1' && tokens[1]?.content === title) tokens.splice(0, 3);
  fitIn(tokens, 2);

  const blocks = new Map(steps.flatMap((step) => (step.is_block ? [[step.first_line - 1, step]] : [])));
  const lines = body.split('\n');
  const waiting = steps.toReversed();
  const placed = new Set<string>();
  const sections: Section[] = [{ heading: undefined, parts: [], stepIds: [] }];
  let open = [...sections];

  function place({ step_id: id }: PageStep, block: string | undefined): Part {
    placed.add(id);
    for (const { stepIds } of open) stepIds.push(id);
    return { kind: 'step', id, block };
  }

  /** A step of text comes after that text. So would a block that is not where the run found it, and so none is lost. */
  function placeStepsBefore(line: number): void {
    for (let step = waiting.at(-1); step && step.last_line <= line; step = waiting.at(-1)) {
      waiting.pop();
      if (placed.has(step.step_id)) continue;
      const block = step.is_block ? lines.slice(step.first_line - 1, step.last_line).join('\n') : undefined;
      sections.at(-1)?.parts.push(place(step, block));
    }
  }

  const stepAt = ({ type, map }: Token): PageStep | undefined =>
    type === 'fence' || type === 'code_block' ? blocks.get(map?.[0] ?? -1) : undefined;

  function partOf(element: Token[]): Part {
    const [first] = element as [Token];
    const step = stepAt(first);
    if (step) return place(step, first.content.replace(/\n$/, ''));
    // Every item is its own element, since the others of its list are.
    if (first.tag !== 'li' && !element.some(stepAt)) return { kind: 'text', html: htmlOf(element, env) };
    const start = first.attrGet('start');
    const parts = elementsOf(element.slice(1, -1)).map(partOf);
    return { kind: 'around', tag: first.tag, start: start === null ? undefined : Number(start), parts };
  }

  for (const element of elementsOf(tokens)) {
    const [{ type, tag, map }] = element as [Token];
    placeStepsBefore(map?.[0] ?? 0);
    if (type === 'heading_open') {
      const level = Number(tag[1]);
      const section = { heading: { level, html: htmlOf(element, env) }, parts: [], stepIds: [] };
      sections.push(section);
      open = [...open.filter(({ heading }) => heading && heading.level < level), section];
    } else sections.at(-1)?.parts.push(partOf(element));
  }
  placeStepsBefore(Infinity);
  return sections.filter(({ heading, parts }) => heading || parts.length > 0);
}

/** Groups tokens into the elements at their own level, each from its opening token to its closing one. */
function elementsOf(tokens: readonly Token[]): Token[][] {
  const elements: Token[][] = [];
  let depth = 0;
  for (const token of tokens) {
    if (depth === 0) elements.push([]);
    elements.at(-1)?.push(token);
    depth += token.nesting;
  }
  return elements;
}

function htmlOf(element: Token[], env: Linking): string {
  // The items of a tight list have no paragraph around their text, which would then be laid out a piece at a time.
  if (element[0]?.hidden) for (const token of element) token.hidden = false;
  return markdown.renderer.render(element, markdown.options, { ...env });
}
