import type { StepView } from '#client/run-view';
import { isHeld, type StepTree } from './step-tree';
import { ageText } from './words';

/** The state that a step's mark shows, and the words beside it. */
export function statusOf(step: StepView, steps: StepTree): { state: string; note: string } {
  const { id, state, prompt, error, wait } = step;
  if (prompt?.reason === 'paused') return { state: 'paused', note: 'next' };
  if (error && isHeld(step)) {
    const what = prompt?.reason === 'failure' ? 'failed' : 'interrupted';
    return { state: `failed:${error.code}`, note: `${what}, waiting for an answer` };
  }
  if (steps.isUndone(id)) return { state: 'undone', note: 'undone' };
  // A pause came as it was about to execute, or it has just been let go.
  if (state === 'running' && !step.startedAt) return { state: 'pending', note: '' };
  if (state === 'running' && onlyAsks(id, steps)) return { state: 'awaiting_input', note: '' };
  const tolerated = steps.toleratedWithin(id);
  if (tolerated > 0 && !step.kept) {
    const note = `${tolerated.toLocaleString()} ${tolerated === 1 ? 'failure' : 'failures'} tolerated`;
    return { state: 'completed_with_failures', note };
  }
  if (step.kept) return { state, note: `kept, ${ageText(step.keptFrom, step.finishedAt)}` };
  const answer = step.part === 'approval' && step.finishedAt ? step.answers?.at(-1) : undefined;
  if (answer)
    return { state, note: `${answer.value === 'approve' ? 'approved' : 'rejected'} by ${answer.actor}` };
  const refused = step.turn?.calls.filter((call) => call.refused !== undefined).length;
  if (refused) return { state, note: `${refused} ${refused === 1 ? 'call' : 'calls'} refused` };
  if (step.byHand) return { state, note: 'done by hand' };
  if (state === 'skipped') return { state, note: 'skipped' };
  return {
    state,
    note: wait?.reason === 'sleep' ? 'sleeping' : wait?.reason === 'retry' ? 'waiting to retry' : '',
  };
}

/** Every live step within this one waits for an answer, so nothing in it is at work. */
function onlyAsks(id: string, steps: StepTree): boolean {
  const live = steps.childrenOf(id).filter((child) => {
    const { prompt, state } = steps.get(child)!;
    return prompt || state === 'running';
  });
  return live.length > 0 && live.every((child) => steps.get(child)?.prompt || onlyAsks(child, steps));
}
