// Finds the steps to blame for a failure, however deep in loops and sub-runs they are.
import type { StepView } from '#client/run-view';
import type { Prompt } from '#protocol/events';
import { hasFailed, isQuiet, type StepTree } from '../step-tree';

/**
 * The failed steps below `outer` that have no failed step within them, in the order in which they failed, so that a
 * cause comes before its clean-up. A failure that the run went past is left out, but a failed undo always counts.
 * The empty id gives those of the whole run. Nothing is blamed until the server has said which steps were `tolerated`.
 */
export function culpritsWithin(
  tree: StepTree,
  outer: string,
  tolerated: ReadonlySet<string> | undefined,
): StepView[] {
  if (!tolerated) return [];
  const endOf = ({ finishedAt }: StepView): number => (finishedAt ? Date.parse(finishedAt) : Infinity);
  return collect(tree, outer, tolerated).sort((a, b) => endOf(a) - endOf(b));
}

function collect(tree: StepTree, outer: string, tolerated: ReadonlySet<string>): StepView[] {
  const { subrunId } = tree.get(outer) ?? {};
  return tree.childrenOf(outer).flatMap((id) => {
    const step = tree.get(id)!;
    const isInUndo = tree.isInUndo(id);
    const isUndo = isInUndo && !tree.isInUndo(outer);
    // The sub-run of an earlier attempt is still listed below its caller.
    if (subrunId && !id.startsWith(`${subrunId}/`) && !isUndo) return [];
    const inner = collect(tree, id, tolerated);
    const ofUndos = isInUndo ? [] : inner.filter((each) => tree.isInUndo(each.id));
    if (isQuiet(step) || (tolerated.has(id) && !isUndo)) return ofUndos;
    // An undo that failed afterwards is not why its step did.
    return hasFailed(step) && inner.length === ofUndos.length ? [step, ...inner] : inner;
  });
}

/** A card's heading says which step has failed, so the question below it begins at the reason. */
export function withoutStepName(prompt: Prompt): Prompt {
  const { reason, question, error } = prompt;
  const at = reason === 'failure' && error ? question.indexOf(error.message.trimEnd()) : -1;
  return at > 0 ? { ...prompt, question: question.slice(at) } : prompt;
}
