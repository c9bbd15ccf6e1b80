import { failureOf, type Failure } from '../protocol/errors.js';
import type { JsonObject } from '../protocol/json.js';
import type { RunOutcome } from '../protocol/states.js';
import type { Procedure } from '../spec/playbook.js';
import type { Scope } from '../spec/scope.js';

export interface Conclusion {
  readonly outputs: JsonObject;
  readonly report: string | null;
  readonly failure: Failure | null;
}

/** Renders as much of `outputs` and `report` as can be, since a failed run lacks some results. */
export function concludeRun(procedure: Procedure, scope: Scope, outcome: RunOutcome): Conclusion {
  let failure: Failure | null = null;
  const attempt = <Value>(render: () => Value): Value[] => {
    try {
      return [render()];
    } catch (error) {
      failure ??= failureOf(error);
      if (outcome === 'completed') scope.setOutcome('failed');
      return [];
    }
  };
  scope.setOutcome(outcome);
  const outputs = Object.fromEntries(
    procedure.outputs.flatMap(({ name, value }) => attempt(() => [name, value.render(scope)] as const)),
  );
  const [report = null] = attempt(() => procedure.report?.render(scope));
  return { outputs, report, failure };
}
