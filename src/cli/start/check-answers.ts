import type { PlaybookDetail } from '../../protocol/api.js';
import { UsageError } from '../exit-codes.js';
import type { AnswerSources } from '../follow/answerer.js';
import type { FoundPlaybook } from './find-playbook.js';

const ASKING_TYPES = new Set(['prompt', 'prompt_secret', 'approval']);

/** A misspelt `--answer` would otherwise come to light only when the run had got as far as the question. */
export function refuseUnknownAnswers(detail: PlaybookDetail, { given }: AnswerSources): void {
  const ids = questionsOf(detail);
  const unknown = [...(given?.keys() ?? [])].filter((id) => !ids.includes(id));
  if (unknown.length === 0) return;
  const known =
    ids.length > 0 ? `The steps that ask are: ${ids.join(', ')}.` : 'None of its steps asks anything.';
  throw new UsageError(
    `--answer names ${unknown.join(', ')}, but ${detail.ref} has no such question. ${known}`,
  );
}

/** A server does not say which of its playbook's questions have a default, so there each needs an `--answer`. */
export async function refuseOpenQuestions(
  { detail, local }: FoundPlaybook,
  answers: AnswerSources,
): Promise<void> {
  const withDefault = local ? (await import('./steps-with-default.js')).stepsWithDefault(local.source) : [];
  const open = questionsOf(detail).filter(
    (id) => !answers.given?.has(id) && !(answers.defaults && withDefault.includes(id)),
  );
  if (open.length === 0) return;
  const flags = open.map(
    (id) => `  --answer ${id}=VALUE${withDefault.includes(id) ? ' (or --defaults)' : ''}`,
  );
  throw new UsageError(
    ['Not started: with --no-input, no question may be left open. Add:', ...flags].join('\n'),
  );
}

function questionsOf({ steps }: PlaybookDetail): string[] {
  return steps.filter((step) => ASKING_TYPES.has(step.type)).map((step) => step.step_id);
}
