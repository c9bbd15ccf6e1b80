// Chooses the rows of a timeline, so that it has a bounded size however large the run is.
import type { StepView } from '#client/run-view';
import { RERUN_QUESTION_ID } from '#protocol/events';
import { hasFailed, type StepTree } from '../step-tree';
import { LOCK, type Activity, type Span, type Stretch } from './time-ledger';

/** A step that has polled for hours has more spans than the bar has pixels. */
const MOST_SPANS = 80;
const ASKING_TYPES = new Set(['prompt', 'prompt_secret', 'approval', 'manual']);

type EndedSpan = Span & Stretch;

export interface Bar {
  readonly id: string;
  readonly depth: number;
  readonly ms: number;
  /** How much of that it waited for a person. */
  readonly peopleMs: number;
  readonly spans: readonly EndedSpan[];
}

/** The steps in the order of the tree. Past `limit` it keeps failed, live and long ones, and those around them. */
export function barsOf(
  tree: StepTree,
  spansOf: (id: string) => readonly Span[],
  { now, limit }: { now: number; limit: number },
): { bars: Bar[]; hidden: number } {
  const all: { id: string; depth: number; ms: number; isUrgent: boolean }[] = [];
  const visit = (id: string, depth: number): void => {
    const spans = spansOf(id);
    const [first, last] = [spans[0], spans.at(-1)];
    if (first && last)
      all.push({
        id,
        depth,
        ms: (last.to ?? now) - first.from,
        isUrgent: !last.to || hasFailed(tree.get(id)),
      });
    for (const child of tree.childrenOf(id)) visit(child, depth + 1);
  };
  for (const id of [LOCK, RERUN_QUESTION_ID, ...tree.childrenOf('')]) visit(id, 0);

  const kept = new Set<string>();
  for (const { id } of all.toSorted((a, b) => Number(b.isUrgent) - Number(a.isUrgent) || b.ms - a.ms)) {
    if (kept.size >= limit) break;
    for (let each = id; each !== '' && !kept.has(each); each = tree.parentOf(each)) kept.add(each);
  }
  const bars = all
    .filter(({ id }) => kept.has(id))
    .map(({ id, depth, ms }): Bar => {
      const spans = spansOf(id).map((span) => ({ ...span, to: span.to ?? now }));
      return { id, depth, ms, peopleMs: timeOn('people', spans), spans: thinned(spans) };
    });
  return { bars, hidden: all.length - bars.length };
}

/** For a run whose events have gone. A step's row has only its latest attempt, from start to end. */
export function spansFromRow(tree: StepTree, step: StepView | undefined): Span[] {
  if (!step?.startedAt || step.kept) return [];
  const own = ASKING_TYPES.has(step.type ?? '') ? 'people' : step.type === 'sleep' ? 'delay' : 'work';
  const isAround = step.subrunId || tree.childrenOf(step.id).some((id) => !tree.isInUndo(id));
  const to = step.finishedAt ? Date.parse(step.finishedAt) : undefined;
  return [{ activity: isAround ? 'around' : own, from: Date.parse(step.startedAt), to }];
}

function timeOn(activity: Activity, spans: readonly Span[]): number {
  return spans.reduce(
    (sum, { activity: own, from, to = from }) => sum + (own === activity ? to - from : 0),
    0,
  );
}

/** Joins neighbours, each run of which takes the activity that it spent most time on. */
function thinned(spans: readonly EndedSpan[]): EndedSpan[] {
  const size = Math.ceil(spans.length / MOST_SPANS);
  return Array.from({ length: Math.ceil(spans.length / size) }, (_, at) => {
    const joined = spans.slice(at * size, (at + 1) * size);
    const [activity = 'work'] = [...new Set(joined.map((span) => span.activity))].sort(
      (a, b) => timeOn(b, joined) - timeOn(a, joined),
    );
    return { activity, from: joined[0]!.from, to: joined.at(-1)!.to };
  });
}
