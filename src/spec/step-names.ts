import type { Problem } from './diagnostics.js';
import type { Known, Members } from './expression/names.js';
import { nameOfStep } from './scope.js';
import { extend, STEP_STATE } from './visible-names.js';

interface Binder {
  readonly id: string;
  readonly index: number;
  /** Its names are also those of a secret. */
  readonly yieldsSecret: boolean;
}

/** The names that one list of steps binds, and which of them each place in the list can see. */
export class StepNames {
  readonly #outputs = new Map<string, Binder>();
  readonly #steps = new Map<string, Binder>();
  readonly #results = new Map<number, Known>();
  #firstSecretResult = Infinity;

  /** Returns the step that already binds the name, if there is one. */
  bind(name: string, step: Binder): Binder | undefined {
    if (name === nameOfStep(step.id) && !this.#steps.has(name)) this.#steps.set(name, step);
    const earlier = this.#outputs.get(name);
    if (earlier === undefined) this.#outputs.set(name, step);
    return earlier?.index === step.index ? undefined : earlier;
  }

  /** Call once the step has been read, and before the next one is. */
  describeResult(index: number, known: Known): void {
    this.#results.set(index, known);
    if (known.isSecret) this.#firstSecretResult = Math.min(this.#firstSecretResult, index);
  }

  /** `outer`, with the results, states and secrets of the steps before the one at `index`. */
  before(index: number, outer: Members): Members {
    const view = (root: string, bound: Map<string, Binder>, knownOf: (step: Binder) => Known): Known => ({
      type: 'map',
      members: {
        noun: root,
        get(name) {
          const step = bound.get(name);
          return (
            step &&
            (step.index < index ? knownOf(step) : { refusal: tooEarly(`${root}.${name}`, step, index) })
          );
        },
        names: () => [...bound].filter(([, step]) => step.index < index).map(([name]) => name),
      },
    });
    return extend(this.secretsBefore(index, outer), {
      outputs: {
        ...view('outputs', this.#outputs, (step) => this.#results.get(step.index) ?? {}),
        isSecret: this.#firstSecretResult < index,
      },
      steps: view('steps', this.#steps, () => STEP_STATE),
    });
  }

  /** The same with only the secrets. */
  secretsBefore(index: number, outer: Members): Members {
    const secrets = outer.get('secrets');
    const get = (name: string): Known | undefined => {
      const step = this.#outputs.get(name);
      if (!step?.yieldsSecret) return secrets?.members?.get(name);
      if (step.index < index) return { isSecret: true };
      // `when: "!has(secrets.token)"` asks for a secret only if the vault lacks it.
      return { isExternal: true, refusal: tooEarly(`secrets.${name}`, step, index) };
    };
    const names = (): Iterable<string> => secrets?.members?.names() ?? [];
    return extend(outer, { secrets: { ...secrets, members: { noun: 'secrets', get, names } } });
  }
}

function tooEarly(path: string, step: Binder, index: number): Problem {
  return step.index === index
    ? { message: `\`${path}\` is this step's own, so it is not known yet.`, fix: 'Read it in a later step.' }
    : {
        message: `\`${path}\` comes from step "${step.id}", which runs later.`,
        fix: 'Move that step before this one.',
      };
}
