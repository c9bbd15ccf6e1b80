import { messageOf, StepError } from '../protocol/errors.js';
import type { JsonObject } from '../protocol/json.js';
import type { Experiment } from '../protocol/step-type.js';
import { resolveInputs } from './inputs.js';
import type { Procedure, Script } from './playbook.js';
import type { Scope } from './scope.js';

/** The experiment as the step whose scope this is calls it. */
export function experimentFor(procedure: Procedure, script: Script, caller: Scope): Experiment {
  const inputs = inputsFor(procedure, caller);
  const scope = caller.calling(procedure, inputs);
  return {
    script: script.path,
    files: script.files,
    inputs,
    env: procedure.env.render(scope),
    outputsOf(result) {
      const ended = scope.withResult(result);
      return Object.fromEntries(script.outputs.map(({ name, value }) => [name, value.render(ended)]));
    },
  };
}

function inputsFor(procedure: Procedure, caller: Scope): JsonObject {
  try {
    return resolveInputs(procedure, caller.withValues, caller.hosts);
  } catch (error) {
    throw new StepError('expression', `\`with\` does not fit the experiment. ${messageOf(error)}`);
  }
}
