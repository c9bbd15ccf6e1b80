import { LIMITS } from '../../protocol/limits.js';
import type { Members } from '../expression/names.js';
import { stepKeys } from '../playbook-keys.js';
import { yieldsSecret } from '../playbook.js';
import type { Step } from '../playbook.js';
import { nameOfStep } from '../scope.js';
import { StepNames } from '../step-names.js';
import { Section } from '../yaml/section.js';
import { textAt } from '../yaml/tree.js';
import { readStep } from './step.js';
import type { StepRules } from './step.js';
import type { Site } from './templates.js';

/**
 * Reads the list of steps under a key. `names` is what an expression after the last of them can see, and `envNames`
 * what one can that every process among them is started with.
 */
export function readSteps(
  { section, names }: Site,
  key: string,
  rules: StepRules,
): { steps: Step[]; names: Members; envNames: Members } {
  const items = section.items(key);
  const excess = items[LIMITS.stepsPerPlaybook];
  if (excess !== undefined) {
    const message = `there are ${items.length} steps, past the limit of ${LIMITS.stepsPerPlaybook}.`;
    section.faults.error(excess.at, message, 'Split the playbook.');
  }
  // All names are bound first, so that a reference to a later step is told apart from a typo.
  const bound = new StepNames();
  const declared = items.map((item, index) => {
    const id = textAt(item, 'id');
    const step = Section.open(item, id === undefined ? `step ${index + 1}` : `step "${id}"`, section.faults);
    const type = rules.stepTypes.get(textAt(item, 'type') ?? '');
    const binder = { index, yieldsSecret: type !== undefined && yieldsSecret(type) };
    return step && { step, type, ...declare({ section: step, names }, binder, bound) };
  });
  const steps = declared.slice(0, LIMITS.stepsPerPlaybook).flatMap((each, index) => {
    const read = each && readStep({ section: each.step, names: bound.before(index, names) }, each.id, rules);
    if (read) bound.describeResult(index, read.result);
    return read ? [{ ...read.step, names: each.names }] : [];
  });
  const firstProcess = declared.findIndex((each) => each?.type?.startsProcess);
  return {
    steps,
    names: bound.before(items.length, names),
    envNames: bound.secretsBefore(firstProcess < 0 ? items.length : firstProcess, names),
  };
}

function declare(
  { section: step, names: outer }: Site,
  binder: { index: number; yieldsSecret: boolean },
  bound: StepNames,
): { id: string; names: string[] } {
  // A badly formed name still binds, so that its uses are not reported as well.
  const id = step.read(stepKeys, 'id') ?? textAt(step.map, 'id') ?? '';
  const saveAs = step.read(stepKeys, 'save_as') ?? textAt(step.map, 'save_as');
  const names = new Set<string>();
  for (const [key, name] of [
    ['id', nameOfStep(id)],
    ['save_as', saveAs],
  ] as const) {
    if (!name || names.has(name)) continue;
    names.add(name);
    if (binder.yieldsSecret && [...(outer.get('secrets')?.members?.names() ?? [])].includes(name)) {
      step.error(
        step.at(key),
        `\`secrets.${name}\` is already a sensitive input.`,
        `Give the step another \`${key}\`.`,
      );
    }
    const earlier = bound.bind(name, { id, ...binder });
    if (earlier === undefined) continue;
    const clash =
      key === 'id' && earlier.id === id
        ? `step ${earlier.index + 1} has the same id.`
        : `\`outputs.${name}\` is already the result of step "${earlier.id}".`;
    step.error(step.at(key), clash, `Give one of them another \`${key}\`.`);
  }
  return { id, names: [...names] };
}
