import type { Attempt } from '../../machines/effects.js';
import { maySkip, type Choice } from '../../machines/operator-questions.js';
import { isTurn, placeAt, type Place } from '../../machines/outline.js';
import type { RunContext } from '../../machines/run-machine.js';
import { usualFailures } from '../../protocol/define-step-type.js';
import { STEP_ERROR_CODES, type StepErrorCode } from '../../protocol/errors.js';
import { isRuntimeQuestion } from '../../protocol/events.js';
import type { Executor, ScriptRules } from '../../protocol/step-type.js';
import type { Reference } from '../../spec/expression/names.js';
import {
  allSteps,
  isApproval,
  isManual,
  mayUndo,
  onlyWaits,
  resultKeyOf,
  toleratesFailure,
  toolsOf,
  type Procedure,
  type Step,
} from '../../spec/playbook.js';
import { nameOfStep } from '../../spec/scope.js';
import type { Assumption } from '../assumptions.js';
import { replyAt, turnCalling } from '../model-turns.js';
import { answerFor, choiceFor, outcomeFor, type Pending, type SimulatedRun } from '../simulated-run.js';
import { manualAnswerFor, successOf } from '../stand-ins.js';
import { resultName, unknown } from '../unknown.js';

/** What can happen to the step that a run is at. `resume`, `skip` and `abort` each follow an interruption. */
export type Move =
  | {
      readonly type:
        | 'begin'
        | 'succeed'
        | 'reject'
        | 'timeout'
        | 'cancel'
        | 'abandon'
        | 'resume'
        | 'skip'
        | 'abort'
        /** The run's own `timeout` or `finally_timeout` passes. */
        | 'expire'
        /** The step goes on working while the parallel steps beside it end. */
        | 'lag'
        /** An undo fails for good in an item beside the step's own, which stops both that item and all undoing. */
        | 'halt';
    }
  | {
      readonly type: 'fail';
      readonly code: StepErrorCode;
      readonly keepsResult: boolean;
      readonly lacksJson?: boolean;
      /** In its sub-run an undo has failed for good. */
      readonly stopsUndoing?: true;
    }
  /** In its turn the model calls this tool. With `succeed` it gives its final reply. */
  | { readonly type: 'call'; readonly tool: string }
  /** The answer to the question about a failure, or about an undo. */
  | { readonly type: 'choose'; readonly choice: Choice; readonly about: 'failure' | 'undo' };

/** Whether the operator leaves out a step whose result later ones may read. */
export function skipsStep(move: Move): boolean {
  return (
    move.type === 'skip' || (move.type === 'choose' && move.about === 'failure' && move.choice === 'skip')
  );
}

/** Whether some of the clean-up is given up: by the operator, or because `finally_timeout` passes. */
export function givesUpCleanUp(move: Move, simulation: SimulatedRun): boolean {
  if (move.type === 'choose') return move.about === 'undo' && move.choice === 'skip';
  return move.type === 'abandon' || (move.type === 'expire' && progressIn(simulation) !== 'steps');
}

const fail = (code: StepErrorCode, keepsResult = false): Move => ({ type: 'fail', code, keepsResult });
const HALF_UNDONE: readonly Move[] = [
  { type: 'fail', code: 'subrun', keepsResult: false, stopsUndoing: true },
];
const WITHOUT_JSON: readonly Move[] = [{ type: 'fail', code: 'parse', keepsResult: true, lacksJson: true }];

/** The error codes that a playbook's expressions could tell apart from the others. */
export function codesNamedIn(source: string): StepErrorCode[] {
  return STEP_ERROR_CODES.filter(
    (code) =>
      source.includes(`failed:${code}`) || new RegExp(`\\.(?:code|state)\\b.*['":]${code}['"]`).test(source),
  );
}

/** The two stop a run in the same way, so only an expression that asks more of an outcome than whether it is `completed` can tell. */
export function tellsTimeoutFromCancel(procedure: Procedure): boolean {
  const shownOnly = ({ expression }: Reference): boolean => expression?.trim() === 'run.outcome';
  const reads = [
    ...allSteps(procedure).flatMap((step) => step.reads),
    ...procedure.rules.flatMap(({ unless }) => unless?.references ?? []),
    ...procedure.endReads.filter((read) => !shownOnly(read)),
  ];
  return reads.some(
    ({ root, name = 'outcome', expression = '' }) =>
      (root === 'run' || root === 'group') &&
      name === 'outcome' &&
      /\b(?:run|group)\b(?!\.(?!outcome)|\.outcome *[!=]= *['"]completed)/.test(expression),
  );
}

/** The step that the next move happens to. Undefined if the run is between two steps. */
export function stepAtHand(simulation: SimulatedRun): Pending | undefined {
  const [pending] = simulation.pending.values();
  return simulation.isDue ? undefined : pending;
}

/**
 * The moves that are possible now. Parallel steps cannot see each other, so they end in the order in which they began,
 * unless one lags. `procedure` is as its author wrote it.
 */
export function movesAt(
  {
    simulation,
    lagging,
    next,
  }: {
    readonly simulation: SimulatedRun;
    readonly lagging: readonly Place[];
    readonly next: Place | undefined;
  },
  procedure: Procedure,
  codes: readonly StepErrorCode[],
): Move[] {
  if (simulation.ending) return [];
  const pending = stepAtHand(simulation);
  const stop = isStopping(simulation) ? 'abandon' : 'cancel';
  const timeouts = [
    ...(simulation.stepDeadline === Infinity ? [] : (['timeout'] as const)),
    ...(mayExpire(simulation, procedure) ? (['expire'] as const) : []),
  ];
  // A cancel does not stop a clean-up, so one just before a step of it is the same as one during that step.
  const isCleanUp = (next?.inFinally || next?.inUndo) && !next.step.when;
  if (!pending)
    return (['begin', isCleanUp ? 'abandon' : stop, ...timeouts] as const).map((type) => ({ type }));
  const written = placeAt(procedure, pending.position).step;
  const lag = simulation.pending.size - lagging.length > 1 ? ([{ type: 'lag' }] as const) : [];
  const halt = mayBeHalted(simulation, procedure, pending) ? ([{ type: 'halt' }] as const) : [];
  const { prompt } = pending.asked ?? {};
  if (prompt && isRuntimeQuestion(prompt)) {
    // The first move is the one that leads straight on, so for a failure that is `abort`.
    const about = prompt.reason === 'undo' ? 'undo' : 'failure';
    const choices = prompt.schema.values as readonly Choice[];
    const inOrder = about === 'undo' ? choices : choices.toReversed();
    return [...inOrder.map((choice): Move => ({ type: 'choose', choice, about })), { type: stop }, ...lag];
  }
  const doesNoWork = resultKeyOf(written.type) !== undefined || onlyWaits(written.type);
  const recoveries = (['resume', 'skip', 'abort'] as const).filter(
    (choice) => choice !== 'skip' || maySkip(pending.place),
  );
  const types: Exclude<Move['type'], 'fail' | 'choose' | 'call'>[] = [
    'succeed',
    ...(isApproval(written) || isManual(written.type) ? (['reject'] as const) : []),
    ...timeouts,
    stop,
    ...(pending.asked || doesNoWork ? [] : recoveries),
  ];
  // A turn's failure is that of the step around it, whose `on_error` may name codes.
  const agent = isTurn(pending.place) ? pending.place.parent?.step : undefined;
  const { onError } = agent ?? written;
  const [first, ...rest] = types.map((each) => ({ type: each }));
  return [
    first as Move,
    ...toolsOf(agent).map(({ id }): Move => ({ type: 'call', tool: id })),
    ...(pending.asked
      ? []
      : doesNoWork
        ? expressionFailuresOf(written)
        : failuresOf({ ...written, onError }, codes)),
    ...(scriptRulesOf(pending)?.parse && !written.poll ? WITHOUT_JSON : []),
    ...(procedure.rules.length > 0 && written.subplaybook && mayUndo(written.subplaybook) ? HALF_UNDONE : []),
    ...rest,
    ...lag,
    ...halt,
  ];
}

/** A loop's items are played one at a time, and this is the only way in which one can keep another from its clean-up. */
function mayBeHalted({ snapshot, rows }: SimulatedRun, procedure: Procedure, { position }: Attempt): boolean {
  if (!procedure.rules.some(({ type }) => type === 'after') || contextOf(snapshot).hasStoppedUndoing)
    return false;
  const mayStop = ({ undo, subplaybook }: Step): boolean =>
    (undo !== undefined && !toleratesFailure(undo.onError)) ||
    (subplaybook !== undefined && mayUndo(subplaybook));
  for (let at = placeAt(procedure, position).parent; at; at = at.parent) {
    const { loop, group } = at.step;
    const isCrowded = (loop?.concurrency ?? 1) > 1 && (rows.get(at.position)?.items?.length ?? 0) > 1;
    if (isCrowded && group && allSteps(group).some(mayStop)) return true;
  }
  return false;
}

export function contextOf(snapshot: SimulatedRun['snapshot']): RunContext {
  return (snapshot as unknown as { context: RunContext }).context;
}

function progressIn({ snapshot }: SimulatedRun): string | undefined {
  return (snapshot as unknown as { value: { active?: { progress: string } } }).value.active?.progress;
}

/** The run's clock stands still while it only waits for answers. */
function mayExpire(simulation: SimulatedRun, { timeoutMs, finallyTimeoutMs }: Procedure): boolean {
  const isAtWork = simulation.isDue || [...simulation.pending.values()].some(({ asked }) => !asked);
  return isAtWork && (progressIn(simulation) === 'steps' ? timeoutMs : finallyTimeoutMs) !== undefined;
}

/** The run has been cancelled or has timed out, so another cancel would change nothing. */
function isStopping({ snapshot }: SimulatedRun): boolean {
  return contextOf(snapshot).failure !== null;
}

/** A step that does no work can fail only in an expression. That is tried only if the run may go on past it. */
function expressionFailuresOf({ onError }: Step): Move[] {
  return onError.action === 'fail' ? [] : [fail('expression')];
}

/** Undefined if the step runs no script, or if its keys could not be rendered. */
function scriptRulesOf({ place: { step }, launch }: Pending): ScriptRules | undefined {
  const config = launch?.resolved.config ?? {};
  return Object.keys(config).length > 0 ? (step.type as Executor).scriptRules?.(config) : undefined;
}

/** What can be assumed of a script's exit code, given that the step succeeded or failed in this way. */
export function impliedBy(move: Move, pending: Pending): Assumption[] {
  const { expected, expectsDisconnect } = scriptRulesOf(pending) ?? {};
  const code = move.type === 'fail' ? move.code : move.type;
  if (!expected || !['succeed', 'parse', 'exit_code'].includes(code)) return [];
  if (expectsDisconnect && code === 'succeed') return [];
  const subject = `${resultName(pending.place.path)}.exit_code`;
  return [{ subject, op: 'in', value: expected, holds: code !== 'exit_code', isImplied: true }];
}

/** The failures that differ in what they leave behind, and those that the playbook names. */
function failuresOf({ type, target, poll, onError }: Step, codes: readonly StepErrorCode[]): Move[] {
  // A step that polls tries again after a failed attempt, so only its timeout and `fail_when` can fail it.
  if (poll) return [poll.isTimed ? fail('timeout') : [], poll.failWhen ? fail('assertion', true) : []].flat();
  const named = codes.filter((code) => code !== 'interrupted' && code !== 'cancelled');
  const tolerated = ('only' in onError && onError.only) || [];
  const keeping = ['assertion', ...(('execute' in type && type.failuresWithResult) || [])];
  const possible = new Set([...usualFailures(type, target.kind), ...tolerated, ...named]);
  return Array.from(possible, (code) => fail(code, keeping.includes(code)));
}

/** Applies a move. No further step begins until the next move, so that each condition is a branch of its own. */
export function play(simulation: SimulatedRun, move: Move): void {
  const [pending] = simulation.pending.values() as unknown as [Pending];
  switch (move.type) {
    case 'begin':
      return simulation.tell([], 1);
    case 'succeed': {
      const { place } = pending;
      return simulation.tell(
        [isTurn(place) ? outcomeFor(pending, null, replyAt(place)) : successOf(pending)],
        0,
      );
    }
    case 'call': {
      // Several calls in one turn run as they would in a turn each.
      const tools = toolsOf(pending.place.parent?.step).filter(({ id }) => id === move.tool);
      const turn = turnCalling(tools, (tool, input) => argumentName(pending.place, tool, input));
      return simulation.tell([outcomeFor(pending, null, turn)], 0);
    }
    case 'choose':
      return simulation.tell(choiceFor(pending, 'an operator', move.choice), 0);
    case 'reject':
      if (isManual(pending.place.step.type)) return simulation.tell([manualAnswerFor(pending, 'failed')], 0);
      return simulation.tell([answerFor(pending, unknown('approver'), 'reject')], 0);
    case 'timeout':
      simulation.now = simulation.stepDeadline;
      return simulation.tell([], 0);
    case 'expire':
      return simulation.tell(
        [{ type: 'cancel', actor: 'the clock', abandon: progressIn(simulation) !== 'steps', timedOut: true }],
        0,
      );
    case 'lag':
      return;
    case 'halt': {
      const context = { ...contextOf(simulation.snapshot), hasStoppedUndoing: true };
      simulation.rest();
      simulation.snapshot = Object.assign({}, simulation.snapshot, { context });
      return simulation.tell([{ type: 'cancel', actor: 'an item beside it', abandon: false }], 0);
    }
    case 'cancel':
    case 'abandon':
      return simulation.tell([{ type: 'cancel', actor: 'an operator', abandon: move.type === 'abandon' }], 0);
    case 'fail': {
      const name = resultName(pending.place.path);
      const keys = Object.keys((pending.place.step.type as Executor).result?.shape ?? {});
      const entries = keys
        .filter((key) => key !== 'json' && key !== 'file')
        .map((key) => [key, unknown(`${name}.${key}`)]);
      const kept = move.lacksJson ? Object.fromEntries(entries) : unknown(name);
      const failure = { code: move.code, message: unknown('error'), stopsUndoing: move.stopsUndoing };
      return simulation.tell([outcomeFor(pending, failure, move.keepsResult ? kept : undefined)], 0);
    }
    default:
      return interrupt(simulation, pending.position, move.type);
  }
}

/** What assumptions call an argument that the model gives in this turn. */
export function argumentName(turn: Place, tool: string, input: string): string {
  return `${resultName(turn.path)}.${nameOfStep(tool)}.${input}`;
}

/** A step with `on_interrupt: resume` is interrupted until the run asks. */
function interrupt(simulation: SimulatedRun, position: string, choice: 'resume' | 'skip' | 'abort'): void {
  for (let pending = simulation.pending.get(position); pending; pending = simulation.pending.get(position)) {
    if (pending.asked) return simulation.tell(choiceFor(pending, 'an operator', choice), 0);
    simulation.tell([outcomeFor(pending, { code: 'interrupted', message: '' })], 1);
  }
}
