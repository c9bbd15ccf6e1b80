import { LIMITS } from '../../protocol/limits.js';
import type { Known } from '../expression/names.js';
import { groupKeys } from '../playbook-keys.js';
import type { Step } from '../playbook.js';
import { ENDED_GROUP, mapOf } from '../visible-names.js';
import type { Section } from '../yaml/section.js';
import type { StepRules } from './step.js';
import type { Site } from './templates.js';

export interface ReadGroup {
  readonly group: NonNullable<Step['group']>;
  readonly result: Known;
  /** It cannot complete unless an approval has been given. */
  readonly isApproved: boolean;
}

export function readGroup(site: Site, rules: StepRules): ReadGroup {
  const { section } = site;
  if (section.items('steps').length === 0 && section.node('steps')?.kind !== 'map')
    section.check(groupKeys.shape.steps, 'steps', section.node('steps') && []);
  const parallel = section.read(groupKeys, 'parallel') === true;
  const block = rules.readBlock(site, rules, {
    parallel,
    finallyNames: { group: ENDED_GROUP },
    finallyRules: rules,
  });
  const { isSecret, members } = mapOf('steps of the group', block.results);
  return {
    group: { steps: block.steps, finally: block.finally, parallel },
    // `default_to` may put anything in its place.
    result: section.node('on_error')?.kind === 'map' ? { isSecret } : { isSecret, members },
    isApproved: block.gates.isApproved,
  };
}

/** Reported at the innermost step that is too wide, and not again at those around it. */
export function refuseIfTooWide(section: Section, step: Pick<Step, 'group' | 'loop'>): void {
  const inner = [...(step.group?.steps ?? []), ...(step.group?.finally ?? [])];
  const width = widthOf(step);
  if (width <= LIMITS.liveSteps || inner.some((each) => widthOf(each) > LIMITS.liveSteps)) return;
  section.error(
    section.at(step.loop ? 'concurrency' : 'parallel'),
    `${width} of its steps could be live at once, past the limit of ${LIMITS.liveSteps}.`,
    'Lower `concurrency`, or run fewer steps in parallel.',
  );
}

function widthOf({ group, loop }: Pick<Step, 'group' | 'loop'>): number {
  const widths = group?.steps.map(widthOf) ?? [];
  const together = group?.parallel ? [widths.reduce((sum, width) => sum + width, 0)] : widths;
  return Math.max(1, ...together, ...(group?.finally.map(widthOf) ?? [])) * (loop?.concurrency ?? 1);
}
