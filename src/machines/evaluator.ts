import { failureOf, messageOf, StepError, type Failure } from '../protocol/errors.js';
import { parseJson, stringifyJson, type Json, type JsonObject } from '../protocol/json.js';
import { LIMITS } from '../protocol/limits.js';
import type { RunOutcome } from '../protocol/states.js';
import type { Question, Reply, ResolvedStep } from '../protocol/step-type.js';
import type { Hosts } from '../protocol/host.js';
import { resolveInputs } from '../spec/inputs.js';
import type { Playbook, Procedure, Step } from '../spec/playbook.js';
import { Scope } from '../spec/scope.js';
import { checkValue, withHostChoices } from '../spec/value-schema.js';
import type { StepRecord } from './decision.js';
import type { Attempt } from './effects.js';
import type { SecretKeeper } from './secret-keeper.js';

/** What is fixed about a run when it is started. */
export interface RunFacts {
  readonly playbook: Playbook;
  readonly procedure: Procedure;
  readonly inputs: JsonObject;
  readonly run: { readonly id: string; readonly url: string; readonly actor: string };
  readonly hosts: Hosts;
  readonly secrets: SecretKeeper;
  readonly parent?: { readonly runId: string; readonly stepId: string };
}

export type Plan =
  | { readonly action: 'skip' }
  | { readonly action: 'fail'; readonly failure: Failure }
  | { readonly action: 'execute'; readonly resolved: ResolvedStep }
  | { readonly action: 'ask'; readonly resolved: ResolvedStep; readonly question: Question }
  | {
      readonly action: 'subrun';
      readonly resolved: ResolvedStep;
      readonly playbook: Playbook;
      readonly inputs: JsonObject;
    };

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
  remember({ position, state, result: own, secretId, error }: StepRecord): void {
    if (state === 'running' || state === 'awaiting_input') return;
    const step = this.stepAt(position);
    this.#scope.setStepState(step, state, error ?? undefined);
    const secret = secretId === null ? undefined : this.#facts.secrets.byId(secretId);
    // The result of a secret prompt is the id. That of a sensitive step is the secret itself.
    if (secret !== undefined && !step.sensitive) this.#scope.bindSecret(step, secret);
    const result = secretId === null ? own : step.sensitive ? secret : secretId;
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
      if ('direct' in step.type)
        return { action: 'subrun', resolved, ...this.#call(step.type.direct(resolved).subrun, values) };
      return { action: 'ask', resolved, question: this.#checked(step.type.ask(resolved)) };
    } catch (error) {
      return { action: 'fail', failure: failureOf(error) };
    }
  }

  accept({ position }: Attempt, replies: readonly Reply[]): Omit<Verdict, 'tolerated'> {
    const { type } = this.stepAt(position);
    try {
      return { result: 'accept' in type ? type.accept(replies) : null, failure: null };
    } catch (error) {
      return { result: error instanceof StepError ? error.result : undefined, failure: failureOf(error) };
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

  judge({ position, result }: StepRecord, failure: Failure | null): Verdict {
    const { onError } = this.stepAt(position);
    if (!failure || onError.action !== 'default_to') {
      return { result, failure, tolerated: onError.action === 'continue' };
    }
    if (onError.only && !onError.only.includes(failure.code)) return { result, failure, tolerated: false };
    try {
      const fallback = this.admit(onError.value.render(this.#scope.with(this.#withOf(position))), null);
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

  /** The row's copy is redacted, so it is rendered again. If that is what failed, the step has none. */
  #withOf(position: string): JsonObject {
    try {
      return this.stepAt(position).with.render(this.#scope);
    } catch {
      return {};
    }
  }

  #call(ref: string, given: JsonObject): { playbook: Playbook; inputs: JsonObject } {
    const playbook = this.#facts.playbook.linked.get(ref);
    if (!playbook?.runtime) throw new Error(`${ref} was not pinned with this run.`);
    try {
      return { playbook, inputs: resolveInputs(playbook.runtime, given, this.#facts.hosts) };
    } catch (cause) {
      throw new StepError('expression', `\`with\` does not fit ${ref}. ${messageOf(cause)}`, { cause });
    }
  }

  #checked(question: Question): Question {
    if (question.default !== undefined && this.#facts.secrets.isIn(question.default)) {
      throw new StepError(
        'expression',
        'The default holds a secret, and a default is shown to whoever is asked.',
      );
    }
    const schema = withHostChoices(question.schema, this.#facts.hosts);
    const misfit = question.default === undefined ? undefined : checkValue(schema, question.default);
    if (misfit) throw new StepError('expression', `The default does not fit the schema: it ${misfit}.`);
    return { ...question, schema };
  }
}
