import { expect, test } from 'vitest';
import { rateText } from '../../src/client/figures.js';
import { parsePeriod } from '../../src/spec/written-time.js';
import { filtersIn, hrefOf } from '../../web/console/address-filters.js';
import { foldSteps, isLong, tally } from '../../web/console/playbook/flow-parts.js';
import { relativeTime } from '../../web/console/relative-time.js';
import { routeOf } from '../../web/console/routes.js';

test.each([
  ['/', { page: 'home' }],
  ['/audit/', { page: 'audit' }],
  ['/runs/abcd/', { page: 'run', id: 'abcd' }],
  ['/playbooks/journey%3Aa', { page: 'playbook', id: 'journey:a' }],
  ['/playbooks/%E0', { page: 'unknown' }],
  ['/runs/abcd/more', { page: 'unknown' }],
  ['/inbox/1', { page: 'unknown' }],
  ['/constructor', { page: 'unknown' }],
])('the page at %s', (path, route) => expect(routeOf(path)).toEqual(route));

test('filters come back from an address as they went in, without what is blank or unknown', () => {
  const filters = { search: 'a&b %3A #c+d', playbook: 'journey:a' };
  const { search } = new URL(hrefOf('/runs', { ...filters, actor: '', utm: 'mail' }), 'http://host');
  expect(filtersIn(search, ['search', 'playbook', 'actor'])).toEqual(filters);
  expect(hrefOf('/runs', { actor: '' })).toBe('/runs');
});

test('a date stands for its whole day, also when the clocks change', () => {
  const day = '2021-03-28[Europe/London]';
  expect(parsePeriod({ since: day, until: day })).toEqual({
    since: new Date('2021-03-28T00:00Z'),
    until: new Date('2021-03-28T23:00Z'),
  });
  expect(parsePeriod({ until: '2021-03-28+09:00' }).until).toEqual(new Date('2021-03-28T15:00Z'));
});

test('a rate is never rounded to all or nothing', () =>
  expect([1, 0.9999, 0.746, 0.001, 0, null].map(rateText)).toEqual([
    '100%',
    '99.9%',
    '75%',
    '<1%',
    '0%',
    '-',
  ]));

test('a time is told from now', () =>
  expect(
    [-5e3, 5e3, -6e6, 72e5, 719e4, -3e8].map((ms) => relativeTime(new Date(ms).toISOString(), 0)),
  ).toEqual(['just now', 'in under a minute', '100 minutes ago', 'in 2 hours', 'in 2 hours', '3 days ago']));

const steps = (count, more = (_at) => ({})) =>
  Array.from({ length: count }, (_, at) => ({
    id: `s${at}`,
    type: 'shell',
    steps: [],
    finally: [],
    ...more(at),
  }));
const outline = (list) => foldSteps(list).map((part) => (Array.isArray(part) ? tally(part) : part.id));

test('a long flow keeps its approvals and destructive steps in view', () => {
  const list = steps(200, (at) => ({ asks: at === 50 ? 'approval' : undefined, destructive: at === 52 }));
  expect([isLong({ steps: steps(3), finally: [] }), isLong({ steps: list, finally: [] })]).toEqual([
    false,
    true,
  ]);
  expect(outline(list)).toEqual(['s0', '49 steps', 's50', 's51', 's52', '146 steps', 's199']);
});

test('a flow with too many of those folds them too, says so, and loses no step', () => {
  const list = steps(200, (at) => ({ destructive: at % 5 === 0 }));
  expect(outline(list).slice(-3)).toEqual(['s35', '163 steps, 32 destructive', 's199']);
  expect(foldSteps(list).flat()).toEqual(list);
});
