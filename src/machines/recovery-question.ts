import type { Question } from '../protocol/step-type.js';
import type { RecoveryChoice, StepRecord } from './decision.js';

const CHOICES: readonly RecoveryChoice[] = ['resume', 'skip', 'abort'];

/** It has no default: the runtime never guesses. */
export function recoveryQuestion({ stepId }: StepRecord): Question {
  return {
    reason: 'recovery',
    question:
      `Step ${stepId} was interrupted by a restart. Resume from this step, skip it, or abort the run? ` +
      'The step may or may not have run, and work that it detached or ran with sudo may still be running.',
    schema: { type: 'enum', values: CHOICES },
  };
}
