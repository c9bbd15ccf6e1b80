import type { Failure } from '../protocol/errors.js';
import type {
  EventBody,
  Prompt,
  PromptReason,
  RetryApproval,
  UndoReport,
  WrittenTimeout,
} from '../protocol/events.js';
import type { Json, JsonObject } from '../protocol/json.js';
import type { Amendment } from '../protocol/page.js';
import type { RunState } from '../protocol/states.js';
import type { ApprovalRules, Reply, ResolvedStep } from '../protocol/step-type.js';
import type { Playbook, Step } from '../spec/playbook.js';
import type { Clock, RunSnapshot, TreeEvent } from './actor-tree.js';
import type { Attempt, RunFailure } from './effects.js';
import type { Choice } from './operator-questions.js';
import type { PageEntry } from './page-state.js';
import type { KeptStep } from './rerun/kept-steps.js';
import type { StepRecord } from './step-records.js';

/**
 * Raise this number when the last release would misread a snapshot that the charts store. Its workers then leave such
 * runs alone. Every snapshot of format 1 is a valid one of format 2.
 */
export const SNAPSHOT_FORMAT = 2;

/** A message in a run's inbox. It is stored, so a change to its shape needs a migration. */
export type Mail =
  | ({ readonly type: 'cancel'; readonly actor: string; readonly note?: string } & Partial<StopTerms>)
  | { readonly type: 'review'; readonly choice: ReviewChoice }
  | LockAnswer
  | ({ readonly type: 'answer'; readonly replies: readonly StoredReply[] } & Attempt)
  /** The answer to any question that the runtime asks about a step. 0.1.0 stored no `reason` or `actor`. */
  | ({
      readonly type: 'recovery';
      readonly choice: Choice;
      readonly reason?: PromptReason;
      readonly actor?: string;
      /** The comment on `done`, masked. */
      readonly note?: string | undefined;
      /** Where its `Amendment` is sealed. The driver opens that before the charts hear of the answer. */
      readonly slot?: string | undefined;
    } & Amendment &
      Attempt)
  | ({ readonly type: 'expired' } & Attempt)
  | ({ readonly type: 'subrunClock'; readonly clock: Clock } & Attempt)
  | SubrunEnded;

/** With a `slot`, whatever was typed is sealed there, and the driver opens it before the charts hear of the reply. */
export interface StoredReply extends Reply {
  /** Who approved, if they were a person from the OpenID Connect provider. */
  readonly personId?: string | undefined;
  readonly slot?: string;
}

/** How a run is to stop. */
export interface StopTerms {
  /** Its `finally` is given up. */
  readonly abandon: boolean;
  /** A timeout is the cause, and no person. */
  readonly timedOut: boolean;
}

export type LockAnswer = { readonly type: 'lock' } & (
  | { readonly answer: 'granted' }
  | { readonly answer: 'busy' | 'cycle'; readonly key: string; readonly holder: string }
);

export type LockChange =
  { readonly action: 'take'; readonly key: string; readonly waits: boolean } | { readonly action: 'release' };

/** Only names the sub-run. Its outputs may hold secrets, so the driver reads them from its row or the vault. */
export interface SubrunEnded extends Attempt, TermsOfFailure {
  readonly type: 'subrunEnded';
  readonly runId: string;
}

/** What a parent may do about a sub-run that did not complete. `RunFailure` describes each. */
export interface TermsOfFailure {
  readonly fatal: boolean;
  readonly rejected?: boolean | undefined;
  readonly retryAt?: number | undefined;
  readonly stopsUndoing?: boolean | undefined;
}

/** How the step fails whose sub-run has ended in this way. Null if that completed. */
export function failureOfSubrun(
  ended: TermsOfFailure & {
    readonly runId: string;
    readonly state: RunState;
    readonly error: Failure | null;
  },
): RunFailure | null {
  const { runId, state, error, fatal, rejected, retryAt, stopsUndoing } = ended;
  if (state === 'completed') return null;
  return {
    code: 'subrun',
    message: `Sub-run ${runId} ${state === 'failed' ? 'failed' : 'was cancelled'}. ${error?.message}`,
    ...(fatal && { fatal }),
    ...(rejected && { rejected }),
    ...(retryAt !== undefined && { retryAt }),
    ...(stopsUndoing && { stopsUndoing }),
  };
}

/** What a rerun does about the earlier run's checks. */
export type ReviewChoice = 'keep' | 'check';

/** How an executor's attempt ended. A failed one may still have produced something. */
export interface Outcome extends Attempt {
  readonly type: 'outcome';
  readonly result: Json | undefined;
  readonly failure: RunFailure | null;
  readonly usage?: JsonObject;
  /** The end of what it printed, with secrets masked. */
  readonly lastLines?: readonly string[];
}

/** Something that has happened to a run. The driver has turned a sub-run's ending into its step's outcome. */
export type Stimulus = Exclude<Mail, SubrunEnded> | Outcome;

/** Everything that a run has to hear in one decision, beside the time. The `Decider` settles the order. */
export interface Inputs {
  /** A worker has just taken the run, which had been waiting for one since `dueAt`. */
  readonly claim?: { readonly dueAt?: number | undefined } | undefined;
  /** How long each step's sub-run, with the runs below it, has waited for workers in all. */
  readonly subrunWaits?: readonly (Attempt & { readonly ms: number })[];
  /** Attempts whose start was committed, and that the driver has not launched and never will. */
  readonly postponed?: readonly Attempt[];
  /** From executors. */
  readonly outcomes?: readonly Outcome[];
  /** In the order of the inbox. */
  readonly mail?: readonly Stimulus[];
  /** For each loop in the last decision's `endedLoops`, the rows of its items. */
  readonly loopRows?: readonly (Attempt & { readonly records: readonly StepRecord[] })[];
}

export interface PromptRecord extends Attempt {
  readonly prompt: Prompt;
  readonly approval: ApprovalRules | null;
  readonly expiresAt: number | null;
  /** The names by which sub-runs will read the answer, if it is a secret. */
  readonly secretNames: readonly string[];
}

/** The step that a sub-run belongs to. */
export interface Caller extends Attempt, Pick<StepRecord, 'startedAt'> {
  readonly stepId: string;
  /** The written timeouts of the runs above that can stop the sub-run, for its approvals to show. */
  readonly timeouts?: readonly WrittenTimeout[];
  /** The parent was still asking about each step after this restore, so the sub-run does too. */
  readonly restoredAt?: number | undefined;
  /** Who may repeat the sub-run's work, if the calling step is destructive or is part of one that is. */
  readonly retryApproval?: RetryApproval | undefined;
}

export interface Subrun {
  readonly id: string;
  readonly playbook: Playbook;
  readonly inputs: JsonObject;
  readonly caller: Caller;
  readonly isGuided: boolean;
  /** In a rerun: what it takes over from the earlier sub-run. */
  readonly kept?: readonly KeptStep[] | undefined;
  /** The secret answers among the kept steps. */
  readonly keptSecrets?: readonly {
    readonly id: string;
    readonly names: readonly string[];
    readonly value: Json;
  }[];
}

export interface Launch extends Attempt, Pick<StepRecord, 'startedAt'> {
  readonly step: Step;
  readonly resolved: ResolvedStep;
}

export interface RunEnding extends TermsOfFailure {
  readonly outputs: JsonObject;
  readonly error: Failure | null;
  readonly report: string | null;
  /** It is made from all of the run's rows, which no decider holds, so `addEndReport` adds it. */
  readonly undo?: UndoReport | undefined;
}

/** What one transaction writes. It is a plain value, so it can be sent again after a lost connection. */
export interface Changes {
  now: number;
  snapshot: RunSnapshot | null;
  state: RunState;
  /** Null unless the run's clock has started or stopped. */
  clock: Clock | null;
  /** How many steps began, or were skipped. */
  begun: number;
  resultBytes: number;
  lock: LockChange | null;
  ending: RunEnding | null;
  /** Set when no outcome is awaited, so that the run can be left as rows until `wakeAt` or until mail comes. */
  park: { readonly wakeAt: number | null } | null;
  /** The positions of groups that start again, whose steps' rows are deleted. */
  clearWithin: string[];
  steps: StepRecord[];
  pageEntries: { readonly index: number; readonly entry: PageEntry }[];
  events: EventBody[];
  /** The events that the charts were sent, without failure messages. Sending them again replays the run. */
  machineEvents: TreeEvent[];
  openPrompts: PromptRecord[];
  expirePrompts: Attempt[];
  withdrawPrompts: Attempt[];
  startSubruns: Subrun[];
  cancelSubruns: ({ readonly id: string } & StopTerms)[];
}

/** The changes to commit, and what to do once they have landed and not before. */
export interface Decision {
  readonly changes: Changes;
  readonly launches: Launch[];
  readonly stops: Attempt[];
  /** Loops whose results must be gathered from their items' rows, which memory no longer holds. */
  readonly endedLoops: Attempt[];
  /** When the run must next be told the time. */
  deadline: number | null;
}

export function emptyDecision(now: number): Decision {
  const changes: Changes = {
    now,
    snapshot: null,
    state: 'running',
    clock: null,
    begun: 0,
    resultBytes: 0,
    lock: null,
    ending: null,
    park: null,
    clearWithin: [],
    steps: [],
    pageEntries: [],
    events: [],
    machineEvents: [],
    openPrompts: [],
    expirePrompts: [],
    withdrawPrompts: [],
    startSubruns: [],
    cancelSubruns: [],
  };
  return { changes, launches: [], stops: [], endedLoops: [], deadline: null };
}
