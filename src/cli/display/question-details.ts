import { styleText } from 'node:util';
import { repeatingChoice, type Prompt, type RetryApproval } from '../../protocol/events.js';
import { callToApprove } from '../../protocol/investigation.js';
import type { ScriptValue } from '../../protocol/page.js';
import { reportText } from './report.js';
import { outputText, plainLine } from './safe-text.js';
import { answerText, commandLines, descriptionLines } from './step-text.js';
import { dim, indented } from './wording.js';

/** What someone needs to know beside a question's own text, in order to answer it. */
export function detailLines(prompt: Prompt): string[] {
  const {
    description,
    last_lines: lastLines = [],
    next_step: next,
    retry_approval,
    confirm,
    answers = [],
  } = prompt;
  return [
    ...descriptionLines(description),
    ...(lastLines.length > 0 ? [dim('Its last lines:')] : []),
    ...lastLines.map((line) => dim('  │ ') + outputText(line)),
    ...(confirm?.prose ? [reportText(confirm.prose), ''] : []),
    ...(next && !(confirm && next.type === 'manual')
      ? nextStepLines(next, callToApprove(prompt) !== undefined)
      : []),
    ...(confirm?.values ?? []).map(valueLine),
    ...(confirm?.cautions ?? []).map((text) => styleText('yellow', `! ${plainLine(text)}`)),
    ...(retry_approval ? [retryRule(retry_approval, repeatingChoice(prompt))] : []),
    ...answers.map(answerText),
  ];
}

function nextStepLines(next: NonNullable<Prompt['next_step']>, isCall: boolean): string[] {
  const keys = commandLines(next.command);
  const hasTarget = !next.omits_target && (keys.length > 0 || next.target !== 'local');
  const facts = [
    hasTarget ? `${next.type} on ${next.target}` : next.type,
    ...(next.is_clean_up ? ['part of the clean-up'] : []),
  ];
  const warning = next.destructive ? styleText('red', ' destructive') : '';
  return [
    `${dim('It would run as')} ${plainLine(facts.join(', '))}${warning}`,
    // A model's arguments may hold lines of their own.
    ...keys.map((key) => indented(key, isCall ? dim('  │ ') : '  ')),
  ];
}

function valueLine({ written, value, is_needed }: ScriptValue): string {
  const state = is_needed ? 'has no value yet' : "is not set here, so it must be in the target's environment";
  return `${plainLine(written)} ${value === undefined ? dim(state) : `${dim('is')} ${plainLine(value)}`}`;
}

function retryRule({ approvers, allow_self }: RetryApproval, choice: string): string {
  const who = approvers.length > 0 ? `a member of ${plainLine(approvers.join(', '))}` : 'someone';
  return `This step could repeat destructive work, so only ${who}${allow_self ? '' : ' who did not start the run'} may ${choice} it.`;
}
