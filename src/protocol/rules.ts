// How the breach of a playbook's rule is put into words, before it happens and after.
import type { LeftUndone, RuleBreach, UndoReport } from './events.js';

type Quote = (text: string) => string;

const WHY_LEFT_UNDONE: Readonly<Record<LeftUndone['reason'], string>> = {
  not_started: 'did not start',
  not_completed: 'did not complete',
  excused: 'did not start, which the rule allows here',
};

/** What a run has done against its rules, under a heading for each kind. `quote` is applied to users' text. */
export function breachSections(
  { left_undone = [], broken_rules = [] }: Partial<UndoReport>,
  quote: Quote = (text) => text,
): { heading: string; lines: string[] }[] {
  const left = left_undone.map((each) =>
    sentence(each, `started, and ${quote(each.needs)} ${WHY_LEFT_UNDONE[each.reason]}`, quote),
  );
  const broken = broken_rules.map((each) => sentence(each, `started against ${quote(each.rule)}`, quote));
  return [
    { heading: 'Left undone', lines: left },
    { heading: 'Broken rules', lines: broken },
  ].filter(({ lines }) => lines.length > 0);
}

/** The same for a run that has only been simulated. */
export function breachWarnings({ left_undone = [], broken_rules = [] }: Partial<UndoReport>): string[] {
  const against = ({ rule, reason }: LeftUndone): string =>
    reason === 'excused' ? 'which the rule allows here' : `against ${rule}`;
  return [
    ...left_undone.map((each) => sentence(each, `would be left without ${each.needs}, ${against(each)}`)),
    ...broken_rules.map((each) => sentence(each, `would start against ${each.rule}`)),
  ];
}

function sentence(
  { step_id, target, item, message }: RuleBreach,
  predicate: string,
  quote: Quote = (text) => text,
): string {
  const where = target ? ` on ${quote(target)}` : item ? ` for ${quote(item)}` : '';
  return `Step ${quote(step_id)}${where} ${predicate}.${message ? ` ${quote(message)}` : ''}`;
}

/** Begins the last sentence of a question, and of its effect of `skip`, if skipping goes against a rule. */
export const RULES_AT_RISK = ' Skipping it may break ';
