import type { InputDetail } from '../../protocol/api.js';
import type { Json } from '../../protocol/json.js';
import type { Members } from '../expression/names.js';
import type { Compiled } from '../expression/template.js';
import type { Hosts } from '../../protocol/host.js';
import { inputKeys, outputKeys, RESERVED_KEYS, runtimeKeys } from '../playbook-keys.js';
import type { Procedure } from '../playbook.js';
import { ENDED_RUN, extend, runNames } from '../visible-names.js';
import { valueOf } from '../yaml/node-value.js';
import { expectedBy, Section } from '../yaml/section.js';
import { textAt } from '../yaml/tree.js';
import { checkFit, readSchema, valueFor } from './schema.js';
import { readSteps } from './steps.js';
import type { StepRules } from './steps.js';
import { readTemplates } from './templates.js';

const DEFAULT_TIMEOUT_MS = 10 * 60_000;

/** Reads the `runtime` section. What it returns is whole only if no error was reported. */
export function readProcedure(section: Section, rules: Omit<StepRules, 'runTimeoutMs'>): Procedure {
  section.refuseOtherKeys(Object.keys(runtimeKeys.shape), RESERVED_KEYS.runtime);
  const timeoutMs = section.node('timeout') ? section.read(runtimeKeys, 'timeout') : DEFAULT_TIMEOUT_MS;
  const inputs = namedItems(section, 'inputs').map((input) => readInput(input, rules.hosts));
  const names = runNames(inputs, rules.hosts);

  const list = section.node('steps');
  if (list?.kind !== 'list') section.read(runtimeKeys, 'steps');
  const body =
    list?.kind === 'list'
      ? readSteps({ section, names }, 'steps', { ...rules, runTimeoutMs: timeoutMs })
      : undefined;
  const atEnd = extend(body?.names ?? extend(names, { outputs: {}, steps: {} }), { run: ENDED_RUN });

  return {
    timeoutMs: timeoutMs ?? DEFAULT_TIMEOUT_MS,
    env: (readText(section, 'env', names) ?? { render: () => ({}) }) as Procedure['env'],
    inputs,
    steps: body?.steps ?? [],
    outputs: namedItems(section, 'outputs').map((output) => readOutput(output, atEnd)),
    report: readText(section, 'report', atEnd) as Procedure['report'],
  };
}

function readText(section: Section, key: 'env' | 'report', names: Members): Compiled<Json> | undefined {
  const isSound = section.read(runtimeKeys, key) !== undefined;
  const node = section.node(key);
  const template =
    node &&
    readTemplates(valueOf(node, expectedBy(runtimeKeys.shape[key])), node, { section, names }, 'text');
  return isSound ? template : undefined;
}

function namedItems(section: Section, key: 'inputs' | 'outputs'): Section[] {
  const noun = key.slice(0, -1);
  const list = section.node(key);
  if (list?.kind === 'map') {
    section.error(list.at, `\`${key}\` must be a list.`, `Start each ${noun} with \`- name: …\`.`);
    return [];
  }
  const seen = new Set<string>();
  return section.items(key).flatMap((node, index) => {
    const name = textAt(node, 'name');
    const item = Section.open(
      node,
      name === undefined ? `${noun} ${index + 1}` : `${noun} "${name}"`,
      section.faults,
    );
    if (item === undefined) return [];
    if (name !== undefined && seen.has(name))
      item.error(item.at('name'), `an earlier ${noun} has the same name.`, 'Rename one.');
    if (name !== undefined) seen.add(name);
    return [item];
  });
}

function readInput(section: Section, hosts: Hosts | undefined): InputDetail {
  const misplaced = ['type', 'values', 'required'].filter((key) => section.node(key));
  for (const key of misplaced) {
    const fix =
      key === 'required'
        ? 'An input is required unless it has a `default`.'
        : `Put it in the schema: \`schema: { ${key}: … }\`.`;
    section.faults.error(
      section.map.entries.get(key)?.keyAt ?? 0,
      `${section.subject} has an unknown key \`${key}\`.`,
      fix,
    );
  }
  section.refuseOtherKeys([...Object.keys(inputKeys.shape), ...misplaced], RESERVED_KEYS.input);
  const name = section.read(inputKeys, 'name') ?? textAt(section.map, 'name') ?? '';
  const description = section.read(inputKeys, 'description');
  const schema = readSchema(section, 'schema', hosts);
  // With its schema in doubt, nothing is assumed about the input's type.
  if (schema === undefined || misplaced.includes('type')) return { name, schema: {} };

  const input = { name, schema, ...(description !== undefined && { description }) };
  const node = section.node('default');
  if (node === undefined) {
    if (schema.default !== undefined) {
      const fix = 'Move it up, beside `name` and `schema`.';
      section.warning(section.at('schema'), 'a `default` inside the schema is not applied.', fix);
    }
    return input;
  }
  const fallback = valueFor(schema, node);
  checkFit(section, 'default', schema, fallback, hosts);
  if (typeof fallback === 'string' && /\{\{\s*(?:inputs|run|hosts|groups|secrets)\b/.test(fallback)) {
    const fix = 'Work the value out in a `set` step.';
    section.warning(node.at, "an input's `default` is not a template, so its braces stay as they are.", fix);
  }
  return { ...input, default: fallback };
}

function readOutput(section: Section, names: Members): Procedure['outputs'][number] {
  section.refuseOtherKeys(Object.keys(outputKeys.shape));
  section.read(outputKeys, 'description');
  const name = section.read(outputKeys, 'name') ?? '';
  const value = (section.read(outputKeys, 'value') ?? null) as Json;
  return { name, value: readTemplates(value, section.node('value'), { section, names }, 'value') };
}
