import type { Hosts } from '../../protocol/host.js';
import type { StepType, StepTypes } from '../../protocol/step-type.js';
import { formatDuration } from '../duration.js';
import { compileCondition } from '../expression/condition.js';
import { readsSecret } from '../expression/names.js';
import type { Known, Members, Reference } from '../expression/names.js';
import { nearMatch, suggest } from '../near-match.js';
import type { Pins } from '../pins.js';
import { RESERVED_KEYS, stepKeys } from '../playbook-keys.js';
import { yieldsSecret } from '../playbook.js';
import type { OutputMode, Step } from '../playbook.js';
import type { SecretTally } from '../secret-needs.js';
import { extend, resultOfCall } from '../visible-names.js';
import { valueOf } from '../yaml/node-value.js';
import type { Section } from '../yaml/section.js';
import { textAt } from '../yaml/tree.js';
import { readCallees } from './links.js';
import type { Callee } from './links.js';
import { readOnError } from './on-error.js';
import { readStepConfig } from './step-config.js';
import { readTarget } from './target.js';
import { readTemplates, reporterFor } from './templates.js';
import type { Site } from './templates.js';
import { readWith } from './with.js';

/** What holds for every step of a playbook, however deeply it is nested. */
export interface StepRules {
  readonly stepTypes: StepTypes;
  readonly hosts?: Hosts | undefined;
  readonly pipelinesDir?: string | undefined;
  readonly pins: Pins;
  readonly secrets: SecretTally;
  /** Undefined when the run's own `timeout` is wrong. */
  readonly runTimeoutMs: number | undefined;
  /** Told of each step that starts a process on the runtime's host. */
  onLocalProcess(step: Section): void;
}

/** `result` is what later steps know of its result. */
export function readStep(
  { section, names }: Site,
  id: string,
  rules: StepRules,
): { step: Omit<Step, 'names'>; result: Known } | undefined {
  const { hosts, pins, pipelinesDir, secrets } = rules;
  const type = readType(section, rules.stepTypes);
  const condition = section.read(stepKeys, 'when');
  const when =
    condition === undefined
      ? undefined
      : compileCondition(String(condition), names, reporterFor(section, section.node('when')));
  const callees = readCallees(section, type, pins);
  const [callee] = callees.values();
  const isPure = type !== undefined && 'execute' in type && type.pure === true;
  const leavesRun = type !== undefined && !('ask' in type) && !isPure;
  const values = readWith({ section, names, leavesRun }, callee, hosts);
  const site = { section, names: extend(names, { with: values.known }), leavesRun };
  // A misspelt `set` is not also told that it needs a target.
  const meant =
    type ?? rules.stepTypes.get(nearMatch(textAt(section.map, 'type') ?? '', rules.stepTypes.keys()) ?? '');
  const target = readTarget(site, meant, hosts);
  const onError = readOnError(site);
  const outputMode = outputModeOf(section.read(stepKeys, 'output_mode'));
  const timeoutMs = readTimeout(section, type, { ...rules, callee });
  const sensitive = readSensitive(section, type);

  const common = Object.keys(stepKeys.shape);
  if (type === undefined) {
    // Its keys may be those of any type, and most of those are templates.
    for (const [key, { node }] of section.map.entries) {
      if (!common.includes(key)) readTemplates(valueOf(node), node, site, 'text');
    }
    return undefined;
  }
  section.refuseOtherKeys([...Object.keys(type.keys.shape), ...common], RESERVED_KEYS.step);
  if (type.requiresOnError && section.node('on_error') === undefined) {
    const message = `${section.subject} has no on_error, which a step of type \`${type.type}\` must have.`;
    section.faults.error(
      section.map.at,
      message,
      'Add `on_error: fail`, `on_error: continue` or `on_error: { default_to: VALUE }`.',
    );
  }
  const config = readStepConfig(site, {
    id,
    type,
    target: target?.kind,
    alias: /^host:([^{]+)$/.exec(target?.written ?? '')?.[1],
    hosts,
    pipelinesDir,
    pins,
    callees,
    sensitive,
  });
  if (type.startsProcess && target?.kind === 'local') rules.onLocalProcess(section);

  const read = [when, values.template, target, config, onError.value].flatMap(
    (each) => each?.references ?? [],
  );
  secrets.read(
    [...read, ...[...callees.values()].flatMap((each) => secretsOf(each, names))],
    when?.references,
  );
  if (sensitive || yieldsSecret(type) || [...callees.values()].some((each) => each.secrets.used))
    secrets.markUsed();

  // What these give becomes the result with no program in between, so a secret stays one.
  const passedOn = [onError.value, config.defaultAnswer, ...(isPure ? [config, values.template] : [])];
  const isSecret = sensitive || passedOn.some((each) => each && readsSecret(each));
  const result =
    callee && !isSecret ? resultOfCall(callee.runtime.outputs) : { isSecret, isVaultId: yieldsSecret(type) };
  const hasDefault = config.defaultAnswer !== undefined;
  const step = {
    id,
    type,
    when,
    with: values.template,
    config,
    onError,
    outputMode,
    timeoutMs,
    sensitive,
    hasDefault,
  };
  return target && { step: { ...step, target }, result };
}

/** What a called playbook needs, as if the calling step read it. */
function secretsOf({ secrets }: Callee, names: Members): Reference[] {
  return [...secrets.required, ...secrets.optional].map((name, index) => ({
    root: 'secrets',
    name,
    isExternal: names.get('secrets')?.members?.get(name)?.isExternal,
    isGuarded: index >= secrets.required.length,
  }));
}

function readSensitive(section: Section, type: StepType | undefined): boolean {
  const sensitive = section.read(stepKeys, 'sensitive');
  if (sensitive === undefined || type === undefined || 'execute' in type) return sensitive === true;
  const fix = yieldsSecret(type)
    ? 'Remove it: the answer is a secret already.'
    : 'ask' in type
      ? 'To ask for a secret, use `type: prompt_secret`.'
      : 'Put it on the steps of the playbook that is called. To ask for a secret, use `type: prompt_secret`.';
  section.error(section.at('sensitive'), `a step of type \`${type.type}\` cannot have \`sensitive\`.`, fix);
  return false;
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

function outputModeOf(written = 'full'): OutputMode {
  if (written === 'full' || written === 'summary') return { mode: written };
  return { mode: 'tail', lines: Number(written.slice('tail:'.length)) };
}

function readTimeout(
  section: Section,
  type: StepType | undefined,
  { runTimeoutMs, callee }: { runTimeoutMs: number | undefined; callee: Callee | undefined },
): number | undefined {
  const timeoutMs = section.read(stepKeys, 'timeout');
  // The run's clock stops while it waits for a person, as a sub-run may.
  const works = type !== undefined && 'execute' in type;
  if (works && timeoutMs !== undefined && runTimeoutMs !== undefined && timeoutMs > runTimeoutMs) {
    section.error(
      section.at('timeout'),
      `it may work for ${formatDuration(timeoutMs)}, but the whole run is stopped after ${formatDuration(runTimeoutMs)}.`,
      "Raise `timeout` under `runtime`, or lower the step's.",
    );
  }
  const usual = (works ? callee?.runtime.script?.timeoutMs : undefined) ?? type?.defaultTimeoutMs;
  return timeoutMs ?? (works && usual !== undefined ? Math.min(usual, runTimeoutMs ?? usual) : usual);
}
