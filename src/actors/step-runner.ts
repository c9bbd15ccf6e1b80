import type { Logger } from 'pino';
import type { Launch, Outcome } from '../machines/decision.js';
import { attemptOf } from '../machines/effects.js';
import type { LogEntry } from '../persistence/event-log.js';
import { failureOf, StepError } from '../protocol/errors.js';
import type { Json } from '../protocol/json.js';
import { startsLocalProcess } from '../spec/playbook.js';
import type { Heartbeat } from './heartbeat.js';
import { StepOutput } from './output/step-output.js';

export interface StepSurroundings {
  readonly heartbeat: Heartbeat;
  readonly log: Logger;
  readonly workDir: string;
  /** Why this worker may not start this run's local processes, if it may not. */
  readonly localRefusal: string | undefined;
  storeOutput(entries: readonly LogEntry[]): Promise<void>;
}

/**
 * Executes one attempt, and resolves when its work has stopped and its output is stored. It never rejects.
 * The signal's reason is a `StepError`, which becomes the failure unless the work succeeded all the same.
 */
export async function runStep(
  launch: Launch,
  signal: AbortSignal,
  around: StepSurroundings,
): Promise<Outcome> {
  const { stepId } = launch.resolved;
  const output = new StepOutput({
    mode: launch.step.outputMode,
    store: (batches) =>
      around.storeOutput(
        batches.map(({ stream, ...batch }) => ({ event: stream, step_id: stepId, ...batch })),
      ),
  });
  const outcome = { type: 'outcome', ...attemptOf(launch) } as const;
  try {
    const result = await execute(launch, signal, around, output).finally(() => output.end());
    return { ...outcome, result: result ?? null, failure: null };
  } catch (err) {
    const known = err instanceof StepError;
    if (!known && !signal.aborted) around.log.error({ err, step_id: stepId }, 'An executor threw.');
    // If the executor lost track of its work while stopping it, that matters more than why it was stopped.
    const cause: unknown = signal.aborted && !(known && err.code === 'interrupted') ? signal.reason : err;
    return { ...outcome, result: known ? err.result : undefined, failure: failureOf(cause) };
  }
}

async function execute(
  { step, resolved }: Launch,
  signal: AbortSignal,
  { heartbeat, workDir, localRefusal }: StepSurroundings,
  output: StepOutput,
): Promise<Json> {
  if (!('execute' in step.type)) throw new Error(`A ${step.type.type} step cannot be executed.`);
  if (localRefusal && startsLocalProcess(step)) throw new StepError('rejected', localRefusal);
  await heartbeat.whenFresh(signal);
  return step.type.execute({
    ...resolved,
    signal,
    workDir,
    lease: { quietMs: heartbeat.quietMs, onRenewed: (listener) => heartbeat.onRenewed(listener) },
    write: (stream, chunk) => output.write(stream, chunk),
  });
}
