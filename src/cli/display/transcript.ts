import { styleText } from 'node:util';
import {
  abandoningNote,
  cancellingNote,
  cleanUpNote,
  OVERDUE,
  pauseNote,
  pausingNote,
} from '../../client/run-notes.js';
import { stepsOf, type RunView, type StepView } from '../../client/run-view.js';
import type { OutputStream, RunEvent } from '../../protocol/events.js';
import { usageNote } from '../../protocol/investigation.js';
import type { JsonObject } from '../../protocol/json.js';
import { isInUndo, splitStepId } from '../../protocol/step-path.js';
import { truncationNote } from '../../protocol/truncation.js';
import { argumentsSuffix, callResultLines, refusalLines, saidRows } from './model-text.js';
import { detailLines } from './question-details.js';
import { splitReport } from '../../util/split-report.js';
import { reportText } from './report.js';
import { outputText, plainLine, plainText } from './safe-text.js';
import { screen } from './screen.js';
import { breachLines, commentText, descriptionLines, detailText, nameText, undoLines } from './step-text.js';
import {
  bold,
  counted,
  dim,
  durationBound,
  elapsed,
  inColourOf,
  indented,
  questionText,
  valueLines,
  valueText,
} from './wording.js';

const MARGINS = { stdout: dim('  │ '), stderr: styleText('yellow', '  ┃ ') };

/** Piped, a step's lines stand exactly as it printed them, so that `grep` and `diff` can use them. */
const GUTTER = screen.isTerminal ? MARGINS : { stdout: '', stderr: '' };

const ITEM_LENGTH = 80;

const ASKING_TYPES = new Set(['prompt', 'prompt_secret', 'approval', 'manual']);

const MARKS = { completed: '✓', skipped: '-', cancelled: '■', failed: '✗' } as const;

/** The transcript's text for an event, given a view that includes it. An unfinished line has none. */
export function transcriptOf(event: RunEvent, view: RunView): string | undefined {
  switch (event.event) {
    case 'stdout':
    case 'stderr':
      return event.partial ? undefined : outputLine(view, event.step_id, event.event, event.line);
    case 'run_started':
      return `${bold(plainLine(event.title))} ${dim(`(${event.playbook})`)}\n${dim(`run ${event.run_id}`)}\n`;
    case 'subrun_started':
      return `  ↳ ${plainLine(event.title)} ${dim(`(${event.playbook}, run ${event.run_id})`)}`;
    case 'subrun_completed': {
      // The calling step's own ending follows, and says how it went. What it left undone is listed at the run's end.
      const { own } = splitReport(event);
      return own ? indented(reportText(own)) : undefined;
    }
    case 'step_started': {
      const attempt = event.attempt > 1 ? `, attempt ${event.attempt}` : '';
      const step = view.live.get(event.step_id)!;
      const head = `${stepTitle(view, step)} ${dim(`(${plainLine(factsOf(step))}${attempt})`)}`;
      // A step that asks has its description shown with its question.
      const isDescribed = event.attempt === 1 && !ASKING_TYPES.has(event.type) && !step.part;
      return [
        head,
        ...descriptionLines(isDescribed ? event.description : '').map((line) => `  ${line}`),
      ].join('\n');
    }
    case 'step_postponed':
      return dim(`  … ${nameOf(view, event.step_id)} is postponed, and has executed nothing.`);
    case 'run_pausing':
      return styleText('yellow', `  ! The run ${pausingNote(plainLine(event.actor))}`);
    case 'run_unpaused':
      return dim(`  The run is no longer paused.`);
    case 'step_waiting': {
      const pause = elapsed(event.ts, event.wake_at);
      const name = workingSteps(view) > 1 ? `${nameOf(view, event.step_id)}: ` : '';
      return dim(`  … ${name}${plainLine(pauseNote(event.error?.message))} ${pause}.`);
    }
    case 'run_overdue':
      return styleText('yellow', `  ! The run is overdue. ${OVERDUE}`);
    case 'subrun_overdue':
      return styleText('yellow', `  ! Sub-run ${event.run_id} is overdue. ${OVERDUE}`);
    case 'run_cancelling':
      return styleText(
        'yellow',
        `  ! The run ${cancellingNote(plainLine(event.actor))} ${cleanUpNote(view)}`,
      );
    case 'run_abandoning':
      return styleText('yellow', `  ! The run ${abandoningNote(plainLine(event.actor))}`);
    // If the whole run is being stopped, that has been printed already and covers its sub-runs.
    case 'subrun_cancelling':
      if (view.cancelRequestedBy) return undefined;
      return styleText('yellow', `  ! Sub-run ${event.run_id} ${cancellingNote(plainLine(event.actor))}`);
    case 'subrun_abandoning':
      if (view.abandonRequestedBy) return undefined;
      return styleText('yellow', `  ! Sub-run ${event.run_id} ${abandoningNote(plainLine(event.actor))}`);
    case 'awaiting_lock':
      return dim(`  … Waiting for the lock "${plainLine(event.key)}", which run ${event.blocked_by} holds.`);
    case 'awaiting_input': {
      // The last lines of a step that has failed are just above.
      const text = [questionText(event), ...detailLines({ ...event, last_lines: [] })].join('\n');
      return `  ${inColourOf('awaiting_input', '?')} ${indented(text, '    ').trimStart()}`;
    }
    case 'input_received': {
      const more = event.approvals_needed
        ? `; waiting for ${counted(event.approvals_needed, 'more approval')}`
        : '';
      // The answer to a `prompt` step is shown as that step ends.
      const isOwn = view.live.get(event.step_id)?.answers?.at(-1)?.reason === 'prompt';
      const choice = isOwn || event.value === undefined ? '' : `${plainLine(valueText(event.value))}, `;
      return (
        dim(`  ${choice}answered by ${plainLine(event.actor)}${more}`) +
        detailText(event.detail) +
        commentText(event.comment)
      );
    }
    case 'step_completed': {
      const step = view.ended!.step;
      if (step.part) return partEnding(view, step, event.outputs);
      const answer = step.type === 'prompt' ? event.outputs.value : undefined;
      return stepEnding(view, step) + (answer === undefined ? '' : `: ${plainLine(valueText(answer))}`);
    }
    case 'run_completed':
      return runEnding(view, MARKS[event.state]);
    default:
      return undefined;
  }
}

export function outputLine(view: RunView, stepId: string, stream: OutputStream, line: string): string {
  const source = view.live.size > 1 && workingSteps(view) > 1 ? dim(`${nameOf(view, stepId)}: `) : '';
  if (stream === 'stdout' && view.live.get(stepId)?.part === 'turn')
    return saidRows(line)
      .map((row) => `  ${source}${row}`)
      .join('\n');
  // A call may print its arguments, which are the model's words.
  return (isOfModel(view, stepId) ? MARGINS : GUTTER)[stream] + source + outputText(line);
}

/** Whether a model has called this step, or the sub-run that it is in. */
function isOfModel(view: RunView, stepId: string): boolean {
  if (view.live.get(stepId)?.part) return true;
  const { subrunId } = splitStepId(stepId);
  const caller = subrunId && [...view.live.values()].find((step) => step.subrunId === subrunId);
  return caller ? isOfModel(view, caller.id) : false;
}

function partEnding(view: RunView, step: StepView, outputs: JsonObject): string {
  if (step.part === 'approval' && step.state === 'failed:rejected')
    return styleText(
      'yellow',
      `  ${MARKS.failed} ${nameOf(view, step.id)} rejected, so the call does not run`,
    );
  // What a command prints has been shown as it came.
  const result = step.part === 'call' && !('stdout' in outputs) ? callResultLines(outputs) : [];
  const lines = [...result, ...refusalLines(step.turn?.calls ?? [])];
  return [...lines.map((line) => `  ${line}`), stepEnding(view, step)].join('\n');
}

export function stepTitle(view: RunView, step: StepView): string {
  // The id of a nested step is a path, and its index says nothing of the run's progress.
  const isCounted = !/[/[]/.test(step.id) && step.index < (view.stepCount ?? 0);
  const progress = isCounted ? `${styleText('cyan', `[${step.index + 1}/${view.stepCount}]`)} ` : '';
  const item = step.item === undefined ? '' : ` ${plainLine(valueText(step.item)).slice(0, ITEM_LENGTH)}`;
  return progress + bold(nameOf(view, step.id)) + item + argumentsSuffix(step.args) + nameText(step.name);
}

function factsOf({ type, target, count }: StepView): string {
  if (count !== undefined) return counted(count, type === 'for_each' ? 'item' : 'step');
  return type === 'sleep' || type === 'set' || type === 'manual' ? type : `${type} on ${target}`;
}

/** A step's display name. In a sub-run the caller's name replaces the sub-run's id, as in `release/push`. */
function nameOf(view: RunView, stepId: string): string {
  for (const { id, subrunId } of view.live.values()) {
    if (subrunId && stepId.startsWith(`${subrunId}/`))
      return nameOf(view, id) + plainLine(stepId.slice(subrunId.length));
  }
  return plainLine(stepId);
}

/** A step that only waits for its sub-run, or for the steps in it, prints nothing of its own. */
function workingSteps(view: RunView): number {
  return [...view.live.values()].filter((step) => !holdsOthers(step)).length;
}

function holdsOthers({ subrunId, count, made }: StepView): boolean {
  return subrunId !== undefined || count !== undefined || made !== undefined;
}

function stepEnding(view: RunView, step: StepView): string {
  const title = step.startedAt ? '' : `${stepTitle(view, step)}\n`;
  const time = step.startedAt
    ? dim(` in ${durationBound(step)}${elapsed(step.startedAt, step.finishedAt)}`)
    : '';
  const outcome = outcomeOf(step);
  const overlappedOthers =
    workingSteps(view) > 0 || (view.ended?.earlier?.step.finishedAt ?? '') > (step.startedAt ?? '');
  const name = step.startedAt && (holdsOthers(step) || overlappedOthers) ? `${nameOf(view, step.id)} ` : '';
  const words = outcome === 'failed' ? step.state.replace(/:(.*)/, ' ($1)') : outcome;
  const ending = `${title}  ${inColourOf(step.state, `${MARKS[outcome]} ${name}${words}`)}`;
  const age = step.keptFrom ? `, ${elapsed(step.keptFrom, step.finishedAt)} before` : '';
  if (step.kept) return `${ending} ${dim(`in the earlier run${age}`)}`;
  if (outcome === 'skipped') return ending;
  const why =
    outcome === 'failed' && step.error ? `\n${indented(plainText(step.error.message), '    ')}` : '';
  const cut = step.truncated ? `\n    ${styleText('yellow', plainLine(truncationNote(step.truncated)))}` : '';
  const used = step.made || step.part ? usageNote(step.usage, step.made) : undefined;
  return ending + time + (used ? dim(` (${used})`) : '') + cut + why;
}

function outcomeOf({ state }: StepView): keyof typeof MARKS {
  if (state === 'completed' || state === 'skipped') return state;
  return state === 'failed:cancelled' ? 'cancelled' : 'failed';
}

function runEnding(view: RunView, mark: string): string {
  const steps = stepsOf(view);
  const subruns = new Set(steps.map(({ subrunId }) => subrunId));
  const outcomes = steps
    .filter(
      ({ id, count, part }) =>
        count === undefined && !part && !isInUndo(id) && !subruns.has(id.split('/')[0]),
    )
    .map(outcomeOf);
  const tally = Object.keys(MARKS)
    .map((outcome) => ({ outcome, count: outcomes.filter((other) => other === outcome).length }))
    .filter(({ count }) => count > 0)
    .map(({ outcome, count }, at) => `${at === 0 ? counted(count, 'step') : count} ${outcome}`);
  const time = view.startedAt ? ` in ${elapsed(view.startedAt, view.finishedAt)}` : '';
  const verdict = bold(inColourOf(view.state, `${mark} Run ${view.state}`));
  const report = splitReport(view);
  return [
    ...(report.own ? ['', reportText(report.own)] : []),
    ...valueLines('Outputs', view.outputs),
    ...undoLines(view),
    ...breachLines(report),
    '',
    verdict + dim(time + (tally.length > 0 ? ` (${tally.join(', ')})` : '')),
    ...(view.error ? [indented(plainText(view.error.message))] : []),
  ].join('\n');
}
