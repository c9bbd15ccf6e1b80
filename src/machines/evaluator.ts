import { failureOf, StepError, type Failure } from '../protocol/errors.js';
import { parseJson, stringifyJson, type Json, type JsonObject } from '../protocol/json.js';
import { LIMITS } from '../protocol/limits.js';
import type { RunOutcome } from '../protocol/states.js';
import type { Question, ResolvedStep } from '../protocol/step-type.js';
import type { Hosts } from '../protocol/host.js';
import type { Playbook, Procedure, Step } from '../spec/playbook.js';
import { Scope } from '../spec/scope.js';
import { checkValue, withHostChoices } from '../spec/value-schema.js';
import type { StepRecord } from './decision.js';
import type { Attempt } from './effects.js';

/** What is fixed about a run when it is started. */
export interface RunFacts {
  readonly playbook: Playbook;
  readonly procedure: Procedure;
  readonly inputs: JsonObject;
  readonly run: { readonly id: string; readonly url: string; readonly actor: string };
  readonly hosts: Hosts;
}

export type Plan =
  | { readonly action: 'skip' }
  | { readonly action: 'fail'; readonly failure: Failure }
  | { readonly action: 'execute'; readonly resolved: ResolvedStep }
  | { readonly action: 'ask'; readonly resolved: ResolvedStep; readonly question: Question };

export interface Verdict {
  readonly result: Json | undefined;
  readonly failure: Failure | null;
  readonly tolerated: boolean;
}

export interface Conclusion {
  readonly outputs: JsonObject;
  readonly report: string | null;
  readonly failure: Failure | null;
}

/** Answers the charts' questions from the playbook and the results so far. It holds the results; they do not. */
export class Evaluator {
  readonly #facts: RunFacts;
  readonly #scope: Scope;
  #resultBytes = 0;

  constructor(facts: RunFacts) {
    this.#facts = facts;
    this.#scope = new Scope(facts);
  }

  stepAt(position: string): Step {
    const step = this.#facts.procedure.steps[Number(position)];
    if (!step) throw new Error(`${this.#facts.playbook.ref} has no step at position ${position}.`);
    return step;
  }

  /** Shows an ended step to later expressions, whether it has just ended or is read back from its row. */
  remember({ position, state, result, error }: StepRecord): void {
    if (state === 'running' || state === 'awaiting_input') return;
    const step = this.stepAt(position);
    this.#scope.setStepState(step, state, error ?? undefined);
    if (result === undefined) return;
    this.#scope.bindResult(step, result);
    this.#resultBytes += Buffer.byteLength(stringifyJson(result));
  }

  plan({ position, attempt }: Attempt): Plan {
    const step = this.stepAt(position);
    try {
      if (step.when && !step.when.render(this.#scope)) return { action: 'skip' };
      const values = step.with.render(this.#scope);
      const scope = this.#scope.with(values);
      const resolved: ResolvedStep = {
        runId: this.#facts.run.id,
        stepId: step.id,
        attempt,
        target: step.target.render(scope),
        config: step.config.render(scope),
        with: values,
        env: step.type.startsProcess ? this.#facts.procedure.env.render(this.#scope) : {},
      };
      if ('execute' in step.type) return { action: 'execute', resolved };
      return { action: 'ask', resolved, question: this.#checked(step.type.ask(resolved)) };
    } catch (error) {
      return { action: 'fail', failure: failureOf(error) };
    }
  }

  /** Passes a result through JSON, so that expressions see the same value before and after a restart. */
  admit(result: Json | undefined, failure: Failure | null): Omit<Verdict, 'tolerated'> {
    if (result === undefined) return { result, failure };
    const text = stringifyJson(result);
    if (this.#resultBytes + Buffer.byteLength(text) <= LIMITS.runResultBytes) {
      return { result: parseJson(text), failure };
    }
    const message = `The results of this run would pass the limit of ${LIMITS.runResultBytes / 2 ** 20} MiB. Write large output to a file instead.`;
    return { result: undefined, failure: { code: 'limit', message } };
  }

  judge({ position, inputs, result }: StepRecord, failure: Failure | null): Verdict {
    const { onError } = this.stepAt(position);
    if (!failure || onError.action !== 'default_to') {
      return { result, failure, tolerated: onError.action === 'continue' };
    }
    if (onError.only && !onError.only.includes(failure.code)) return { result, failure, tolerated: false };
    try {
      const fallback = this.admit(onError.value.render(this.#scope.with(inputs)), null);
      return { result: fallback.result, failure: fallback.failure ?? failure, tolerated: !fallback.failure };
    } catch (error) {
      const message = `${failure.message} Its default_to failed too: ${failureOf(error).message}`;
      return { result, failure: { ...failure, message }, tolerated: false };
    }
  }

  /** Renders as much of `outputs` and `report` as can be, since a failed run lacks some results. */
  conclude(outcome: RunOutcome): Conclusion {
    const { procedure } = this.#facts;
    let failure: Failure | null = null;
    const attempt = <Value>(render: () => Value): Value[] => {
      try {
        return [render()];
      } catch (error) {
        failure ??= failureOf(error);
        if (outcome === 'completed') this.#scope.setOutcome('failed');
        return [];
      }
    };
    this.#scope.setOutcome(outcome);
    const outputs = Object.fromEntries(
      procedure.outputs.flatMap(({ name, value }) =>
        attempt(() => [name, value.render(this.#scope)] as const),
      ),
    );
    const [report = null] = attempt(() => procedure.report?.render(this.#scope));
    return { outputs, report, failure };
  }

  #checked(question: Question): Question {
    const schema = withHostChoices(question.schema, this.#facts.hosts);
    const misfit = question.default === undefined ? undefined : checkValue(schema, question.default);
    if (misfit) throw new StepError('expression', `The default does not fit the schema: ${misfit}`);
    return { ...question, schema };
  }
}
