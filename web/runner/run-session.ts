import { createStore } from '@xstate/store';
import { elapsed } from '#client/elapsed';
import { abandoningNote, cancellingNote, mayLackWorker, pauseNote } from '#client/run-notes';
import { createRunView, openPrompts, withAllSteps, type RunView, type StepView } from '#client/run-view';
import {
  WITHOUT_STEPS,
  type PinnedPage,
  type PlaybookApi,
  type RunDetail,
  type StepDetail,
  type StepOutline,
} from '#protocol/api';
import { artifactsIn } from '#protocol/artifact';
import { ApiError, messageOf } from '#protocol/errors';
import { RERUN_QUESTION_ID, type Prompt, type RunEvent } from '#protocol/events';
import { argumentsText, callNote, conversationsIn, resultLines, usageNote } from '#protocol/investigation';
import type { JsonObject } from '#protocol/json';
import { hasEnded } from '#protocol/states';
import { truncationNote } from '#protocol/truncation';
import { readThroughOutage } from './outage';
import { RunDigest, TAIL_LINES } from './run-digest';
import { logLine, outputLines, type LineContent, type LogLine } from './run-log';
import { StepTree } from './step-tree';
import { TimeLedger } from './timeline/time-ledger';

/** The page is drawn this often at most, and gets a turn at least as often. */
const FRAME_MS = 40;
/** A run that may have news which no event tells is read this often. */
const POLL_MS = 2_000;
/** With more events than this still to read, the steps are shown as the server has them, and not as they are replayed. */
const LONG_BACKLOG = 500;

export interface SessionState {
  readonly view: RunView;
  /** The run as it was when the page opened. */
  readonly detail?: RunDetail | undefined;
  /** The run as it was last read. That is repeated while the events are behind it. */
  readonly latest?: RunDetail | undefined;
  /** The steps as they stand: those of `latest` during a long replay, and otherwise the session's `steps`. */
  readonly present: StepTree;
  /** A step that is not in `present` has not been reached. */
  readonly knowsEveryStep: boolean;
  /** The Markdown page whose blocks are the run's steps, if there is one. It comes with `detail`. */
  readonly page?: PinnedPage | undefined;
  /** The playbook's own steps, if it is still as the run pinned it. */
  readonly outline: readonly StepOutline[];
  /** Its title, on the same condition. No event has told that to a run which has not begun. */
  readonly title?: string;
  /** Who has paused the run, or the run above it. */
  readonly pausedBy: string | null;
  readonly waitingFor: RunDetail['waiting_for'];
  /** The run that holds the lock which this one waits for, as it was last read. */
  readonly lockHolder?: string | null;
  /** Their run ids. */
  readonly overdueSubruns: readonly string[];
  /** By run id: who has asked it to stop, in words. */
  readonly stoppingSubruns: Readonly<Record<string, string>>;
  readonly isReconnecting: boolean;
  /** The events so far have been read, so `view` is the present and not a replay of the past. */
  readonly isCurrent: boolean;
  readonly isExpired: boolean;
  /** How many steps have ended with an artifact in their result. */
  readonly stepsWithFiles: number;
  readonly fault?: string | undefined;
  /** `lines` and `steps` grow in place, since they can be huge. These say when. */
  readonly lineCount: number;
  readonly revision: number;
}

/** The run as it stands, which its events tell only once they have all been read. */
export function presentOf({ isCurrent, view, latest }: SessionState): RunView | RunDetail | undefined {
  return isCurrent ? view : latest;
}

/** Where the run stands, from its events or, while they load, from the run as it was read. */
export interface Standing {
  readonly now: RunView | RunDetail | undefined;
  readonly isOver: boolean;
  readonly prompts: readonly Prompt[];
  readonly canceller: string | null | undefined;
  readonly abandoner: string | null | undefined;
  readonly pausedBy: string | null;
  /** The pause has taken hold, and the run asks about its next step. */
  readonly isPaused: boolean;
  readonly isOverdue: boolean;
}

export function standingOf(state: SessionState): Standing {
  const { view, latest, isCurrent } = state;
  const now = presentOf(state);
  const isOver = now !== undefined && hasEnded(now.state);
  const prompts = isCurrent ? openPrompts(view) : (latest?.awaiting ?? []);
  return {
    now,
    isOver,
    prompts,
    canceller: view.cancelRequestedBy ?? latest?.cancel_requested_by,
    abandoner: view.abandonRequestedBy ?? latest?.abandon_requested_by,
    pausedBy: isOver ? null : state.pausedBy,
    isPaused: prompts.some(({ reason }) => reason === 'paused'),
    isOverdue: now?.overdue === true && !isOver,
  };
}

/** Follows one run. It is a Svelte store of what the page shows. */
export class RunSession {
  readonly lines: LogLine[] = [];
  readonly steps = new StepTree();
  readonly digest = new RunDigest();
  readonly ledger = new TimeLedger();
  readonly #printed = new Map<string, LogLine[]>();
  readonly #view = createRunView();
  readonly #store = createStore({
    context: {
      view: this.#view.current(),
      present: this.steps,
      knowsEveryStep: false,
      outline: [],
      pausedBy: null,
      waitingFor: null,
      overdueSubruns: [],
      stoppingSubruns: {},
      isReconnecting: false,
      isCurrent: false,
      isExpired: false,
      stepsWithFiles: 0,
      lineCount: 0,
      revision: 0,
    } as SessionState,
    on: {
      changed: (state: SessionState, { change }: { change: Partial<SessionState> }) => ({
        ...state,
        ...change,
      }),
    },
  });
  #revision = 0;
  #stepsWithFiles = 0;
  #isPolling = false;
  #lastEventId = 0;
  #lastEventIdAtPoll = 0;
  /** The events are current once this one has been read. */
  #awaitedEventId = 0;

  subscribe(listener: (state: SessionState) => void): () => void {
    listener(this.#store.getSnapshot().context);
    return this.#store.subscribe(({ context }) => listener(context)).unsubscribe;
  }

  /** What one of the run's own steps and those within it have printed. The list grows in place. */
  printedBy(id: string): readonly LogLine[] {
    return this.#printed.get(id) ?? [];
  }

  /** The end of what a failed step printed. While its events load, and once they have gone, that is taken from its result. */
  lastLinesOf(id: string): readonly string[] {
    if (this.#isCurrent()) return this.digest.tailOf(id);
    const { outputs } =
      this.#store.getSnapshot().context.latest?.steps.find(({ step_id }) => step_id === id) ?? {};
    return [outputs?.stdout, outputs?.stderr]
      .flatMap((text) => (typeof text === 'string' && text !== '' ? text.trimEnd().split('\n') : []))
      .slice(-TAIL_LINES);
  }

  /** Resolves when the run has ended, the signal has aborted, or the server has refused. */
  async follow(api: PlaybookApi, runId: string, signal: AbortSignal): Promise<void> {
    const poller = setInterval(() => this.#poll(api, runId), POLL_MS);
    try {
      // Without its page a run is still shown whole, as a list of steps.
      const [detail, source] = await readThroughOutage(
        () => Promise.all([api.getRun(runId), api.getSource(runId).catch(() => undefined)]),
        signal,
        (fault) => this.#change({ fault }),
      );
      const page = source?.page ?? undefined;
      const { waiting_for: waitingFor, pause_requested_by: pausedBy } = detail;
      this.#awaitedEventId = detail.last_event_id;
      this.#change({ detail, latest: detail, page, waitingFor, pausedBy, lockHolder: detail.blocked_by });
      if (detail.last_event_id > LONG_BACKLOG) this.#standIn(detail);
      else this.#publish();
      api.getPlaybook(detail.playbook).then(
        ({ version, steps, title }) =>
          version === detail.playbook_version && this.#change({ outline: steps, title }),
        () => undefined,
      );
      await this.#watch(api, detail, signal);
    } catch (error) {
      // The run has been closed to this actor, so its questions and buttons would only be refused.
      if (error instanceof ApiError && error.code === 'run_not_found')
        this.#change({ detail: undefined, latest: undefined });
      const isExpired = error instanceof ApiError && error.code === 'events_expired';
      const { detail } = this.#store.getSnapshot().context;
      const whole = isExpired ? await withAllSteps(api, runId).catch(() => detail) : undefined;
      if (whole) this.steps.putEnded(viewsOf(whole.steps), whole.undone);
      this.#change(
        isExpired
          ? {
              isExpired,
              present: this.steps,
              knowsEveryStep: whole?.next_steps_cursor === null,
              revision: ++this.#revision,
            }
          : { fault: messageOf(error), isReconnecting: false },
      );
    } finally {
      clearInterval(poller);
    }
  }

  /** Reads the run again if its events are behind, as they are while a long log loads. */
  async refresh(api: PlaybookApi, runId: string): Promise<void> {
    if (this.#isCurrent()) return;
    // A lost connection is for the event stream to report.
    const run = await api.getRun(runId).catch(() => undefined);
    if (run && !this.#isCurrent() && run.last_event_id >= this.#awaitedEventId) this.#standIn(run);
  }

  #isCurrent(): boolean {
    return this.#lastEventId >= this.#awaitedEventId;
  }

  /** Shows the run as it was read, until the events have come as far. */
  #standIn(latest: RunDetail): void {
    const present = new StepTree();
    const prompts = new Map(latest.awaiting.map((prompt) => [prompt.step_id, prompt]));
    const steps = viewsOf(latest.steps).map((step) => ({ ...step, prompt: prompts.get(step.id) }));
    if (hasEnded(latest.state)) present.putEnded(steps, latest.undone);
    else for (const step of steps) present.put(step);
    this.#awaitedEventId = latest.last_event_id;
    this.#revision++;
    this.#change({ latest, present, pausedBy: latest.pause_requested_by });
    this.#publish();
  }

  /** No event tells that a run waits for a worker, or that a sub-run's root is paused. */
  async #poll(api: PlaybookApi, runId: string): Promise<void> {
    const { view, latest, waitingFor, pausedBy, isReconnecting } = this.#store.getSnapshot().context;
    const eventsRead = this.#lastEventId - this.#lastEventIdAtPoll;
    this.#lastEventIdAtPoll = this.#lastEventId;
    if (!latest || this.#isPolling || document.hidden) return;
    const isSubrun = Boolean(latest.parent_run_id);
    // A live sub-run's `last_event_id` may be that of another run in its tree, which its own stream never brings.
    const hasFallenSilent = this.#lastEventId > 0 && eventsRead === 0 && !isReconnecting;
    if (isSubrun && hasFallenSilent && !hasEnded(latest.state) && !this.#isCurrent()) {
      this.#awaitedEventId = this.#lastEventId;
      this.#publish();
    }
    const mayBeBehind = eventsRead > LONG_BACKLOG || (!this.#isCurrent() && !hasEnded(latest.state));
    if (!(waitingFor || mayLackWorker(view) || view.blockedBy || isSubrun || mayBeBehind)) return;
    this.#isPolling = true;
    // A lost connection is for the event stream to report.
    const run = await api.getRun(runId, WITHOUT_STEPS).catch(() => undefined);
    if (run && mayBeBehind && run.last_event_id > this.#awaitedEventId) {
      const isFarBehind = run.last_event_id > this.#lastEventId + LONG_BACKLOG;
      const whole = (isFarBehind || !this.#isCurrent()) && (await api.getRun(runId).catch(() => undefined));
      if (whole && whole.last_event_id > Math.max(this.#lastEventId, this.#awaitedEventId))
        this.#standIn(whole);
    }
    this.#isPolling = false;
    if (!run) return;
    if (view.blockedBy) this.#change({ lockHolder: run.blocked_by });
    if (run.waiting_for !== waitingFor) this.#change({ waitingFor: run.waiting_for });
    if (isSubrun && run.pause_requested_by !== pausedBy) this.#change({ pausedBy: run.pause_requested_by });
  }

  #publish(): void {
    const { latest, present } = this.#store.getSnapshot().context;
    const isCurrent = this.#isCurrent();
    this.#change({
      view: this.#view.current(),
      isCurrent,
      present: isCurrent ? this.steps : present,
      knowsEveryStep: isCurrent || (present !== this.steps && latest?.next_steps_cursor === null),
      stepsWithFiles: this.#stepsWithFiles,
      lineCount: this.lines.length,
      revision: this.#revision,
    });
  }

  async #watch(api: PlaybookApi, { run_id, last_event_id }: RunDetail, signal: AbortSignal): Promise<void> {
    let turnBegan = performance.now();
    let timer: ReturnType<typeof setTimeout> | undefined;
    const publish = (): void => {
      timer = undefined;
      this.#publish();
    };
    const onConnection = (isConnected: boolean): void => this.#change({ isReconnecting: !isConnected });
    for await (const event of api.watch(run_id, { signal, onConnection })) {
      if (event.event === 'step_completed' && artifactsIn(event.outputs).length > 0) this.#stepsWithFiles++;
      this.#take(event);
      this.#lastEventId = event.id;
      // The run as it was read takes account of the earlier ones, and of a start that was paused, which has no event.
      if (event.id > last_event_id && (event.event === 'run_pausing' || event.event === 'run_unpaused'))
        this.#change({ pausedBy: event.event === 'run_pausing' ? event.actor : null });
      timer ??= setTimeout(publish, FRAME_MS);
      if (performance.now() - turnBegan < FRAME_MS || document.hidden) continue;
      await new Promise((resolve) => setTimeout(resolve));
      turnBegan = performance.now();
    }
    publish();
  }

  #take(event: RunEvent): void {
    const before = this.#view.current();
    // A step that is stopped after it was let through and before it begins has no last event. Nor had one in 0.1.0 whose question was withdrawn.
    if (event.event === 'run_completed')
      for (const step_id of before.live.keys()) this.#take({ ...event, event: 'input_withdrawn', step_id });
    const { live, ended } = this.#view.apply(event);
    this.digest.take(event, before);
    if (event.event === 'stdout' || event.event === 'stderr') {
      const { step_id: id, event: stream, line, partial } = event;
      if (!partial)
        for (const each of outputLines(id, live.get(id)?.part, stream, line)) this.#print(event, each);
      return;
    }
    this.#revision++;
    this.ledger.take(event, (id) => this.steps.parentOf(id));
    if (event.event === 'step_started' && (event.step_count !== undefined || event.type === 'claude'))
      this.steps.clearWithin(event.step_id);
    for (const step of live.values()) this.#put(step);
    if (ended && ended !== before.ended) this.#put(ended.step);
    if (event.event === 'subrun_overdue')
      this.#change({ overdueSubruns: [...this.#store.getSnapshot().context.overdueSubruns, event.run_id] });
    if (event.event === 'subrun_cancelling' || event.event === 'subrun_abandoning') {
      const note = (event.event === 'subrun_cancelling' ? cancellingNote : abandoningNote)(event.actor);
      const { stoppingSubruns } = this.#store.getSnapshot().context;
      this.#change({ stoppingSubruns: { ...stoppingSubruns, [event.run_id]: note } });
    }
    if (event.event === 'step_completed' && ended?.step.truncated)
      this.#print(event, { step: event.step_id, kind: 'note', text: truncationNote(ended.step.truncated) });
    if (event.event === 'step_completed' && ended)
      for (const line of conversationLines(ended.step, event.outputs))
        this.#print(event, { step: event.step_id, ...line });
    const note =
      'step_id' in event && noteOf(event, this.steps.nameOf(event.step_id), this.steps.get(event.step_id));
    if (!note) return;
    // A step on a page says for itself that it has begun, been answered or failed. The steps within it do not.
    const isNews =
      event.event === 'step_waiting' ||
      (event.event === 'step_started' && event.attempt > 1) ||
      this.steps.parentOf(event.step_id) !== '';
    if (isNews) this.#print(event, { step: event.step_id, ...note });
    else this.lines.push(logLine(event, { step: event.step_id, ...note }));
  }

  #print(event: RunEvent, content: LineContent): void {
    const line = logLine(event, content);
    this.lines.push(line);
    if (!this.#store.getSnapshot().context.page) return;
    const top = this.steps.topOf(line.step);
    if (!this.#printed.get(top)?.push(line)) this.#printed.set(top, [line]);
  }

  #put(step: StepView): void {
    if (step.id === RERUN_QUESTION_ID) return;
    // An attempt that has failed is over, however long the step then waits for an answer.
    const known = this.steps.get(step.id);
    const isSameFailure = step.error && step.attempt === known?.attempt && step.startedAt === known.startedAt;
    this.steps.put(isSameFailure && known.finishedAt ? { ...step, finishedAt: known.finishedAt } : step);
  }

  #change(change: Partial<SessionState>): void {
    this.#store.send({ type: 'changed', change });
  }
}

/** What a step with tools, or a part of one, adds to the log as it ends. */
function conversationLines(
  { part, turn, made, usage }: StepView,
  outputs: JsonObject,
): Omit<LineContent, 'step'>[] {
  // What a command prints has been shown as it came.
  const result = part === 'call' && !('stdout' in outputs) ? resultLines(outputs) : [];
  const refused = turn?.calls.filter((call) => call.refused !== undefined) ?? [];
  const used = made && usageNote(usage, made);
  return [
    ...result.map((text) => ({ kind: 'stdout', text }) as const),
    ...refused.map((call) => ({ kind: 'fault', text: callNote(call) }) as const),
    ...(used ? [{ kind: 'note', text: `${used}.` } as const] : []),
  ];
}

function noteOf(
  event: RunEvent,
  name: string,
  step: StepView | undefined,
): Omit<LineContent, 'step'> | undefined {
  switch (event.event) {
    case 'step_started': {
      const facts = [
        event.name,
        event.item,
        (step?.args !== undefined && argumentsText(step.args)) || undefined,
        // A loop's own target is still a template. Its items have theirs.
        event.target !== 'local' && event.type !== 'for_each' && event.target,
        event.attempt > 1 && `attempt ${event.attempt}`,
      ];
      return {
        kind: 'start',
        text: [name, ...facts.filter((fact) => fact !== undefined && fact !== false)].join(' · '),
      };
    }
    case 'step_waiting': {
      const what = pauseNote(event.error?.message);
      return { kind: 'note', text: `${what} ${elapsed(event.ts, event.wake_at)}.` };
    }
    case 'input_received':
      if (step?.part === 'approval')
        return {
          kind: 'note',
          text: `${event.value === 'approve' ? 'Approved' : 'Rejected'} by ${event.actor}${event.comment ? `: ${event.comment}` : '.'}`,
        };
      return { kind: 'note', text: `Answered by ${event.actor}.` };
    case 'step_completed':
      return event.error && event.state !== 'skipped'
        ? { kind: 'fault', text: `${name}: ${event.error.message}` }
        : undefined;
    default:
      return undefined;
  }
}

function viewsOf(steps: readonly StepDetail[]): StepView[] {
  const conversations = conversationsIn(steps);
  return steps.map((step) => ({ ...viewOf(step), ...conversations.get(step.step_id) }));
}

function viewOf({ step_id, step_index, started_at, finished_at, error, ...step }: StepDetail): StepView {
  const times = { startedAt: started_at ?? undefined, finishedAt: finished_at ?? undefined };
  const about = {
    byHand: step.by_hand,
    subrunId: step.subrun_id ?? undefined,
    exitCode: error && typeof step.outputs.exit_code === 'number' ? step.outputs.exit_code : undefined,
    name: step.name ?? undefined,
    description: step.description ?? undefined,
    command: step.command ?? undefined,
  };
  return {
    ...step,
    ...times,
    ...about,
    id: step_id,
    index: step_index,
    error: error ?? undefined,
    partial: {},
  };
}
