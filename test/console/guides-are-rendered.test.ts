import { expect, test } from 'vitest';
import { resolvePath } from '../../web/runner/markdown-links.js';
import { htmlOf } from '../../web/runner/markdown.js';
import { sectionsOf } from '../../web/runner/page/page-parts.js';

const valuesOf = (attribute, html) =>
  Array.from(html.matchAll(new RegExp(` ${attribute}="(.*?)"`, 'g')), ([, value]) => value);
const hrefOf = (path) => ({ 'db/fail over.md': '/playbooks/a:b' })[resolvePath('web/restart.md', path)];
const RENDERERS = {
  guide: htmlOf,
  page: (body, linking = {}) =>
    sectionsOf({ body, steps: [] }, undefined, linking)
      .flatMap(({ heading, parts }) => [heading, ...parts].map((part) => part?.html ?? ''))
      .join(''),
};

test.each(Object.entries(RENDERERS))(
  'the headings of a %s have the anchors that GitHub gives them, and no id',
  (_kind, render) => {
    const headings = [
      'Step 2: run `pg_ctl` *now*!',
      'Über — uns',
      'Check',
      'Check',
      'Check 1',
      '[A link](x.md) & "more"',
    ];
    const html = render(headings.map((heading) => `## ${heading}`).join('\n'));
    expect(valuesOf('data-anchor', html)).toEqual([
      'step-2-run-pg_ctl-now',
      'über--uns',
      'check',
      'check-1',
      'check-1-1',
      'a-link--more',
    ]);
    expect(valuesOf('(?:id|name)', html)).toEqual([]);
  },
);

test.each(Object.entries(RENDERERS))('a link in a %s leads somewhere real, or is text', (_kind, render) => {
  const addresses = [
    '#Über',
    '#gone',
    '../db/fail%20over.md#step-2',
    '/db/fail%20over.md?plain=1',
    './other.md',
    '../../db/fail%20over.md',
    '%E0%A4',
    'https://example.com/a',
    'javascript:alert(1)',
    'data:image/png;base64,AA',
  ];
  const source = `# Über\n\n${addresses.map((address) => `[x](${address})`).join(' ')} ![y](y.png) <img src=z>`;
  const html = render(source, { hrefOf });
  expect(valuesOf('href', html)).toEqual([
    '#%C3%9Cber',
    '/playbooks/a:b#step-2',
    '/playbooks/a:b',
    'https://example.com/a',
  ]);
  expect(html).not.toContain('<img');
  // That is all that another app gets.
  expect(valuesOf('href', render(source))).toEqual(['#%C3%9Cber', 'https://example.com/a']);
});
