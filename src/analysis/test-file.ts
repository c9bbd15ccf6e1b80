import { z } from 'zod';
import { stepsInOrder } from '../machines/outline.js';
import type { Diagnostic } from '../protocol/api.js';
import { STEP_ERROR_CODES } from '../protocol/errors.js';
import type { Hosts } from '../protocol/host.js';
import type { JsonObject } from '../protocol/json.js';
import { RUN_STATES } from '../protocol/states.js';
import { namesOfStep, withoutIndexes } from '../protocol/step-path.js';
import { Faults } from '../spec/diagnostics.js';
import { durationKey } from '../spec/duration.js';
import { suggest } from '../spec/near-match.js';
import type { Procedure } from '../spec/playbook.js';
import { readInventory } from '../spec/readers/inventory.js';
import { valueFor } from '../spec/readers/schema.js';
import { cleanText } from '../spec/text-file.js';
import { readYaml } from '../spec/yaml/read-yaml.js';
import { Section } from '../spec/yaml/section.js';

const values = z.record(z.string(), z.unknown()) as unknown as z.ZodType<JsonObject>;

const mockKeys = z.strictObject({
  result: z.unknown().optional(),
  error: z.enum(STEP_ERROR_CODES).optional(),
  takes: durationKey(0).optional(),
  recover: z.enum(['resume', 'skip', 'abort']).optional(),
  cancel: z.boolean().optional(),
});

const expectKeys = z.strictObject({
  state: z.enum(RUN_STATES).optional(),
  error: z.enum(STEP_ERROR_CODES).optional(),
  ran: z.array(z.string()).optional(),
  not_ran: z.array(z.string()).optional(),
  steps: z.record(z.string(), z.string()).optional(),
  outputs: values.optional(),
  report: z.array(z.string()).optional(),
});

const caseKeys = z.strictObject({
  name: z.string().min(1).describe('A case needs a `name`.'),
  inputs: values.optional(),
  secrets: z.record(z.string(), z.string()).optional(),
  answers: values.optional(),
  steps: values.optional(),
  expect: expectKeys.describe('A case needs `expect`, such as `expect: { state: completed }`.'),
});

/** What one attempt of a step does. */
export type Mock = z.output<typeof mockKeys>;

export interface TestCase extends Omit<z.output<typeof caseKeys>, 'steps'> {
  /** By step: its successive attempts, of which the last repeats. */
  readonly steps: Readonly<Record<string, readonly Mock[]>>;
}

export interface TestFile {
  readonly cases: readonly TestCase[];
  /** Added to the project's inventory. */
  readonly hosts: Hosts;
  readonly diagnostics: readonly Diagnostic[];
}

/** Whole only if there is no error among its diagnostics. */
export function readTestFile(file: string, written: string, procedure: Procedure): TestFile {
  const text = cleanText(written);
  const faults = new Faults(file, text);
  const read = faults.during(() => {
    const { root, isSound } = readYaml(text, faults);
    const top = isSound ? Section.open(root, 'the test file', faults) : undefined;
    top?.refuseOtherKeys(['cases', 'hosts']);
    const nodes = top?.items('cases') ?? [];
    if (nodes.length === 0 && !faults.hasErrors)
      faults.error(0, 'the test file has no cases.', 'List them under `cases:`.');
    const cases = nodes.flatMap((node, at) => {
      const section = Section.open(node, `case ${at + 1}`, faults);
      return section ? readCase(section, procedure) : [];
    });
    return { cases, hosts: readInventory(top?.section('hosts'), (path) => path) };
  });
  return { cases: [], hosts: new Map(), ...read, diagnostics: faults.diagnostics };
}

function readCase(section: Section, procedure: Procedure): TestCase {
  section.refuseOtherKeys(Object.keys(caseKeys.shape));
  const known = new Set(stepsInOrder(procedure).flatMap(({ path }) => namesOfStep(path)));
  const checkName = (name: string, at: number): void => {
    if (!known.has(withoutIndexes(name)))
      section.error(at, `the playbook has no step \`${name}\`.`, suggest(name, known, 'steps'));
  };
  for (const key of ['answers', 'steps'])
    for (const [name, { keyAt }] of section.section(key)?.map.entries ?? []) checkName(name, keyAt);
  const expect = section.read(caseKeys, 'expect') ?? {};
  for (const name of [expect.ran ?? [], expect.not_ran ?? [], Object.keys(expect.steps ?? {})].flat())
    checkName(name, section.at('expect'));

  const inputs = Array.from(section.section('inputs')?.map.entries ?? [], ([name, { node }]) => [
    name,
    valueFor(procedure.inputs.find((input) => input.name === name)?.schema ?? {}, node),
  ]);
  const steps = Array.from(section.section('steps')?.map.entries ?? [], ([name, { node }]) => [
    name,
    (node.kind === 'list' ? node.items : [node]).flatMap((each) => {
      const mock = Section.open(each, `step "${name}"`, section.faults);
      const keys = Object.keys(mockKeys.shape) as (keyof Mock)[];
      mock?.refuseOtherKeys(keys);
      return mock ? Object.fromEntries(keys.map((key) => [key, mock.read(mockKeys, key)])) : [];
    }),
  ]);
  return {
    name: section.read(caseKeys, 'name') ?? '',
    secrets: section.read(caseKeys, 'secrets'),
    answers: section.read(caseKeys, 'answers'),
    inputs: Object.fromEntries(inputs),
    steps: Object.fromEntries(steps),
    expect,
  };
}
