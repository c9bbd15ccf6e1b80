import type { Failure } from './errors.js';
import type { HostLimit } from './host.js';
import type { Json, JsonObject } from './json.js';
import type { Confirmation } from './page.js';
import type { RunOutcome, StepOutcome } from './states.js';

export const PROMPT_REASONS = [
  'prompt',
  'secret',
  'approval',
  'manual',
  'recovery',
  'failure',
  'paused',
  'undo',
  'confirm',
  'rerun',
  'freeze',
] as const;

/**
 * What kind of question it is. The first four are a step's own. `recovery` asks about a step that was interrupted,
 * `failure` about one that has failed, and `paused` about the next one. `undo` asks whether to take a step back,
 * `confirm` whether to run one that says so, `rerun` whether to keep the earlier run's checks, and `freeze` whether
 * to begin a destructive step in a freeze window.
 *
 * @example
 * const inputType = prompt.reason === 'secret' ? 'password' : 'text';
 */
export type PromptReason = (typeof PROMPT_REASONS)[number];

/** Whether the runtime asks how to go on, where any other question is one that the playbook's author wrote. */
export function isRuntimeQuestion({ reason }: { readonly reason: PromptReason }): boolean {
  return ['recovery', 'failure', 'paused', 'undo', 'confirm', 'rerun', 'freeze'].includes(reason);
}

/** Whether the question comes before its step has begun, so that `abort` cancels the run and fails nothing. */
export function abortCancels({ reason }: { readonly reason?: PromptReason | undefined }): boolean {
  return reason === 'paused' || reason === 'confirm' || reason === 'freeze';
}

/** The `step_id` of the question whose reason is `rerun`. No step can have it. */
export const RERUN_QUESTION_ID = '@rerun';

/** A result that a rerun has taken over. `finished_at` is when its step really ran, if that is known. */
export interface KeptResult {
  readonly step_id: string;
  readonly finished_at: string | null;
}

/** A timeout that an author wrote: that of a step, or with no `step_id`, of the playbook's whole run. */
export interface WrittenTimeout {
  readonly playbook: string;
  readonly step_id?: string;
  /** A duration, such as `1h30m`. */
  readonly timeout: string;
  /** For a run that has begun: the working time that it has left. Its clock stops while it waits for an answer. */
  readonly left?: string;
  /** For a group or a sub-run that has begun. Its clock does not stop. */
  readonly passes_at?: string;
}

export type OutputStream = 'stdout' | 'stderr';

/** A step's `name` and `description`, if its author gave it any. */
export interface StepLabels {
  readonly name?: string | undefined;
  readonly description?: string | undefined;
}

/** What a step executes: its own keys and its `with`, as text, with values filled in and secrets masked. */
export type Command = Readonly<Record<string, string>>;

/**
 * One person's answer, as the record keeps it. Secrets in it are masked.
 *
 * @example
 * for (const { actor, value, comment } of prompt.answers ?? []) console.log(actor, value, comment);
 */
export interface RecordedAnswer {
  readonly reason: PromptReason;
  readonly actor: string;
  /** Left out for a secret, and for a value of over 4 KiB, which the step's result has. */
  readonly value?: Json | undefined;
  readonly comment?: string | undefined;
  /** What came with `fill`, `edit` or `skip_section`: the values as `name=value` lines, the script, or the heading. */
  readonly detail?: string | undefined;
  /** The `hash` of the consequence that was shown for it, by which that can be read again. */
  readonly consequences_hash?: string | undefined;
  readonly at: string;
}

export const LEFT_REASONS = ['no_undo', 'failed', 'undo_failed', 'undo_skipped', 'not_reached'] as const;

/**
 * A step that may have changed something and was not taken back, though its run or group did not complete.
 *
 * @example
 * for (const { step_id, reason } of run.left) console.log(`${step_id} was left: ${reason}`);
 */
export interface LeftStep {
  readonly step_id: string;
  readonly reason: (typeof LEFT_REASONS)[number];
}

/**
 * A step that started against one of its playbook's rules.
 *
 * @example
 * for (const { step_id, rule } of run.broken_rules) console.log(`${step_id} broke ${rule}`);
 */
export interface RuleBreach {
  /** As it is written, such as `{ before: migrate, needs: backup }`. */
  readonly rule: string;
  readonly step_id: string;
  /** Where that step ran, unless that is the runtime's own host. */
  readonly target?: string | undefined;
  /** The element of the innermost loop around it, as text. */
  readonly item?: string | undefined;
  /** The rule's own. */
  readonly message?: string | undefined;
}

export const LEFT_UNDONE_REASONS = ['not_started', 'not_completed', 'excused'] as const;

/**
 * A step that started and was not undone, while the step that a rule has follow it never completed.
 *
 * @example
 * for (const { step_id, needs } of run.left_undone) console.log(`${step_id} still needs ${needs}`);
 */
export interface LeftUndone extends RuleBreach {
  /** The step that was to follow. */
  readonly needs: string;
  /** What became of that step. With `excused` it did not start, and the rule's `unless` held. */
  readonly reason: (typeof LEFT_UNDONE_REASONS)[number];
}

/** What an ended run took back, what it did not, and how it kept its playbook's rules. */
export interface UndoReport {
  /** These two are empty if its playbook has no `undo`. Latest first. */
  readonly undone: readonly string[];
  readonly left: readonly LeftStep[];
  readonly left_undone: readonly LeftUndone[];
  readonly broken_rules: readonly RuleBreach[];
}

export interface RetryApproval {
  readonly approvers: readonly string[];
  readonly allow_self: boolean;
}

/** The question is about a step that has failed or was interrupted. */
export function asksAboutFailure({ reason }: Pick<Prompt, 'reason'>): boolean {
  return reason === 'failure' || reason === 'recovery';
}

/** The answer to this question that runs its step again, which is the one that `retry_approval` limits. */
export function repeatingChoice({ reason }: Pick<Prompt, 'reason'>): 'resume' | 'retry' {
  return reason === 'recovery' ? 'resume' : 'retry';
}

/**
 * An open question, as the `awaiting_input` event and a run's `awaiting` list show it.
 *
 * @example
 * for (const { step_id, question } of (await api.getRun(runId)).awaiting) console.log(step_id, question);
 */
export interface Prompt extends StepLabels {
  readonly step_id: string;
  readonly prompt_id: string;
  readonly question: string;
  /** JSON Schema, or one of the short forms `{type: 'enum', values}` and `{type: 'host', values}`. */
  readonly schema: JsonObject;
  readonly default?: Json;
  readonly reason: PromptReason;
  /** For an approval: its rules, and the destructive steps that come after it. */
  readonly approval?: {
    readonly approvers: readonly string[];
    readonly min_approvals: number;
    readonly allow_self: boolean;
    readonly destructive_steps: readonly string[];
    /** The written timeouts that could stop the work which follows. */
    readonly timeouts?: readonly WrittenTimeout[];
    readonly limit?: HostLimit;
  };
  /** In a rerun: the earlier results that the question shows. Its text says so too. */
  readonly kept?: readonly KeptResult[];
  /** The approvals that it has had so far. */
  readonly answers?: readonly RecordedAnswer[];
  /** For the runtime's questions about a step: what each answer does here, as a sentence. */
  readonly effects?: Readonly<Record<string, string>>;
  /** The runtime asks this about an undo or a step in one, where `abort` stops the undoing. */
  readonly in_undo?: true;
  /** For a `failure`: what went wrong, and the end of what the attempt printed. */
  readonly error?: Failure;
  readonly last_lines?: readonly string[];
  /** For a `failure` or a `recovery`: who may answer `retry` or `resume`, if that could repeat destructive work whose approval limits it. */
  readonly retry_approval?: RetryApproval;
  readonly confirm?: Confirmation;
  /** For `paused`, `undo`, `confirm` and `freeze`, and for the `approval` of a model's call: the step as it would run. */
  readonly next_step?: {
    readonly type: string;
    readonly target: string;
    /** It has no target worth showing: it is a loop, or its type needs none and it is local. */
    readonly omits_target?: true;
    /** A loop has its `items` here. */
    readonly command: Command;
    readonly destructive: boolean;
    /** It is part of an undo or of `finally`. */
    readonly is_clean_up: boolean;
  };
}

interface RunStarted {
  /** In the streams of the runs above it, a sub-run's first event is `subrun_started`. */
  readonly event: 'run_started' | 'subrun_started';
  readonly playbook: string;
  readonly actor: string;
  readonly title: string;
  /** How many steps the playbook lists at its top level. */
  readonly step_count: number;
  readonly parent_run_id?: string;
  readonly parent_step_id?: string;
}

interface StepStarted extends StepLabels {
  readonly event: 'step_started';
  readonly step_id: string;
  readonly step_index: number;
  readonly type: string;
  readonly target: string;
  readonly attempt: number;
  /** For a group or a loop, whose type is `for_each`: how many steps or items it has. */
  readonly step_count?: number;
  /** For an item of a loop: its element, unless that is a list or a map. */
  readonly item?: Json;
  /** For a step that executes something. */
  readonly command?: Command | undefined;
}

/** The attempt that has just started executed nothing, since the run was paused or told to stop at that moment. */
interface StepPostponed {
  readonly event: 'step_postponed';
  readonly step_id: string;
}

/** The step sleeps, or pauses before its next attempt. */
interface StepWaiting {
  readonly event: 'step_waiting';
  readonly step_id: string;
  readonly reason: 'sleep' | 'retry' | 'until';
  readonly wake_at: string;
  /** Why the last attempt was not enough. */
  readonly error?: Failure;
}

/** The run, or its `finally`, has worked for ten minutes with no written timeout. It goes on. */
interface RunOverdue {
  readonly event: 'run_overdue' | 'subrun_overdue';
}

/** Someone has asked the run to stop, or with `abandoning`, to give up its `finally` steps too. Each comes once at most. */
interface RunCancelling {
  readonly event: 'run_cancelling' | 'subrun_cancelling' | 'run_abandoning' | 'subrun_abandoning';
  readonly actor: string;
}

/** Someone has asked the run and its sub-runs to ask before each step, or has let them go on. Only a root run has these. */
interface RunPausing {
  readonly event: 'run_pausing' | 'run_unpaused';
  readonly actor: string;
}

interface AwaitingLock {
  readonly event: 'awaiting_lock';
  readonly key: string;
  /** The run that held the lock when this one began to wait. */
  readonly blocked_by: string;
}

interface OutputLine {
  readonly event: OutputStream;
  readonly step_id: string;
  readonly line: string;
  /** An unfinished line, which the next event of this step's stream replaces. */
  readonly partial?: true;
}

interface AwaitingInput extends Prompt {
  readonly event: 'awaiting_input';
}

interface InputReceived extends Pick<RecordedAnswer, 'value' | 'comment' | 'detail' | 'consequences_hash'> {
  readonly event: 'input_received';
  readonly step_id: string;
  readonly prompt_id: string;
  readonly actor: string;
  /** Present while the prompt stays open for further approvers. */
  readonly approvals_needed?: number;
}

/** A stop has closed one of the runtime's questions. Its step has ended before or has not begun, so no `step_completed` tells that. */
interface InputWithdrawn {
  readonly event: 'input_withdrawn';
  readonly step_id: string;
}

interface StepCompleted {
  readonly event: 'step_completed';
  /** For a step that has had no `step_started`. */
  readonly name?: string | undefined;
  readonly step_id: string;
  readonly state: StepOutcome;
  readonly outputs: JsonObject;
  readonly exit_code?: number;
  /** The operator did it by hand, so nothing was executed. */
  readonly by_hand?: true | undefined;
  /** In a rerun: it was not run, and its result is that of the earlier run. */
  readonly kept?: true;
  /** When a kept step really ended. */
  readonly kept_from?: string;
  /** For a kept item of a loop: its element, unless that is a list or a map. */
  readonly item?: Json;
  /** What the step used, such as tokens. */
  readonly usage?: JsonObject;
  readonly error?: Failure;
}

interface RunCompleted extends Partial<UndoReport> {
  readonly event: 'run_completed' | 'subrun_completed';
  readonly state: RunOutcome;
  readonly outputs: JsonObject;
  readonly error?: Failure;
  readonly report?: string;
}

/** What an event says, before the log gives it an id and a time. */
export type EventBody =
  | RunStarted
  | StepStarted
  | StepPostponed
  | StepWaiting
  | RunOverdue
  | RunCancelling
  | RunPausing
  | AwaitingLock
  | OutputLine
  | AwaitingInput
  | InputReceived
  | InputWithdrawn
  | StepCompleted
  | RunCompleted;

/**
 * One event of a run. Over SSE, `id` and `event` are the frame's own fields and the rest is its `data`.
 *
 * @example
 * for await (const event of api.watch(runId)) if (event.event === 'stdout') console.log(event.line);
 */
export type RunEvent = EventBody & {
  /** Rises within the run. */
  readonly id: number;
  readonly v: 1;
  readonly run_id: string;
  readonly ts: string;
};
