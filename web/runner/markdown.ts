import MarkdownIt, { type Token } from 'markdown-it';
import { anchorHeadings, renderLinks, type Linking } from './markdown-links';

/** A cell of up to this many characters stays on one line. */
const SHORT_CELL = 12;
/** One of more than this many is a sentence, and gets room for a few words a line. */
const LONG_CELL = 24;

// HTML in the source stays text. So does an image, whose address could carry a step's output to another site.
const markdown = new MarkdownIt({ html: false }).disable('image');

markdown.use(renderLinks).use(scrollTables);

/** A table that is too wide scrolls by itself, so that its words stay whole. */
export function scrollTables({ renderer: { rules } }: InstanceType<typeof MarkdownIt>): void {
  rules.table_open = () => '<div class="table" role="group" aria-label="Table" tabindex="0"><table>';
  // A browser would break `web-1` at its hyphen, and squeeze a sentence to one word a line.
  rules.td_open = rules.th_open = (tokens, at, options, _env, renderer) => {
    const text = tokens[at + 1]?.children?.map(({ content }) => content).join('') ?? '';
    if (text.length <= SHORT_CELL || !text.includes(' ')) tokens[at]?.attrJoin('class', 'short');
    else if (text.length > LONG_CELL) tokens[at]?.attrJoin('class', 'long');
    return renderer.renderToken(tokens, at, options);
  };
  rules.table_close = () => '</table></div>';
}

/** Makes the tokens suit the page around them. `topLevel` is the level that their highest headings get. */
export function fitIn(tokens: readonly Token[], topLevel: number): void {
  let level = topLevel - 1;
  const top = Math.min(...tokens.flatMap(({ type, tag }) => (type === 'heading_open' ? Number(tag[1]) : [])));
  for (const token of tokens) {
    // No level is left out.
    if (token.type === 'heading_open') level = Math.min(Number(token.tag[1]) - top + topLevel, level + 1, 6);
    if (token.type.startsWith('heading_')) token.tag = `h${level}`;
    // The content security policy allows no style attribute.
    const alignment = String(token.attrGet('style') ?? '').replace('text-align:', '');
    if (alignment) token.attrs = [['class', alignment]];
  }
}

export function htmlOf(source: string, linking: Linking = {}): string {
  const tokens = markdown.parse(source, {});
  fitIn(tokens, 3);
  return markdown.renderer.render(tokens, markdown.options, { ...linking, anchors: anchorHeadings(tokens) });
}

/** It only finds comments, and renders nothing. */
const withHtml = new MarkdownIt({ html: true });

/** Leaves out the comments that have lines to themselves. On a page they hold a step's keys, or blocks that are no steps. */
export function withoutComments(source: string): string {
  if (!source.includes('<!--')) return source;
  const lines = source.split(/\r\n?|\n/);
  for (const { type, content, map } of withHtml.parse(source, {})) {
    const isComment = type === 'html_block' && /^\s*<!--(?:(?!-->)[^])*-->\s*$/.test(content);
    if (isComment && map) lines.fill('', ...map);
  }
  return lines.join('\n');
}
