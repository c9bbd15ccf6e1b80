import { UsageError } from '../exit-codes.js';
import type { AnswerSources } from '../follow/answerer.js';
import type { FoundPlaybook } from './find-playbook.js';

const ASKING_TYPES = new Set(['prompt', 'prompt_secret', 'approval']);

/** Refuses an `--answer` that no step would ask for and, under `--no-input`, a question that no flag answers. */
export function checkAnswers({ detail }: FoundPlaybook, answers: AnswerSources, noInput: boolean): void {
  const questions = detail.steps.filter((step) => ASKING_TYPES.has(step.type));
  const ids = questions.map((step) => step.step_id);
  const unknown = [...(answers.given?.keys() ?? [])].filter((id) => !ids.includes(id));
  if (unknown.length > 0) {
    const known =
      ids.length > 0 ? `The steps that ask are: ${ids.join(', ')}.` : 'None of its steps asks anything.';
    throw new UsageError(
      `--answer names ${unknown.join(', ')}, but ${detail.ref} has no such question. ${known}`,
    );
  }
  const open = questions.filter(
    (step) => !answers.given?.has(step.step_id) && !(answers.defaults && step.has_default),
  );
  if (noInput && open.length > 0) {
    const flags = open.map(
      (step) => `  --answer ${step.step_id}=VALUE${step.has_default ? ' (or --defaults)' : ''}`,
    );
    throw new UsageError(
      ['Not started, since --no-input would leave a question open. Add:', ...flags].join('\n'),
    );
  }
}
