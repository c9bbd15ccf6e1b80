import { createStore } from '@xstate/store';
import type { PlaybookApi, RunDetail } from '../protocol/api.js';
import type { Failure } from '../protocol/errors.js';
import {
  abortCancels,
  isRuntimeQuestion,
  RERUN_QUESTION_ID,
  type Command,
  type OutputStream,
  type Prompt,
  type RecordedAnswer,
  type RunEvent,
  type StepLabels,
  type UndoReport,
} from '../protocol/events.js';
import {
  afterTurn,
  callToApprove,
  NO_CALLS,
  ownerOfCall,
  partOf,
  turnIn,
  type InConversation,
} from '../protocol/investigation.js';
import type { Json, JsonObject } from '../protocol/json.js';
import type { RunState, StepState } from '../protocol/states.js';
import { lastPartOf } from '../protocol/step-path.js';
import { truncatedFieldsOf } from '../protocol/truncation.js';

export interface StepView extends StepLabels, InConversation {
  readonly id: string;
  readonly index: number;
  /** Unknown for a step that ended without starting, as a skipped one does. */
  readonly type?: string;
  readonly target?: string;
  readonly attempt: number;
  readonly state: StepState;
  readonly startedAt?: string;
  readonly finishedAt?: string;
  readonly error?: Failure | undefined;
  /** Of a command that has failed. */
  readonly exitCode?: number | undefined;
  readonly prompt?: Prompt | undefined;
  /** What its latest attempt executes. */
  readonly command?: Command | undefined;
  /** The answers to its own question, and to those that the runtime has asked about it. */
  readonly answers?: readonly RecordedAnswer[] | undefined;
  /** For a group or a loop: how many steps or items it has. */
  readonly count?: number | undefined;
  /** For an item of a loop: its element, unless that is a list or a map. */
  readonly item?: Json | undefined;
  /** It sleeps, or pauses between two attempts. */
  readonly wait?: { readonly reason: 'sleep' | 'retry' | 'until'; readonly wakeAt: string } | undefined;
  /** It was postponed, or the runtime's question about it has been answered, and its next attempt has not begun. */
  readonly isIdle?: boolean | undefined;
  /** The operator did it by hand, so nothing was executed. */
  readonly byHand?: true | undefined;
  /** A rerun took it over from the earlier run. */
  readonly kept?: true | undefined;
  /** When a kept step really ended. */
  readonly keptFrom?: string | undefined;
  /** Its output was truncated. These are the fields of its result that later steps cannot read. */
  readonly truncated?: readonly string[] | undefined;
  readonly usage?: JsonObject | null | undefined;
  /** The run that this step started. The ids of that run's steps begin with it. */
  readonly subrunId?: string;
  /** The unfinished line of each stream. Finished lines are not kept. */
  readonly partial: { readonly [Stream in OutputStream]?: string | undefined };
}

/** A list that grows at its head, so that adding to it copies nothing. */
interface EndedSteps {
  readonly step: StepView;
  readonly earlier: EndedSteps | undefined;
}

/** What a run's events have said so far. */
export interface RunView extends Partial<UndoReport> {
  readonly state: RunState;
  readonly playbook?: string;
  readonly title?: string;
  readonly actor?: string;
  readonly stepCount?: number;
  /** The run that held the lock which this one waits for. */
  readonly blockedBy?: string | undefined;
  /** It has worked for ten minutes with no written timeout. */
  readonly overdue?: true;
  readonly cancelRequestedBy?: string | undefined;
  readonly abandonRequestedBy?: string | undefined;
  /** The operator has aborted an undo, so the earlier steps stay as they are. */
  readonly hasStoppedUndoing?: true;
  /** Who has paused it. It is not set in a run that started paused, until someone pauses it again. */
  readonly pauseRequestedBy?: string | undefined;
  readonly startedAt?: string;
  readonly finishedAt?: string;
  /** The steps that run or wait now, by id. The runtime caps their number, so copying this is constant work. */
  readonly live: ReadonlyMap<string, StepView>;
  /** The index of the latest step at the top level. A skipped step does not tell its own. */
  readonly topIndex?: number | undefined;
  /** Latest first. */
  readonly ended: EndedSteps | undefined;
  readonly outputs: JsonObject;
  readonly error?: Failure | undefined;
  readonly report?: string | undefined;
}

export interface RunViewStore {
  /** Takes the run's next event. One that it does not know changes nothing. */
  apply(event: RunEvent): RunView;
  current(): RunView;
  subscribe(listener: (view: RunView) => void): { unsubscribe(): void };
}

/**
 * Folds a run's events into what a screen shows, in constant time for each.
 *
 * @example
 * const store = createRunView();
 * for await (const event of api.watch(runId)) draw(store.apply(event));
 */
export function createRunView(): RunViewStore {
  const context: RunView = { state: 'pending', live: new Map(), ended: undefined, outputs: {} };
  const store = createStore({
    context,
    on: { received: (view: RunView, { event }: { event: RunEvent }) => next(view, event) },
  });
  const current = (): RunView => store.getSnapshot().context;
  return {
    current,
    apply(event) {
      store.send({ type: 'received', event });
      return current();
    },
    subscribe: (listener) => store.subscribe((snapshot) => listener(snapshot.context)),
  };
}

export function openPrompts(view: RunView): Prompt[] {
  return [...view.live.values()].flatMap((step) => step.prompt ?? []);
}

/** Each step once, in its latest state: the ended ones in order, then the live ones. */
export function stepsOf(view: RunView): StepView[] {
  const ended: StepView[] = [];
  for (let link = view.ended; link; link = link.earlier) ended.push(link.step);
  const latest = new Map([...ended.reverse(), ...view.live.values()].map((step) => [step.id, step]));
  return [...latest.values()];
}

function next(view: RunView, event: RunEvent): RunView {
  switch (event.event) {
    case 'run_started': {
      const { playbook, title, actor, step_count: stepCount, ts: startedAt } = event;
      return { ...view, state: 'running', playbook, title, actor, stepCount, startedAt };
    }
    case 'subrun_started': {
      const { parent_run_id: parentId, parent_step_id: callerId = '', run_id: subrunId } = event;
      const caller = view.live.get(`${parentId}/${callerId}`) ?? view.live.get(callerId);
      return caller ? withStep(view, { ...caller, subrunId }) : view;
    }
    case 'step_started': {
      const { step_id: id, step_index: index, type, target, attempt, item, step_count: count } = event;
      const { name, description, command } = event;
      const { answers } = view.live.get(id) ?? {};
      const step = { id, index, type, target, attempt, item, count, name, description, command, answers };
      const startedAt = (view.live.get(id)?.wait && view.live.get(id)?.startedAt) || event.ts;
      return withStep(
        { ...withTurns(view, id), blockedBy: undefined },
        { ...step, ...inConversation(view, id), startedAt, state: 'running', partial: {} },
      );
    }
    case 'step_waiting': {
      const wait = { reason: event.reason, wakeAt: event.wake_at };
      return withStep(view, { ...stepFor(view, event.step_id), wait, error: event.error, partial: {} });
    }
    case 'step_postponed':
      return withStep(view, {
        ...stepFor(view, event.step_id),
        command: undefined,
        startedAt: undefined,
        isIdle: true,
      });
    case 'run_pausing':
    case 'run_unpaused':
      return { ...view, pauseRequestedBy: event.event === 'run_pausing' ? event.actor : undefined };
    case 'run_overdue':
      return { ...view, overdue: true };
    case 'run_cancelling':
      return { ...view, cancelRequestedBy: event.actor };
    case 'run_abandoning':
      return {
        ...view,
        cancelRequestedBy: view.cancelRequestedBy ?? event.actor,
        abandonRequestedBy: event.actor,
      };
    case 'input_withdrawn': {
      const step = view.live.get(event.step_id);
      const state = `failed:${step?.error?.code ?? 'cancelled'}` as const;
      return step ? withStep(view, { ...step, state, prompt: undefined, finishedAt: event.ts }) : view;
    }
    case 'awaiting_lock':
      return { ...view, blockedBy: event.blocked_by };
    case 'stdout':
    case 'stderr': {
      const step = view.live.get(event.step_id);
      const line = event.partial ? event.line : undefined;
      if (!step || step.partial[event.event] === line) return view;
      return withStep(view, { ...step, partial: { ...step.partial, [event.event]: line } });
    }
    case 'awaiting_input': {
      const { event: _event, id: _id, v: _v, run_id: _runId, ts: _ts, ...prompt } = event;
      const { name, description, next_step: next } = prompt;
      const upcoming = next &&
        !callToApprove(prompt) && { type: next.type, target: next.target, wait: undefined };
      const step = { ...stepFor(view, event.step_id), name, description, ...upcoming };
      return withStep(view, { ...step, state: 'awaiting_input', prompt, partial: {}, finishedAt: undefined });
    }
    case 'input_received': {
      const step = view.live.get(event.step_id);
      if (step?.prompt?.prompt_id !== event.prompt_id) return view;
      const { prompt } = step;
      const { actor, value, comment, detail, consequences_hash, ts: at } = event;
      const answer = {
        reason: prompt.reason,
        actor,
        value,
        comment,
        ...(detail !== undefined && { detail }),
        ...(consequences_hash !== undefined && { consequences_hash }),
        at,
      };
      const answers = [...(step.answers ?? []), answer];
      if (event.approvals_needed)
        return withStep(view, {
          ...step,
          answers,
          prompt: { ...prompt, answers: [...(prompt.answers ?? []), answer] },
        });
      // A rerun asks this before its first step, so nothing else is live.
      if (step.id === RERUN_QUESTION_ID)
        return { ...view, state: 'running', live: new Map(), topIndex: undefined };
      // The step has had its `step_completed`, and an abort brings no other.
      const hasFailed = value === 'abort' && !abortCancels(prompt) && isRuntimeQuestion(prompt) && step.error;
      const ending = hasFailed ? ({ state: `failed:${hasFailed.code}`, finishedAt: at } as const) : undefined;
      const isIdle = isRuntimeQuestion(prompt);
      const run = value === 'abort' && prompt.in_undo ? { ...view, hasStoppedUndoing: true as const } : view;
      return withStep(run, { ...step, answers, isIdle, state: 'running', prompt: undefined, ...ending });
    }
    case 'step_completed': {
      const { state, error, kept, ts: finishedAt } = event;
      const step = {
        ...stepFor(view, event.step_id),
        ...(event.name !== undefined && { name: event.name }),
        ...(event.item !== undefined && { item: event.item }),
        exitCode: error && event.exit_code,
        byHand: event.by_hand,
        kept,
        keptFrom: event.kept_from,
        truncated: truncatedFieldsOf(event.outputs),
        wait: undefined,
        usage: event.usage,
      };
      const turn = step.part && state === 'completed' ? turnIn(step.id, event.outputs) : undefined;
      return withStep(withTurns(view, step.id, turn), {
        ...step,
        turn,
        state,
        error,
        finishedAt,
        prompt: undefined,
        partial: {},
      });
    }
    case 'run_completed': {
      const { state, outputs, error, report, undone, left, left_undone, broken_rules, ts } = event;
      const account = { report, undone, left, left_undone, broken_rules };
      const ending = { state, outputs, error, ...account, finishedAt: ts };
      return { ...view, ...ending, pauseRequestedBy: undefined, live: new Map() };
    }
    default:
      return view;
  }
}

/** A step need not be live when an event names it: it may be skipped, or asked about just after an interruption. */
function stepFor(view: RunView, id: string): StepView {
  const last = view.ended?.step;
  const known = view.live.get(id) ?? (last?.id === id ? last : undefined);
  return (
    known ?? {
      id,
      index: (view.topIndex ?? -1) + 1,
      attempt: 0,
      state: 'running',
      partial: {},
      ...inConversation(view, id),
    }
  );
}

function inConversation({ live }: RunView, id: string): InConversation {
  const owner = live.get(ownerOfCall(id) ?? '');
  const part = partOf(id, owner?.type);
  return part ? { part, args: owner?.made?.args.get(lastPartOf(id)) } : {};
}

/** If this step is part of a conversation, notes on the step around it how far that has come. */
function withTurns(view: RunView, id: string, turn?: StepView['turn']): RunView {
  const owner = view.live.get(ownerOfCall(id) ?? '');
  if (!owner || !partOf(id, owner.type)) return view;
  const before = owner.made ?? NO_CALLS;
  return withStep(view, { ...owner, made: turn ? afterTurn(before, turn.calls) : before });
}

function withStep(view: RunView, step: StepView): RunView {
  const live = new Map(view.live).set(step.id, step);
  const hasEnded = step.state !== 'running' && step.state !== 'awaiting_input';
  if (hasEnded) live.delete(step.id);
  const state = stateOf(live);
  const topIndex = /[/[]/.test(step.id) ? view.topIndex : step.index;
  return { ...view, state, live, topIndex, ended: hasEnded ? { step, earlier: view.ended } : view.ended };
}

function stateOf(live: RunView['live']): RunState {
  return [...live.values()].some(({ prompt }) => prompt) ? 'awaiting_input' : 'running';
}

/** The run with every page of its steps. */
export async function withAllSteps(api: PlaybookApi, runId: string): Promise<RunDetail> {
  const run = await api.getRun(runId);
  const steps = [...run.steps];
  for (let page = run; page.next_steps_cursor !== null; steps.push(...page.steps)) {
    page = await api.getRun(runId, { steps_cursor: page.next_steps_cursor });
  }
  return { ...run, steps, next_steps_cursor: null };
}
