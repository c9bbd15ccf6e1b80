// A loop as a table: a row for each item that has begun, and a column for each step of its group.
import type { StepView } from '#client/run-view';
import { lastPartOf } from '#protocol/step-path';
import { hostOf, itemTextOf } from '../step-place';
import { hasFailed, isHeld, isQuiet, type StepTree } from '../step-tree';

/** In the order in which rows are listed. */
export const STANDINGS = [
  'failed',
  'waiting',
  'running',
  'stopped',
  'done with failures',
  'undone',
  'done',
] as const;
export type Standing = (typeof STANDINGS)[number];

export interface Row {
  readonly item: StepView;
  /** Its element, or else its host, or else its index. */
  readonly label: string;
  readonly standing: Standing;
}

export interface LoopGrid {
  readonly rows: readonly Row[];
  /** The last parts of the ids of the group's steps. Empty for a loop of a single step. */
  readonly columns: readonly { readonly key: string; readonly name: string }[];
  readonly counts: Readonly<Record<Standing, number>>;
  readonly notStarted: number;
}

export function gridOf(tree: StepTree, loop: StepView): LoopGrid {
  const counts = Object.fromEntries(STANDINGS.map((standing) => [standing, 0])) as Record<Standing, number>;
  const columns: string[] = [];
  const names = new Map<string, string>();
  const rows = itemsOf(tree, loop).map((item): Row => {
    const steps = tree.childrenOf(item.id).map((id) => tree.get(id)!);
    // A single step has its undo below it, or a model's turns. Those make no columns.
    if (item.type === 'group' || item.type === 'subplaybook' || item.type === undefined)
      addColumns(
        columns,
        names,
        steps.filter(({ id, part }) => !part && !tree.isInUndo(id)),
      );
    const standing = standingOf(tree, item);
    counts[standing]++;
    const host = [item, ...steps].map(hostOf).find(Boolean);
    return { item, standing, label: itemTextOf(item) || host || item.id.slice(item.id.lastIndexOf('[')) };
  });
  rows.sort((a, b) => STANDINGS.indexOf(a.standing) - STANDINGS.indexOf(b.standing));
  return {
    rows,
    columns: columns.map((key) => ({ key, name: names.get(key) ?? key })),
    counts,
    notStarted: Math.max(0, (loop.count ?? 0) - rows.length),
  };
}

/** The step of this item in this column, if the item has come to it. */
export function cellOf(tree: StepTree, item: StepView, key: string): StepView | undefined {
  return tree.get(`${item.subrunId ?? item.id}/${key}`);
}

/** What a cell with no step shows. A rerun tells nothing of the steps within an item that it has kept. */
export function stateOfEmptyCell(item: StepView, knowsEveryStep: boolean): string {
  if (item.kept) return 'kept';
  if (!knowsEveryStep) return 'not_loaded';
  return item.finishedAt ? 'not_reached' : 'pending';
}

/** The loop that most needs looking at: one that is live, else one with a failure, else the latest. Never an inner one. */
export function loopToShow(tree: StepTree, loops: readonly StepView[]): StepView | undefined {
  const outermost = loops.filter(({ id }) => loopAround(tree, tree.parentOf(id)) === undefined);
  return (
    outermost.findLast((loop) => !loop.finishedAt) ??
    outermost.findLast((loop) => hasFailed(loop) || tree.toleratedWithin(loop.id) > 0) ??
    outermost.at(-1)
  );
}

/** The innermost loop that this step is, or is within. */
export function loopAround(tree: StepTree, id: string): string | undefined {
  if (id === '') return undefined;
  return tree.isLoop(id) ? id : loopAround(tree, tree.parentOf(id));
}

function itemsOf(tree: StepTree, loop: StepView): StepView[] {
  return tree.childrenOf(loop.id).flatMap((id) => (id.endsWith(']') ? tree.get(id)! : []));
}

/** Items skip and fail at different steps, so a new column goes after the one that its item came from. */
function addColumns(columns: string[], names: Map<string, string>, steps: readonly StepView[]): void {
  let previous: string | undefined;
  for (const { id, name } of steps) {
    const key = lastPartOf(id);
    if (!names.has(key)) columns.splice(previous === undefined ? 0 : columns.indexOf(previous) + 1, 0, key);
    // A name that has the item in it differs from row to row, and so cannot head a column.
    names.set(key, name !== undefined && (names.get(key) ?? name) === name ? name : key);
    previous = key;
  }
}

function standingOf(tree: StepTree, step: StepView): Standing {
  const { id, state, prompt } = step;
  if (hasFailed(step) || isHeld(step)) return 'failed';
  if (prompt) return 'waiting';
  if (state === 'failed:cancelled') return 'stopped';
  if (tree.isUndone(id)) return 'undone';
  if (isQuiet(step)) return tree.toleratedWithin(id) > 0 ? 'done with failures' : 'done';
  // A step within it that has failed and is not held may have been tolerated, so that decides nothing yet.
  const inner = tree
    .childrenOf(id)
    .map((child) => tree.get(child)!)
    .filter((child) => child.prompt || child.state === 'running')
    .map((child) => standingOf(tree, child));
  return (['failed', 'waiting'] as const).find((standing) => inner.includes(standing)) ?? 'running';
}
