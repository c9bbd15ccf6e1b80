import type { PlaybookDetail, PlaybookSummary, StepOutline } from '../protocol/api.js';
import { withSubplaybooks } from './playbook.js';
import type { Playbook, Step } from './playbook.js';

export function summarizePlaybook({
  ref,
  kind,
  id,
  title,
  version,
  source,
  runtime,
}: Playbook): PlaybookSummary {
  return {
    ref,
    kind,
    id,
    title,
    version,
    file: source.file,
    runnable: runtime !== undefined,
    inputs: runtime?.inputs ?? [],
  };
}

export function describePlaybook(playbook: Playbook): PlaybookDetail {
  const steps = playbook.runtime?.steps ?? [];
  return {
    ...summarizePlaybook(playbook),
    guide: playbook.guide ?? null,
    metadata: playbook.metadata,
    steps: steps.map(outline),
    sub_questions: withSubplaybooks(playbook)
      .slice(1)
      .flatMap(({ ref, runtime }) =>
        (runtime?.steps ?? [])
          .filter(({ type }) => 'ask' in type)
          .map((step) => ({ playbook: ref, ...outline(step) })),
      ),
  };
}

function outline({ id, type, target, hasDefault }: Step): StepOutline {
  return { step_id: id, type: type.type, target: target.written, has_default: hasDefault };
}
