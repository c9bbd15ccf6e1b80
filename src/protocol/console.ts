// What the routes under /internal give the console. None of it is a promise to anyone else.
import type { KeptResult, Prompt, StepLabels } from './events.js';
import type { HostLimit } from './host.js';
import type { Json, JsonObject } from './json.js';
import type { RunState } from './states.js';

export const INTERNAL_PREFIX = '/internal';
/** Of those that `PlaybookRunner` needs too. A host app mounts or proxies only what is under the API's prefix. */
export const RUNNER_PREFIX = '/api/v1/internal';

export type ChartName = 'run' | 'block' | 'step';

export interface ChartState {
  readonly id: string;
  readonly name: string;
  readonly parent: string | null;
  readonly type: string;
  readonly isInitial: boolean;
  readonly description?: string | undefined;
}

/** All the transitions from one state to another. */
export interface ChartEdge {
  readonly from: string;
  readonly to: string;
  readonly labels: readonly string[];
}

export interface Chart {
  readonly states: readonly ChartState[];
  readonly edges: readonly ChartEdge[];
  /** The machine's config, as the Stately editor imports it. */
  readonly definition: JsonObject;
}

/** Where one actor of a run stands. It holds names of steps and states, and nothing else. */
export interface ActorState {
  /** Unique among the run's actors. */
  readonly id: string;
  readonly parent: string | null;
  readonly chart: ChartName;
  /** The step that it is, or belongs to. Empty for the run and its body. */
  readonly step: string;
  readonly value: Json;
  readonly isDone: boolean;
}

/** One transition, and where it left its actor. */
export interface Frame extends ActorState {
  readonly at: number;
  readonly event: string;
  readonly edges: readonly (readonly [from: string, to: string])[];
}

export interface RunReplay {
  readonly frames: readonly Frame[];
  /** The frames stop short of the present. */
  readonly isCut: boolean;
  /** From the stored snapshot. */
  readonly live: readonly ActorState[];
}

/** The open questions that one actor may answer, newest first. */
export interface Inbox {
  readonly items: readonly InboxItem[];
  /** There are older ones too. */
  readonly is_cut: boolean;
}

export interface InboxItem {
  /** The root run, under which `prompt.step_id` is answered. */
  readonly run_id: string;
  readonly playbook: string;
  readonly actor: string;
  readonly asked_at: string;
  /** When its step fails if nobody has answered. */
  readonly expires_at: string | null;
  readonly prompt: Prompt;
}

/** How the actor came in, which decides what they can do with personal tokens. */
export interface TokenAccess {
  readonly via: 'sign_in' | 'personal_token' | 'proxy' | 'token';
  /** They are a person of the OpenID Connect provider. Nobody else has personal tokens. */
  readonly is_person: boolean;
}

/** Why the server would refuse this actor, and who may instead. Absent if it would not. */
export type Refusal = string | undefined;

export interface PlaybookAccess {
  readonly start?: Refusal;
  /** To pause and resume them. */
  readonly triggers?: Refusal;
}

export interface QuestionAccess {
  /** Of every answer. */
  readonly any?: Refusal;
  /** Of single answers, by their value. */
  readonly choices?: Readonly<Record<string, Refusal>>;
}

/** What one actor may not do with a run as it stands. */
export interface RunAccess {
  /** To cancel and to pause. */
  readonly stop?: Refusal;
  readonly abandon?: Refusal;
  readonly rerun?: Refusal;
  /** By `prompt_id`, for the open questions of the run and its sub-runs. */
  readonly questions: Readonly<Record<string, QuestionAccess>>;
  /** Absent too if the actor may not read it. */
  readonly latest_rerun?: { readonly run_id: string; readonly state: RunState } | undefined;
  /**
   * The failed steps that `on_error` tolerated, which no event tells. Those whose group, loop or sub-run completed are
   * left out. Absent unless the run has an open question about a failure, or has ended.
   */
  readonly tolerated_steps?: readonly string[] | undefined;
}

/** The guide of the playbook as a run pinned it. Null if that has none, or if its body is the run's page. */
export interface RunGuide {
  readonly guide: string | null;
}

/** A moment at which something happens to a live run unless it has moved on. It has either `at` or `left_ms`. */
export interface Deadline {
  /** As the run's events have it. For `run` and `clean_up` it is empty, or the id of a sub-run. */
  readonly step_id: string;
  /** The timeout of a run, of its clean-up, of a step or of a question; the end of a sleep; or the next retry or poll. */
  readonly kind: 'run' | 'clean_up' | 'timeout' | 'answer' | 'sleep' | 'attempt';
  readonly at?: string;
  /** Its clock stands still, with this much left. */
  readonly left_ms?: number;
}

export interface RunDeadlines {
  readonly deadlines: readonly Deadline[];
}

/** One step of a plan. In its text, a value that only a run can know stands between ⟨ and ⟩. */
export interface PlannedStep extends StepLabels {
  readonly step_id: string;
  readonly type: string;
  readonly target: string;
  /** It has no target worth showing: it is a loop, or its type needs none and it is local. */
  readonly omits_target?: true | undefined;
  /** It waits for a person's answer. */
  readonly asks?: true | undefined;
  /** It is an undo that also follows a failure of its own step. */
  readonly even_if_failed?: true | undefined;
  /** `maybe` when that depends on such a value. */
  readonly runs: 'yes' | 'maybe' | 'no';
  /** In a rerun: it does not run, since the earlier result is taken over. */
  readonly kept?: Pick<KeptResult, 'finished_at'> | undefined;
  /** Its `when`, `for_each`, `until` and the like, in words. */
  readonly notes: readonly string[];
  /** Its own keys and its `with`, filled in. */
  readonly details: Readonly<Record<string, string>>;
  /** The expressions that its author has exempted from the checks on values, with `unchecked()`. */
  readonly unchecked: readonly string[];
  readonly destructive: boolean;
  readonly in_finally: boolean;
  readonly parallel: boolean;
  /** Those of a group, a loop or a sub-playbook. */
  readonly steps: readonly PlannedStep[];
  /** What would take it back, if a later step failed. */
  readonly undo?: PlannedStep | undefined;
}

export interface Plan {
  readonly playbook: string;
  /** Of the content that was planned. A start that names it runs that content or nothing. */
  readonly version: string;
  /** A hash of the hosts, groups and variables that the run would get. Absent if it uses none. */
  readonly inventory_version?: string | undefined;
  readonly limit?: HostLimit | undefined;
  /** A sentence for each written timeout of the whole run. Those of steps are in their `notes`. */
  readonly timeouts: readonly string[];
  /** The playbook's own rules, as they are written. */
  readonly rules: readonly string[];
  /** A sentence for each rule that this run would break, and for any freeze that it would start in. */
  readonly warnings: readonly string[];
  readonly steps: readonly PlannedStep[];
  /** It stops short, since there are too many steps to list. */
  readonly is_cut: boolean;
}
