// Reads the clocks in a stored snapshot. Events cannot tell them, since holds, pauses and outages move deadlines.
import type { Deadline } from '../protocol/console.js';
import type { Procedure } from '../spec/playbook.js';
import type { PersistedActor, RunSnapshot } from './actor-tree.js';
import { placeAt } from './outline.js';
import type { RunContext } from './run-machine.js';
import type { StepChartContext } from './step-setup.js';

type Stored<Context> = PersistedActor & { readonly context: Context };

/** The run's written timeout, then the deadlines of its live steps, outer ones first. */
export function deadlinesIn(procedure: Procedure, snapshot: RunSnapshot): Deadline[] {
  const run = snapshot as unknown as Stored<RunContext>;
  return [...ofRun(procedure, run), ...stepsWithin(run).flatMap((step) => ofStep(procedure, step))];
}

function ofRun(procedure: Procedure, { value, context }: Stored<RunContext>): Deadline[] {
  const progress = (value as { active?: { progress: string } }).active?.progress;
  const isCleaningUp = progress !== 'steps';
  // Without a written timeout the clock only says when the run is overdue, which stops nothing.
  const written = isCleaningUp ? procedure.finallyTimeoutMs : procedure.timeoutMs;
  if (!progress || written === undefined || context.remainingMs === null) return [];
  const clock = context.deadline === null ? { left_ms: context.remainingMs } : passingAt(context.deadline);
  return [{ step_id: '', kind: isCleaningUp ? 'clean_up' : 'run', ...clock }];
}

function ofStep(procedure: Procedure, { value, context }: Stored<StepChartContext>): Deadline[] {
  const { position, deadline, giveUpAt, frozenAt } = context;
  if (deadline === null) return [];
  const { path: step_id } = placeAt(procedure, position);
  const timeout = (at: number): Deadline => ({
    step_id,
    kind: 'timeout',
    ...(frozenAt === undefined ? passingAt(at) : { left_ms: Math.max(0, at - frozenAt) }),
  });
  switch (value) {
    case 'awaitingInput':
      return [{ step_id, kind: 'answer', ...passingAt(deadline) }];
    case 'sleeping':
      return [{ step_id, kind: 'sleep', ...passingAt(deadline) }];
    case 'delaying':
      return [{ step_id, kind: 'attempt', ...passingAt(deadline) }, ...(giveUpAt ? [timeout(giveUpAt)] : [])];
    default:
      return [timeout(deadline)];
  }
}

/** Blocks and steps alternate below a run. */
function stepsWithin({ children = {} }: PersistedActor): Stored<StepChartContext>[] {
  return Object.values(children)
    .flatMap((block) => Object.values(block.snapshot.children ?? {}))
    .flatMap(({ snapshot }) =>
      snapshot.status === 'active' ? [snapshot as Stored<StepChartContext>, ...stepsWithin(snapshot)] : [],
    );
}

function passingAt(time: number): { at: string } {
  return { at: new Date(time).toISOString() };
}
