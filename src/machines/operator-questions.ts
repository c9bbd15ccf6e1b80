// The questions that the runtime itself asks about a step, and the answers that each takes.
import type { Failure } from '../protocol/errors.js';
import type { Prompt, PromptReason, RetryApproval } from '../protocol/events.js';
import { RULES_AT_RISK } from '../protocol/rules.js';
import { freezeText, type Freeze } from '../protocol/freeze.js';
import type { ConfirmChoice } from '../protocol/page.js';
import type { Question } from '../protocol/step-type.js';
import type { Reference } from '../spec/expression/names.js';
import { holdsApproval, type Procedure, type Step } from '../spec/playbook.js';
import type { Rule } from '../spec/rules.js';
import { nameOfStep } from '../spec/scope.js';
import { holdsBlock, isTurn, stepsAfter, type Place } from './outline.js';
import { restoreApprovalAt, retryApprovalAt, type ApprovalFacts } from './retry-approval.js';

export type Choice = 'resume' | 'retry' | 'continue' | 'step' | 'undo' | 'override' | ConfirmChoice;

/** A question, with the further fields of its prompt. */
export type OperatorQuestion = Question &
  Pick<Prompt, 'effects' | 'in_undo' | 'error' | 'last_lines' | 'retry_approval' | 'next_step' | 'confirm'>;

const MOST_NAMED = 10;

/** How the failure begins when the worker itself went away, and not just its link to the step. */
export const RESTARTS = {
  died: 'The worker stopped during this step',
  shutDown: 'The worker was shut down before the step ended',
} as const;

export function recoveryQuestion(
  facts: ApprovalFacts,
  place: Place,
  failure: Failure | null,
): OperatorQuestion {
  const text = wordingOf(place, failure?.message ?? RESTARTS.died);
  const question = questionAbout(facts.procedure, place, 'recovery', text, {
    resume: 'Runs the step again from its beginning.',
    ...(maySkip(place) && { skip: 'Goes on with no result from it.' }),
    abort: abortAt(place),
  });
  return withRetryApproval(question, retryApprovalAt(facts, place));
}

export function restoreQuestion(facts: ApprovalFacts, place: Place): OperatorQuestion {
  const text =
    `The database has been restored, so step ${place.path} and later ones may have run since the backup was taken. ` +
    'If it has run, skip it, and the next step asks too. Resume runs it, and the run then goes on by itself. ' +
    'Abort ends the run.';
  const question = questionAbout(facts.procedure, place, 'recovery', text, {
    resume: 'Runs the step, and the run goes on by itself.',
    skip: 'Takes the step to have run, and asks about the next.',
    abort: abortAt(place),
  });
  return withRetryApproval(question, restoreApprovalAt(facts, place));
}

function withRetryApproval(question: OperatorQuestion, rules: RetryApproval | undefined): OperatorQuestion {
  return rules ? { ...question, retry_approval: rules } : question;
}

/** No question offers to skip an approval. Nor a model's turn, without which its step could only fail. */
export function maySkip(place: Place): boolean {
  return !(holdsApproval(place.step) || place.step.approves || isTurn(place));
}

export function abortAt({ inUndo, inFinally }: Place): string {
  if (inUndo) return 'Stops the undoing, and leaves the earlier steps as they are.';
  return inFinally
    ? 'Fails the run. The rest of its clean-up still runs.'
    : 'Fails the run, after its clean-up.';
}

export function failureQuestion(
  facts: ApprovalFacts,
  place: Place,
  { error, lastLines }: { error: Failure; lastLines: readonly string[] },
): OperatorQuestion {
  const { step, path } = place;
  const skip = place.undoes
    ? `Gives up this undo, so step ${place.undoes.path} stays applied, and goes on with the clean-up.`
    : step.script?.carries
      ? 'Goes on, with the variables and the folder that it had come to.'
      : 'Goes on without it.';
  const text = `Step ${path} failed: ${asSentence(error.message)}`;
  const question = questionAbout(facts.procedure, place, 'failure', text, {
    retry: step.confirm
      ? 'Shows it again, to be run, edited or done by hand.'
      : `Runs ${step.group || step.subplaybook ? 'all of its steps' : 'it'} again.`,
    ...(maySkip(place) && { skip }),
    abort: abortAt(place),
  });
  return withRetryApproval({ ...question, error, last_lines: lastLines }, retryApprovalAt(facts, place));
}

/** `fault` is why the step would fail before it ran, if it would. */
export function pauseQuestion(
  procedure: Procedure,
  place: Place,
  fault: Failure | undefined,
): OperatorQuestion {
  const warning = fault ? ` That step would fail: ${asSentence(fault.message)}` : '';
  const abort = place.inFinally
    ? 'Leaves it out and cancels the run, which asks about the rest of its clean-up.'
    : 'Cancels the run, which then does its clean-up.';
  const stays = place.undoes ? `, so step ${place.undoes.path} stays applied` : '';
  return questionAbout(procedure, place, 'paused', `The run is paused before step ${place.path}.${warning}`, {
    continue: 'Goes on with the run.',
    step: `${holdsBlock(place) ? 'Goes into' : 'Runs'} this one, and asks again.`,
    ...(maySkip(place) && { skip: `Leaves it out${stays}, and asks again.` }),
    abort: place.inUndo ? abortAt(place) : abort,
  });
}

/** The run does not go on by itself when the freeze ends: its approval may be days old by then, and nobody watching. */
export function freezeQuestion(
  procedure: Procedure,
  place: Place,
  freezes: readonly Freeze[],
): OperatorQuestion {
  const text = `Step ${place.path} is the run's first destructive step. ${freezeText(freezes)}`;
  const mayOverride = freezes.every(({ override_groups }) => override_groups.length > 0);
  return questionAbout(procedure, place, 'freeze', text, {
    ...(mayOverride && {
      override: 'Goes on in the freeze. The comment must give the reason, which is audited.',
    }),
    continue: 'Goes on, and is taken only once the freeze has ended.',
    abort: place.inUndo ? abortAt(place) : 'Cancels the run, which then does its clean-up.',
  });
}

/** After an abort the clean-up runs unasked, unless it was a step of the clean-up that the operator refused. */
export function staysPaused({ next_step }: Prompt, choice: Choice): boolean {
  return choice === 'abort' ? next_step?.is_clean_up === true : choice !== 'continue';
}

/** For the undo of a step that was interrupted, or else of one that a rerun has kept. `fault` is as for a pause. */
export function undoQuestion(
  { undoes }: Place,
  { isKept, fault }: { isKept: boolean; fault: Failure | undefined },
): OperatorQuestion {
  const doubt = isKept
    ? `Step ${undoes?.path} was done by an earlier run, and this one only kept its result.`
    : `Step ${undoes?.path} was interrupted, so it may or may not have run, and its undo has no result to read.`;
  const warning = fault ? ` The undo would fail: ${asSentence(fault.message)}` : '';
  const question = `${doubt}${warning} Undo it, or skip its undo and leave it as it is?`;
  const effects = {
    undo: fault ? 'Tries this undo, which would fail before it does anything.' : 'Runs this undo.',
    skip: 'Leaves the step as it is, and goes on with the clean-up.',
  };
  const schema = { type: 'enum', values: Object.keys(effects) };
  return { reason: 'undo', question, schema, effects, in_undo: true };
}

/** The later steps that need this one's result. */
export function readersOf(procedure: Procedure, place: Place): string[] {
  return [
    ...stepsAfter(procedure, place).flatMap(({ path, step }) =>
      needs(step.reads, place.step, step.when?.source) ? path : [],
    ),
    ...(needs(procedure.endReads, place.step) ? ["the run's outputs or report"] : []),
  ];
}

/** The question has no default answer, since the runtime never guesses. */
export function questionAbout(
  procedure: Procedure,
  place: Place,
  reason: PromptReason,
  text: string,
  effects: Partial<Record<Choice, string>>,
): OperatorQuestion {
  const readers = readersOf(procedure, place);
  const named = [...readers.slice(0, MOST_NAMED), ...(readers.length > MOST_NAMED ? ['others'] : [])].join(
    ', ',
  );
  // Lists and notifications show only the question, and whoever answers reads what stands beside the choice.
  const warning = named && effects.skip ? ` If it is skipped, these will miss its output: ${named}.` : '';
  return {
    reason,
    question: text + warning,
    schema: { type: 'enum', values: Object.keys(effects) },
    effects: warning ? { ...effects, skip: effects.skip + warning } : effects,
    ...(place.inUndo && { in_undo: true }),
  };
}

/** Adds to a question that offers `skip` which of the playbook's rules that goes against. */
export function withRulesAtRisk<Asked extends Pick<Prompt, 'question' | 'effects'>>(
  asked: Asked,
  rules: readonly Rule[],
): Asked {
  const { question, effects } = asked;
  if (rules.length === 0 || effects?.skip === undefined) return asked;
  const named = rules.slice(0, MOST_NAMED).map(({ written }) => written);
  const warning = `${RULES_AT_RISK}${rules.length === 1 ? 'the rule' : 'the rules'} ${named.join(', ')}.`;
  return { ...asked, question: question + warning, effects: { ...effects, skip: effects.skip + warning } };
}

function asSentence(text: string): string {
  return text.trimEnd().replace(/\.?$/, '.');
}

function wordingOf(place: Place, cause: string): string {
  const isRestart = Object.values(RESTARTS).some((start) => cause.startsWith(start));
  const how = isRestart ? ' by a restart.' : `. ${asSentence(cause)}`;
  const doubt = how.includes('may or may not') ? 'Work' : 'The step may or may not have run, and work';
  const skip = maySkip(place) ? ' skip it,' : '';
  return (
    `Step ${place.path} was interrupted${how} Resume from this step,${skip} or abort the run? ` +
    `${doubt} that it detached or ran with sudo may still be running.`
  );
}

/** Whether these reads need the step's result. An expression does not if it, or its step's `when`, first tests that the result is there. */
function needs(reads: readonly Reference[], { id, names }: Step, when?: string): boolean {
  const about = reads.filter(({ root, name = '' }) =>
    root === 'outputs' ? names.includes(name) : root === 'steps' && name === nameOfStep(id),
  );
  const careful = new Set(
    about.flatMap(({ root, isTest, expression }) => (isTest || root === 'steps' ? expression : [])),
  );
  return !careful.has(when) && about.some(({ expression }) => !careful.has(expression));
}
