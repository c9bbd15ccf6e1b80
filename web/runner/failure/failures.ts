// Finds the steps to blame for a failure, however deep in loops and sub-runs they are.
import type { StepView } from '#client/run-view';
import type { Failure } from '#protocol/errors';
import type { StepTree } from '../step-tree';

/**
 * The failed steps below `outer` that have no failed step within them. One whose group, loop or sub-run completed was
 * tolerated, and is left out. A failed undo always counts.
 */
export function culpritsWithin(tree: StepTree, outer: string): StepView[] {
  return tree.childrenOf(outer).flatMap((id) => {
    const step = tree.get(id)!;
    // The sub-run of an earlier attempt is still listed below its caller.
    const { subrunId } = tree.get(outer) ?? {};
    if (subrunId && !id.startsWith(`${subrunId}/`) && !tree.isInUndo(id)) return [];
    const inner = culpritsWithin(tree, id);
    const undos = inner.filter((each) => tree.isInUndo(each.id));
    if (!tree.hasFailed(id)) return step.state === 'completed' ? undos : inner;
    // An undo that failed afterwards is not why its step did.
    const causes = tree.isInUndo(id) ? inner.length : inner.length - undos.length;
    return causes > 0 ? inner : [step, ...inner];
  });
}

/**
 * The culprits of an ended run, with those in the step that its error names first. The run's own steps go in order, so
 * a failure before the step at which it stopped was tolerated, and is left out.
 */
export function culpritsOfRun(tree: StepTree, error: Failure | null | undefined): StepView[] {
  const named = /^Step (\S+) failed/.exec(error?.message ?? '')?.[1];
  const rank = ({ id }: StepView): number => {
    if (named === undefined) return 0;
    return tree.isWithin(id, named) ? 0 : tree.topOf(id) === tree.topOf(named) ? 1 : 2;
  };
  const own = tree.childrenOf('');
  const stoppedAt =
    named === undefined
      ? own.findIndex((id) => tree.get(id)?.state === 'failed:cancelled')
      : own.indexOf(tree.topOf(named));
  const passed = new Set(own.slice(0, Math.max(0, stoppedAt)));
  return culpritsWithin(tree, '')
    .filter(({ id }) => tree.isInUndo(id) || !passed.has(tree.topOf(id)))
    .sort((a, b) => rank(a) - rank(b));
}
