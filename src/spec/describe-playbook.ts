import type { PlaybookDetail, PlaybookSummary } from '../protocol/api.js';
import type { Playbook } from './playbook.js';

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
    steps: steps.map(({ id, type, target }) => ({ step_id: id, type: type.type, target: target.written })),
  };
}
