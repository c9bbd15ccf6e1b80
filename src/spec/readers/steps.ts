import type { Json, JsonObject } from '../../protocol/json.js';
import { LIMITS } from '../../protocol/limits.js';
import type { StepType, StepTypes } from '../../protocol/step-type.js';
import { formatDuration } from '../duration.js';
import { compileCondition } from '../expression/condition.js';
import type { Known, Members } from '../expression/names.js';
import { asValue } from '../expression/template.js';
import type { Compiled } from '../expression/template.js';
import type { Hosts } from '../../protocol/host.js';
import { nearMatch, suggest } from '../near-match.js';
import { RESERVED_KEYS, stepKeys } from '../playbook-keys.js';
import type { OutputMode, Step } from '../playbook.js';
import { nameOfStep } from '../scope.js';
import { extend, mapOf, StepNames } from '../visible-names.js';
import { valueOf } from '../yaml/node-value.js';
import { Section } from '../yaml/section.js';
import { textAt } from '../yaml/tree.js';
import { readOnError } from './on-error.js';
import { readStepConfig } from './step-config.js';
import { readTarget } from './target.js';
import { combine, readPieces, readTemplates, reporterFor } from './templates.js';
import type { Site } from './templates.js';

/** What holds for every step of a playbook, however deeply it is nested. */
export interface StepRules {
  readonly stepTypes: StepTypes;
  readonly hosts: Hosts | undefined;
  /** Undefined when the run's own `timeout` is wrong. */
  readonly runTimeoutMs: number | undefined;
  /** Told of each step that starts a process on the runtime's host. */
  onLocalProcess(step: Section): void;
}

/** Reads the list of steps under a key. `names` is what an expression after the last of them can see. */
export function readSteps(
  { section, names }: Site,
  key: string,
  rules: StepRules,
): { steps: Step[]; names: Members } {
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
    return step && { step, ...declare(step, index, bound) };
  });
  const steps = declared.slice(0, LIMITS.stepsPerPlaybook).flatMap((each, index) => {
    const read = each && readStep({ section: each.step, names: bound.before(index, names) }, each.id, rules);
    return read ? [{ ...read, names: each.names }] : [];
  });
  return { steps, names: bound.before(items.length, names) };
}

function declare(step: Section, index: number, bound: StepNames): { id: string; names: string[] } {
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
    const earlier = bound.bind(name, { id, index });
    if (earlier === undefined) continue;
    const clash =
      key === 'id' && earlier.id === id
        ? `step ${earlier.index + 1} has the same id.`
        : `\`outputs.${name}\` is already the result of step "${earlier.id}".`;
    step.error(step.at(key), clash, `Give one of them another \`${key}\`.`);
  }
  return { id, names: [...names] };
}

function readStep(outer: Site, id: string, rules: StepRules): Omit<Step, 'names'> | undefined {
  const { section } = outer;
  const type = readType(section, rules.stepTypes);
  const condition = section.read(stepKeys, 'when');
  const when =
    condition === undefined
      ? undefined
      : compileCondition(String(condition), outer.names, reporterFor(section, section.node('when')));
  const values = readWith(outer);
  const site = { section, names: extend(outer.names, { with: values.known }) };
  // A misspelt `set` is not also told that it needs a target.
  const meant =
    type ?? rules.stepTypes.get(nearMatch(textAt(section.map, 'type') ?? '', rules.stepTypes.keys()) ?? '');
  const target = readTarget(site, meant, rules.hosts);
  const onError = readOnError(site);
  const outputMode = outputModeOf(section.read(stepKeys, 'output_mode'));
  const timeoutMs = readTimeout(section, type, rules.runTimeoutMs);

  const common = Object.keys(stepKeys.shape);
  if (type === undefined) {
    // Its keys may be those of any type, and most of those are templates.
    for (const [key, { node }] of section.map.entries) {
      if (!common.includes(key)) readTemplates(valueOf(node), node, site, 'text');
    }
    return undefined;
  }
  section.refuseOtherKeys([...Object.keys(type.keys.shape), ...common], RESERVED_KEYS.step);
  const config = readStepConfig(site, { id, type, target: target?.kind, hosts: rules.hosts });
  if (type.startsProcess && target?.kind === 'local') rules.onLocalProcess(section);
  return target && { id, type, target, when, with: values.template, config, onError, outputMode, timeoutMs };
}

function readType(section: Section, stepTypes: StepTypes): StepType | undefined {
  const name = section.read(stepKeys, 'type');
  const type = name === undefined ? undefined : stepTypes.get(name);
  if (name !== undefined && type === undefined) {
    section.error(
      section.at('type'),
      `there is no step type \`${name}\`.`,
      suggest(name, stepTypes.keys(), 'types'),
    );
  }
  return type;
}

function readWith(site: Site): { template: Compiled<JsonObject>; known: Known } {
  const block = site.section.section('with', `\`with\` of ${site.section.subject}`);
  const entries = Array.from(block?.map.entries ?? [], ([name, { node }]) => {
    const value = valueOf(node);
    const template: Compiled<Json> & { type?: string } =
      typeof value === 'string'
        ? asValue(readPieces(value, node, site))
        : readTemplates(value, node, site, 'value');
    const isNumber = typeof value === 'number' || typeof value === 'bigint' || template.type === 'number';
    const known: Known = { type: isNumber ? 'number' : template.type === 'string' ? 'string' : undefined };
    return { name, template, known };
  });
  return {
    template: combine(entries.map(({ name, template }) => [name, template])),
    known: mapOf(
      'keys of `with`',
      entries.map(({ name, known }) => [name, known]),
    ),
  };
}

function outputModeOf(written = 'full'): OutputMode {
  if (written === 'full' || written === 'summary') return { mode: written };
  return { mode: 'tail', lines: Number(written.slice('tail:'.length)) };
}

function readTimeout(
  section: Section,
  type: StepType | undefined,
  runTimeoutMs: number | undefined,
): number | undefined {
  const timeoutMs = section.read(stepKeys, 'timeout');
  // The run's clock stops while it waits for a person.
  const works = type !== undefined && 'execute' in type;
  if (works && timeoutMs !== undefined && runTimeoutMs !== undefined && timeoutMs > runTimeoutMs) {
    section.error(
      section.at('timeout'),
      `it may work for ${formatDuration(timeoutMs)}, but the whole run is stopped after ${formatDuration(runTimeoutMs)}.`,
      "Raise `timeout` under `runtime`, or lower the step's.",
    );
  }
  return timeoutMs;
}
