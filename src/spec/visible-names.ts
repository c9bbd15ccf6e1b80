import type { InputDetail } from '../protocol/api.js';
import type { JsonObject } from '../protocol/json.js';
import type { Problem } from './diagnostics.js';
import type { Known, Members, StaticType } from './expression/names.js';
import { groupsOf } from './hosts.js';
import type { Hosts } from '../protocol/host.js';
import { nameOfStep } from './scope.js';

type Entries = Iterable<readonly [string, Known]>;

export function mapOf(noun: string, entries: Entries): Known & { members: Members } {
  const known = new Map(entries);
  const names = (): string[] => [...known].filter(([, { refusal }]) => !refusal).map(([name]) => name);
  return { type: 'map', members: { noun, get: (name) => known.get(name), names } };
}

/** The same names, and these besides or instead. */
export function extend(outer: Members, added: Readonly<Record<string, Known>>): Members {
  const get = (name: string): Known | undefined =>
    Object.hasOwn(added, name) ? added[name] : outer.get(name);
  const names = (): string[] =>
    [...new Set([...outer.names(), ...Object.keys(added)])].filter((name) => !get(name)?.refusal);
  return { noun: outer.noun, get, names };
}

function refused(message: string, fix: string): Known {
  return { refusal: { message, fix } };
}

const TEXT: Known = { type: 'string' };
const RUN = { id: TEXT, url: TEXT, actor: TEXT };
const RUN_SO_FAR = mapOf(
  'keys of `run`',
  Object.entries({
    ...RUN,
    outcome: refused(
      '`run.outcome` is not known until the run ends.',
      'Use it only in `report` and `outputs`.',
    ),
  }),
);
export const ENDED_RUN = mapOf('keys of `run`', Object.entries({ ...RUN, outcome: TEXT }));

const HOST = mapOf('keys of a host', Object.entries<Known>({ address: TEXT, port: { type: 'int' } }));
const FAILURE = mapOf('keys of an error', Object.entries({ code: TEXT, message: TEXT }));
// It is null for a step that has not failed, so it has keys but no one type.
const STEP = mapOf(
  "keys of a step's state",
  Object.entries<Known>({ state: TEXT, error: { members: FAILURE.members } }),
);

/** What every expression of a playbook sees. Undefined `hosts` stands for any inventory. */
export function runNames(inputs: readonly InputDetail[], hosts: Hosts | undefined): Members {
  const inputTypes = inputs.map(({ name, schema }) => [name, { type: staticTypeOf(schema) }] as const);
  const beforeSteps = (name: string): Known =>
    refused(
      `\`${name}\` cannot be read in \`runtime.env\`, which every step shares.`,
      "Use the step's own `env`.",
    );
  const inventory = hosts && {
    hosts: mapOf(
      'hosts',
      Array.from(hosts.keys(), (alias) => [alias, HOST]),
    ),
    groups: mapOf(
      'groups',
      Array.from(groupsOf(hosts).keys(), (group) => [group, { type: 'list' }]),
    ),
  };
  const names: Record<string, Known> = {
    inputs: mapOf('inputs', inputTypes),
    outputs: beforeSteps('outputs'),
    steps: beforeSteps('steps'),
    with: refused(
      '`with` cannot be read here.',
      "A step's `with` is seen by its target, its own keys and its `on_error`.",
    ),
    run: RUN_SO_FAR,
    ...(inventory ?? { hosts: { type: 'map' }, groups: { type: 'map' } }),
    secrets: refused(
      '`secrets` is not supported by this version.',
      'Have the command read the secret where it runs.',
    ),
  };
  return mapOf('names', Object.entries(names)).members;
}

const STATIC_TYPES = new Map<unknown, StaticType>([
  ['string', 'string'],
  ['enum', 'string'],
  ['host', 'string'],
  ['integer', 'int'],
  ['number', 'number'],
  ['boolean', 'bool'],
  ['array', 'list'],
  ['object', 'map'],
]);

function staticTypeOf(schema: JsonObject): StaticType | undefined {
  return STATIC_TYPES.get(schema.type);
}

/** The names that one list of steps binds, and which of them each place in the list can see. */
export class StepNames {
  readonly #outputs = new Map<string, Binder>();
  readonly #steps = new Map<string, Binder>();

  /** Returns the step that already binds the name, if there is one. */
  bind(name: string, step: Binder): Binder | undefined {
    if (name === nameOfStep(step.id) && !this.#steps.has(name)) this.#steps.set(name, step);
    const earlier = this.#outputs.get(name);
    if (earlier === undefined) this.#outputs.set(name, step);
    return earlier?.index === step.index ? undefined : earlier;
  }

  /** `outer`, with the results and states of the steps before the one at `index`. */
  before(index: number, outer: Members): Members {
    const view = (root: string, bound: Map<string, Binder>, known: Known): Known => ({
      type: 'map',
      members: {
        noun: root,
        get(name) {
          const step = bound.get(name);
          return step && (step.index < index ? known : { refusal: tooEarly(`${root}.${name}`, step, index) });
        },
        names: () => [...bound].filter(([, step]) => step.index < index).map(([name]) => name),
      },
    });
    return extend(outer, {
      outputs: view('outputs', this.#outputs, {}),
      steps: view('steps', this.#steps, STEP),
    });
  }
}

interface Binder {
  readonly id: string;
  readonly index: number;
}

function tooEarly(path: string, step: Binder, index: number): Problem {
  return step.index === index
    ? { message: `\`${path}\` is this step's own, so it is not known yet.`, fix: 'Read it in a later step.' }
    : {
        message: `\`${path}\` comes from step "${step.id}", which runs later.`,
        fix: 'Move that step before this one.',
      };
}
