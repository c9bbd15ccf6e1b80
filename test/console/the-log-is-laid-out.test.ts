import { describe, expect, test } from 'vitest';
import { spansOf } from '../../web/runner/log/ansi.js';
import { defaultsFor } from '../../web/runner/log/folds.js';
import { Layout, ROW, Ruler } from '../../web/runner/log/layout.js';
import { fragmentOf, LogIndex, placeOfFragment } from '../../web/runner/log/log-index.js';
import { matcherOf, termsOf } from '../../web/runner/log/search.js';
import { shownText } from '../../web/runner/run-log.js';
import { labelOf } from '../../web/runner/step-place.js';
import { StepTree } from '../../web/runner/step-tree.js';

const range = (count, from = 0) => Array.from({ length: count }, (_, at) => from + at);

describe('colours', () => {
  /** The grounds of a line in each theme: the page's, a card's and a well's, and in the dark the log's own. */
  const GROUNDS = [
    ['f7f8fa', 'ffffff', 'f0f2f5'],
    ['0c0e12', '14171d', '1d2129', '0f1218', '171b22', '232b3d'],
  ].map((theme) => theme.map((hex) => [...Buffer.from(hex, 'hex')]));
  const luminance = (rgb) =>
    rgb
      .map((value) => value / 255)
      .map((value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4))
      .reduce((sum, value, at) => sum + value * [0.2126, 0.7152, 0.0722][at], 0);
  const contrast = (a, b) => {
    const [dark, light] = [luminance(a), luminance(b)].sort((x, y) => x - y);
    return (light + 0.05) / (dark + 0.05);
  };
  const inTheme = (css, theme) =>
    css
      .match(/\d+/g)
      .map(Number)
      .slice(3 * theme, 3 * theme + 3);
  const look = (codes) => spansOf(`\x1b[${codes}mx`)[0];

  test('every ink, ground, dimming and inversion has a contrast of 4.5 in both themes', () => {
    const levels = [0, 60, 119, 128, 200, 255];
    const trueColours = levels.flatMap((r) => levels.flatMap((g) => levels.map((b) => `2;${r};${g};${b}`)));
    const extended = [...range(256).map((at) => `5;${at}`), ...trueColours];
    const [inks, grounds] = [30, 40].map((base) => [...range(8, base), ...range(8, base + 60)]);
    const codes = [
      ...extended.flatMap((colour) => [`38;${colour}`, `48;${colour}`, `38;${colour};48;${colour}`]),
      ...inks,
      ...grounds,
      ...inks.flatMap((ink) => grounds.map((ground) => `${ink};${ground}`)),
    ].flatMap((code) => [code, `2;${code}`, `7;${code}`, `2;7;${code}`]);
    const unreadable = [...codes, '2', '7', '2;7'].filter((code) => {
      const { color, background } = look(code);
      return [0, 1].some((theme) =>
        (background ? [inTheme(background, theme)] : GROUNDS[theme]).some(
          (ground) => contrast(inTheme(color, theme), ground) < 4.5,
        ),
      );
    });
    expect(unreadable).toEqual([]);
  });

  test('a colour that can be read is kept, however it is written, and the colours stay apart', () => {
    for (const code of ['38;5;214', '38;2;255;175;0', '38:5:214', '38:2::255:175:0', '58;5;1;38;5;214'])
      expect(inTheme(look(code).color, 1)).toEqual([255, 175, 0]);
    expect(new Set([...range(8, 30), ...range(8, 90)].map((code) => look(code).color)).size).toBe(16);
    expect(look('2;32').color).not.toBe(look('32').color);
    for (const code of ['38;5;999', '38;2;1', '38', '31;39', '31;0', '8'])
      expect(look(code)).toEqual({ text: 'x', classes: [], isMatch: false });
  });
});

test.each([
  ['\x1b[1;31mred\x1b(B\x1b[m plain\x0f', 'red plain'],
  ['\x1b]0;title\x07\x1b[?25ltext\x1b[K\x07', 'text'],
  ['10%\r50%\r100%\r\x1b[0m', '100%'],
  ['⠋ 1/3\x1b[2K\x1b[1G⠙ 2/3\x1b[G\x1b[32m✓\x1b[0m 3/3', '✓ 3/3'],
  ['Denied.\r\nTry again.', 'Denied. Try again.'],
  ['10%\x1b[1000D20%', '20%'],
  ['copying  9%\b\b\b10%\b\b\b\x1b[1m99%', 'copying 99%'],
  ['wait |\b/\b-\bdone', 'wait done'],
])('%j reads as %j', (printed, shown) => {
  expect([
    shownText(printed),
    spansOf(printed)
      .map(({ text }) => text)
      .join(''),
  ]).toEqual([shown, shown]);
});

test('a line with thousands of colours and matches is whole, in few elements', () => {
  const spans = spansOf('\x1b[31ma\x1b[32mb'.repeat(5000), 'a');
  expect(spans.map(({ text }) => text).join('')).toBe('ab'.repeat(5000));
  expect(spans.length).toBeLessThan(300);
});

test('a search is words in any order and phrases, whatever their case and the codes within them', () => {
  expect(termsOf(' a  "b c" name="web" "" "d e')).toEqual(['a', 'b c', 'name="web"', 'd e']);
  const line = 'The \x1b[31mDi\x1b[0msk is FULL (99%) İ';
  const finds = (search) => matcherOf(search)(line);
  expect(['full disk', '"disk is" the', '(99%)', 'İ'].filter(finds)).toHaveLength(4);
  expect(['"full disk"', 'disk empty', '31m', 'd.sk', '[\\'].filter(finds)).toEqual([]);
  expect(spansOf(line, 'full disk').flatMap(({ text, isMatch }) => (isMatch ? text : []))).toEqual([
    'Di',
    'sk',
    'FULL',
  ]);
});

describe('sections', () => {
  const steps = new StepTree();
  steps.put({ id: 'each', state: 'running', count: 2 });
  steps.put({ id: 'each[0]', state: 'running', item: 'web-1', target: 'host:web-1' });
  steps.put({ id: 'each[1]', state: 'running', item: '\x1b[1meu\nwest', target: 'host:db-2' });
  const lines = [
    ['each', 'start', 1],
    ['each[0]', 'start', 2],
    ['each[1]', 'start', 3],
    ['each[1]', 'stdout', 5],
    ['each[0]', 'stdout', 6],
    ['each[1]', 'stdout', 9],
    ['each[1]', 'fault', 9],
    ['each', 'fault', 10],
  ].map(([step, kind, eventId]) => ({ step, kind, eventId, text: '' }));

  test('parallel lines go under their own steps, and a loop has a header only for what it says itself', () => {
    const index = new LogIndex(lines, steps);
    const sections = () => index.sectionsWithin('').map(({ step, places }) => [step, ...places]);
    index.readTo(5);
    expect(sections()).toEqual([
      ['each[0]', 4],
      ['each[1]', 3],
    ]);
    index.readTo(8);
    expect(sections()).toEqual([
      ['each[0]', 4],
      ['each[1]', 3, 5, 6],
      ['each', 7],
    ]);
    expect([2, 3, 4, 6].map((place) => index.numberOf(place))).toEqual([undefined, 1, 1, 3]);
    expect(['each[0]', 'each[1]'].map((id) => labelOf(id, steps))).toEqual([
      'each[0] on web-1',
      'each[1] for eu west, on db-2',
    ]);
  });

  test('a link names its line by the event, however much of the log has loaded', () => {
    const fragments = lines.map((_, place) => fragmentOf(lines, place));
    expect(fragments.slice(4)).toEqual(['L6', 'L9', 'L9.1', 'L10']);
    expect(fragments.map((each) => placeOfFragment(lines, each))).toEqual(range(8));
    expect(['L4', 'L9.2', 'L11'].map((each) => placeOfFragment(lines, each))).toEqual([
      undefined,
      undefined,
      undefined,
    ]);
    expect(['L6', 'L9'].map((each) => placeOfFragment(lines.slice(0, 5), each))).toEqual([4, undefined]);
  });

  test.each([
    ['a short log', 10, 'completed completed', false, 'open open', undefined],
    ['a completed run', 300, 'completed completed', false, 'folded open', undefined],
    ['one running step', 300, 'completed running', false, 'folded open', '1'],
    ['parallel steps', 300, 'running running completed', false, 'tail tail folded', '1'],
    ['a failed run', 300, 'completed failed:exit_code completed', true, 'folded open folded', '1'],
    [
      'a tolerated failure',
      300,
      'failed:exit_code completed completed',
      false,
      'open folded open',
      undefined,
    ],
  ])('the folds of %s', (_name, count, states, hasRunFailed, folds, followed) => {
    const views = states.split(' ').map((state, at) => ({ id: String(at), state }));
    const sections = views.map(({ id }) => ({ step: id, places: range(count), hasOutput: true }));
    expect(defaultsFor(sections, (id) => views[id], hasRunFailed)).toEqual({
      folds: folds.split(' '),
      followed,
    });
  });
});

test('rows follow each other with no gap at any height, and an anchor keeps its line as the log above it changes', () => {
  const lines = range(300).map((at) => ({
    text: `\x1b[1m${at % 7 === 0 ? '漢'.repeat(11) : 'x'.repeat(at % 50)}`,
  }));
  const ruler = new Ruler(lines, 20);
  expect([0, 1, 20, 22, 41].map((at) => ruler.rowsOf(lines[at]))).toEqual([2, 1, 1, 2, 3]);
  const layoutOf = (...folds) =>
    new Layout(
      folds.map((fold, at) => ({
        step: `s${at}`,
        places: range(100, 100 * at),
        unfinished: [{ text: '40%' }],
        fold,
      })),
      ruler,
      28,
    );
  const layout = layoutOf('folded', 'tail', 'open');
  const rows = layout.rowsBetween(0, layout.height);
  expect(rows.slice(0, 4).map(({ kind, place }) => place ?? kind)).toEqual([
    'header',
    'header',
    'earlier',
    195,
  ]);
  expect([0, ...rows.map(({ top, height }) => top + height)]).toEqual([
    ...rows.map(({ top }) => top),
    layout.height,
  ]);
  for (const row of rows) expect(layout.rowsBetween(row.top + ROW - 1, row.top + ROW)).toEqual([row]);

  const anchor = layout.anchorAt(rows.find(({ place }) => place === 250).top + 3);
  const grown = layoutOf('open', 'open', 'open');
  expect(grown.heightOf({ step: 's0', place: 100, below: 0 })).toBeUndefined();
  expect(grown.anchorAt(grown.heightOf(anchor))).toEqual({ step: 's2', place: 250, below: 3 });
});
