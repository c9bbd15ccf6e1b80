import type { Failure } from '../protocol/errors.js';
import type { Json, JsonObject } from '../protocol/json.js';
import type { RunOutcome, StepOutcome } from '../protocol/states.js';
import { toCel } from './expression/cel-value.js';
import { groupsOf } from './hosts.js';
import type { Hosts } from '../protocol/host.js';
import type { Procedure, Step } from './playbook.js';

interface Facts {
  readonly procedure: Procedure;
  readonly inputs: JsonObject;
  readonly run: { readonly id: string; readonly url: string; readonly actor: string };
  readonly hosts: Hosts;
}

type CelMap = Map<string, unknown>;

const NOT_RUN = toCel({ state: 'not_run', error: null }) as CelMap;

/** How expressions name a step: `dump-disk` is `dump_disk`. */
export function nameOfStep(id: string): string {
  return id.replaceAll('-', '_');
}

/** What a run's expressions see. Values are converted once, as they are bound. It does no I/O and has no clock. */
export class Scope {
  readonly hosts: Hosts;
  /** The names in scope, as CEL holds them. */
  readonly variables: Readonly<Record<string, unknown>> &
    Readonly<Record<'outputs' | 'steps' | 'run', CelMap>>;
  private readonly procedure: Procedure;

  constructor({ procedure, inputs, run, hosts }: Facts) {
    this.hosts = hosts;
    this.procedure = procedure;
    this.variables = {
      ...inventoryOf(hosts),
      inputs: inputsOf(procedure, inputs),
      outputs: new Map(),
      steps: new Map(procedure.steps.map((step) => [nameOfStep(step.id), NOT_RUN])),
      run: toCel({ id: run.id, url: run.url, actor: run.actor }) as CelMap,
      with: new Map(),
    };
  }

  bindResult(step: Step, result: Json): void {
    const value = toCel(result);
    for (const name of step.names) this.variables.outputs.set(name, value);
  }

  setStepState(step: Step, state: StepOutcome, error?: Failure): void {
    const failure = error ? { code: error.code, message: error.message } : null;
    this.variables.steps.set(nameOfStep(step.id), toCel({ state, error: failure }));
  }

  setOutcome(outcome: RunOutcome): void {
    this.variables.run.set('outcome', outcome);
  }

  /** A child scope that adds `with`, and shares everything else with this one. */
  with(values: JsonObject): Scope {
    const variables = { ...this.variables, with: toCel(values) };
    return Object.assign(Object.create(this) as Scope, { variables });
  }

  /** Why `outputs.<name>` is absent, for an error message. */
  whyNoResult(name: string): string | undefined {
    const step = this.procedure.steps.find(({ names }) => names.includes(name));
    if (step === undefined) return undefined;
    const state = (this.variables.steps.get(nameOfStep(step.id)) as CelMap).get('state');
    if (state === 'not_run') return `step "${step.id}" did not run`;
    return `step "${step.id}" ${state === 'skipped' ? 'was skipped' : `ended as ${String(state)} with no result`}`;
  }
}

function inputsOf(procedure: Procedure, inputs: JsonObject): CelMap {
  const values = toCel(inputs) as CelMap;
  for (const { name, schema } of procedure.inputs) {
    // An input declared as a number divides as one, even when it happens to be whole.
    if (schema.type === 'number' && typeof inputs[name] === 'number') values.set(name, inputs[name]);
  }
  return values;
}

const inventories = new WeakMap<Hosts, { hosts: CelMap; groups: CelMap }>();

function inventoryOf(hosts: Hosts): { hosts: CelMap; groups: CelMap } {
  let inventory = inventories.get(hosts);
  if (inventory === undefined) {
    const places = Array.from(
      hosts,
      ([alias, { address, port }]) => [alias, toCel({ address, port })] as const,
    );
    inventory = { hosts: new Map(places), groups: groupsOf(hosts) };
    inventories.set(hosts, inventory);
  }
  return inventory;
}
