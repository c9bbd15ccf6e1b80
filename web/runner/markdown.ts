import MarkdownIt from 'markdown-it';

// HTML in the source stays text. So does an image, whose address could carry a step's output to another site.
const markdown = new MarkdownIt({ html: false }).disable('image');

markdown.core.ruler.push('fit the page', ({ tokens }) => {
  let level = 2;
  const top = Math.min(...tokens.flatMap(({ type, tag }) => (type === 'heading_open' ? Number(tag[1]) : [])));
  for (const token of tokens) {
    // Below the page's own headings, and with no level left out.
    if (token.type === 'heading_open') level = Math.min(Number(token.tag[1]) - top + 3, level + 1, 6);
    if (token.type.startsWith('heading_')) token.tag = `h${level}`;
    // The content security policy allows no style attribute.
    const alignment = String(token.attrGet('style') ?? '').replace('text-align:', '');
    if (alignment) token.attrs = [['class', alignment]];
  }
});

export function htmlOf(source: string): string {
  return markdown.render(source);
}
