import { expect, test } from 'vitest';
import { toExecute, withKeptFolded } from '../../web/console/rerun-plan.js';
import { withControlMarks } from '../../web/runner/control-marks.js';
import { culpritsWithin } from '../../web/runner/failure/failures.js';
import { gridOf, loopToShow, stateOfEmptyCell } from '../../web/runner/loops/loop-grid.js';
import { shareWarnings } from '../../web/runner/rule-warnings.js';
import { placeOf } from '../../web/runner/step-place.js';
import { statusOf } from '../../web/runner/step-status.js';
import { StepTree } from '../../web/runner/step-tree.js';
import { axisOf } from '../../web/runner/timeline/axis.js';
import { barsOf } from '../../web/runner/timeline/bars.js';
import { TimeLedger } from '../../web/runner/timeline/time-ledger.js';
import { plainValueText } from '../../web/runner/words.js';

const FAILED = 'failed:exit_code';
const second = (count: number) => new Date(1000 * count).toISOString();

function treeOf(...steps: [id: string, state: string, more?: object][]) {
  const tree = new StepTree();
  for (const [id, state, more] of steps) tree.put({ id, state, attempt: 1, partial: {}, ...more });
  return tree;
}

function ledgerOf(tree, ...events: [ms: number, event: string, step_id?: string, more?: object][]) {
  const ledger = new TimeLedger();
  for (const [ms, event, step_id, more] of events)
    ledger.take({ event, step_id, ts: new Date(ms).toISOString(), ...more }, (id) => tree.parentOf(id));
  return ledger;
}

test('the culprits are the innermost failures that nothing tolerated, and failed undos', () => {
  const tree = treeOf(
    ['probe', FAILED],
    ['soft', 'completed'],
    ['soft/try', FAILED],
    ['skipped', 'skipped'],
    ['skipped/try', FAILED],
    ['snap', 'completed', { finishedAt: second(1) }],
    ['roll', FAILED],
    ['roll[0]', FAILED, { item: 'eu', subrunId: 'old' }],
    ['old/push', FAILED],
    ['roll[0]', FAILED, { item: 'eu', subrunId: 'new' }],
    ['new/warm', FAILED],
    ['new/push', FAILED, { target: 'host:web-3', finishedAt: second(2) }],
    ['new/beside', 'failed:cancelled'],
    ['snap/undo', FAILED, { startedAt: second(3), finishedAt: second(4) }],
    ['tidy', FAILED, { finishedAt: second(5) }],
  );
  expect(culpritsWithin(tree, '', undefined)).toEqual([]);
  const culprits = culpritsWithin(tree, '', new Set(['probe', 'new/warm']));
  expect(culprits.map(({ id }) => id)).toEqual(['new/push', 'snap/undo', 'tidy']);
  expect(placeOf(culprits[0], tree)).toBe('for eu, on web-3');
  expect(placeOf({ id: 'roll', type: 'for_each', target: 'host:{{ item }}' }, tree)).toBe('');
});

test('a cancelled run is not blamed on a failure that it had tolerated', () => {
  const tree = treeOf(['probe', FAILED], ['roll', 'failed:cancelled'], ['tidy', FAILED]);
  expect(culpritsWithin(tree, '', new Set(['probe'])).map(({ id }) => id)).toEqual(['tidy']);
});

test('a group is not shown at work while all that is live in it waits for an answer', () => {
  const tree = treeOf(
    ['roll', 'running'],
    ['roll[0]', 'running'],
    ['roll[0]/drain', 'completed'],
    ['roll[0]/check', FAILED, { prompt: { reason: 'failure' } }],
    ['roll[1]', 'running'],
    ['roll[1]/drain', 'running'],
  );
  const shown = (id) => statusOf({ ...tree.get(id), startedAt: '1' }, tree).state;
  expect(['roll', 'roll[0]', 'roll[1]'].map(shown)).toEqual(['running', 'awaiting_input', 'running']);
});

test('a grid lists failed items first, keeps the order of steps, and names an item by its host if it must', () => {
  const item = { type: 'group' };
  const tree = treeOf(
    ['roll', 'running', { count: 6 }],
    ['roll[0]', 'completed', { ...item, item: 'web-1' }],
    ['roll[0]/a', 'completed', { name: 'Stop web-1' }],
    ['roll[0]/c', 'completed', { name: 'Check' }],
    ['roll[1]', 'running', item],
    ['roll[1]/a', 'completed', { name: 'Stop web-2', target: 'host:web-2' }],
    ['roll[1]/b', 'awaiting_input', { prompt: { reason: 'failure' } }],
    ['roll[2]', 'running', item],
    ['roll[2]/a', 'running'],
    ['roll[2]/a[0]', FAILED],
    ['roll[2]/a[1]', 'running'],
    ['roll[3]', 'completed', item],
    ['roll[3]/a', FAILED],
  );
  const { rows, columns, notStarted } = gridOf(tree, loopToShow(tree, tree.loops()));
  expect(rows.map(({ label, standing }) => `${label} ${standing}`)).toEqual([
    'web-2 failed',
    '[2] running',
    '[3] done with failures',
    'web-1 done',
  ]);
  expect([columns.map(({ name }) => name), notStarted]).toEqual([['a', 'b', 'Check'], 2]);
  const ended = { finishedAt: second(1) };
  expect([
    stateOfEmptyCell(ended, true),
    stateOfEmptyCell(ended, false),
    stateOfEmptyCell({ ...ended, kept: true }, true),
  ]).toEqual(['not_reached', 'not_loaded', 'kept']);
});

test('each moment counts once, and a group is not work while it waits for a person', () => {
  const ledger = ledgerOf(
    new StepTree(),
    [0, 'awaiting_lock'],
    [5, 'step_started', 'g'],
    [5, 'step_started', 'g/work'],
    [5, 'step_started', 'g/ok'],
    [5, 'awaiting_input', 'g/ok'],
    [15, 'step_completed', 'g/work'],
    [40, 'input_received', 'g/ok', { approvals_needed: 1 }],
  );
  expect(ledger.totals(115)).toEqual({ delay: 5, work: 10, people: 100, unknown: 0, other: 0 });
  expect(ledger.spansOf('g')).toEqual([{ activity: 'around', from: 5 }]);
  expect(ledger.waits(115)).toEqual([
    { from: 0, to: 5 },
    { from: 15, to: 115 },
  ]);

  const calling = treeOf(['call', 'running', { subrunId: 'sub' }]);
  const locked = ledgerOf(
    calling,
    [0, 'step_started', 'call'],
    [0, 'awaiting_lock', undefined, { run_id: 'sub' }],
  );
  expect(locked.totals(50)).toMatchObject({ work: 0, delay: 50 });
});

test('the silence before an interruption was noticed is not work, unless another step lived through it', () => {
  const begun = [
    [0, 'step_started', 'a'],
    [0, 'step_started', 'b'],
    [10, 'stdout', 'a'],
    [300, 'step_completed', 'a', { state: 'failed:interrupted' }],
  ];
  const one = ledgerOf(new StepTree(), ...begun);
  const both = ledgerOf(new StepTree(), ...begun, [
    300,
    'step_completed',
    'b',
    { state: 'failed:interrupted' },
  ]);
  expect([one.totals(300), both.totals(300)]).toMatchObject([
    { work: 300, unknown: 0 },
    { work: 10, unknown: 290 },
  ]);
  expect(one.spansOf('a')).toEqual([
    { activity: 'work', from: 0, to: 10 },
    { activity: 'unknown', from: 10, to: 300 },
  ]);
});

test('the axis shortens long waits and keeps the rest to scale', () => {
  const extent = { from: 0, to: 3_609_000 };
  const waits = [
    { from: 1_000, to: 2_000 },
    { from: 3_000, to: 3_603_000 },
  ];
  const { breaks, positionOf } = axisOf(extent, waits);
  expect(breaks).toMatchObject([waits[1]]);
  expect(
    [0, 1_000, 3_000, 1_803_000, 3_603_000, 3_609_000].map((at) => Math.round(100 * positionOf(at))),
  ).toEqual([0, 10, 30, 35, 40, 100]);

  const polls = Array.from({ length: 500 }, (_, at) => ({ from: 7_000 * at, to: 7_000 * at + 6_999 }));
  for (const each of [[], [extent], polls]) expect(axisOf(extent, each).positionOf(extent.to / 2)).toBe(0.5);
});

test('a timeline of thousands of items and polls is bounded, and keeps the failed and the slow', () => {
  const ids = Array.from({ length: 3_000 }, (_, at) => `roll[${at}]`);
  const tree = treeOf(
    ['poll', 'completed'],
    ['roll', 'completed'],
    ...ids.map((id) => [id, id === 'roll[2900]' ? FAILED : 'completed']),
  );
  const spansOf = (id: string) =>
    id === 'poll'
      ? ids.map((_, at) => ({ activity: 'work', from: at, to: at + 1 }))
      : tree.get(id)
        ? [{ activity: 'work', from: 0, to: id === 'roll[70]' ? 9 : 1 }]
        : [];
  const { bars, hidden } = barsOf(tree, spansOf, { now: 3_000, limit: 4 });
  expect([bars.map(({ id }) => id), hidden]).toEqual([['poll', 'roll', 'roll[70]', 'roll[2900]'], 2_998]);
  expect([bars[0].spans.length <= 80, bars[0].spans.at(-1).to]).toEqual([true, 3_000]);
});

test('no character of a command is hidden, and values lose their colours at any depth', () => {
  expect(withControlMarks('a\x1b[2K\rb\u202e\u200b c\u00a0\u{e0041}\t\né').join('|')).toBe(
    'a|\\x1b|[2K|\\r|b|\\u202e\\u200b| c|\\u00a0\\u{e0041}|\t\né',
  );
  const many = withControlMarks('a\0'.repeat(5_000));
  expect([many.length, many.join('')]).toEqual([401, 'a\\x00'.repeat(5_000)]);
  expect(plainValueText({ list: ['\x1b[31mred\x1b(B\x1b[m'] })).toBe('{"list":["red"]}');
});

test('a rule warning is said once, with every answer that it concerns', () => {
  const shared = shareWarnings([
    { value: 'retry', label: 'Retry' },
    { value: 'skip', label: 'Skip', warnings: ['x', 'x', 'y'] },
    { value: 'abort', label: 'Abort', warnings: ['x'] },
  ]);
  expect(shared.map(({ lead, warnings }) => `${lead}: ${warnings}`)).toEqual([
    'Rule warning for “Skip”, “Abort”: x',
    'Rule warning for “Skip”: y',
  ]);
});

test("a rerun's plan folds long stretches of kept steps, and never one that runs or has an undo", () => {
  const steps = Array.from({ length: 1_000 }, (_, at) => ({
    step_id: `roll[${at}]`,
    steps: [],
    kept: at === 600 ? undefined : { finished_at: at === 7 ? '2030' : '2031' },
    undo: at === 997 ? {} : undefined,
  }));
  const [{ steps: folded }] = withKeptFolded([{ step_id: 'roll', steps }]);
  expect(folded.map(({ step_id }) => step_id)).toEqual([
    'roll[0] to roll[599]',
    'roll[600]',
    'roll[601] to roll[996]',
    'roll[997]',
    'roll[998]',
    'roll[999]',
  ]);
  expect([folded[0].kept, toExecute(folded)]).toEqual([{ finished_at: '2030' }, ['roll[600]']]);
});
