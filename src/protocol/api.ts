import type { Artifact, ArtifactDownload, ArtifactPage, ArtifactUpload } from './artifact.js';
import type { Consequences, ConsequencesQuery } from './consequences.js';
import type { Plan } from './console.js';
import type { Failure } from './errors.js';
import type {
  Command,
  KeptResult,
  Prompt,
  RecordedAnswer,
  RunEvent,
  StepLabels,
  UndoReport,
} from './events.js';
import type { Json, JsonObject } from './json.js';
import type { Amendment } from './page.js';
import type { SignatureStatus, Signer } from './signature.js';
import type { RunState, StepState } from './states.js';
import type { PlaybookStats, StatsQuery } from './stats.js';
import type { Firing, Refusal, TriggerListing, TriggerStatus } from './triggers.js';

export type { Firing, Refusal };

export const API_PREFIX = '/api/v1';

/** A request with this header set to `agent` has no more than that role, whatever its token's. */
export const ROLE_HEADER = 'Playbook-Role';

/**
 * Who the sender believes that it is, percent-encoded. A page sends the name that it shows, since its cookie, or the
 * user behind a proxy, can change in another tab. The request is refused with `actor_changed` if it is someone else's.
 */
export const ACTOR_HEADER = 'Playbook-Actor';

/** A browser that has signed in repeats this cookie in this header. */
export const CSRF = { cookie: 'playbook_csrf', header: 'X-CSRF-Token' } as const;

/** An event stream is never silent for longer. Proxies commonly cut a connection after 60 s. */
export const HEARTBEAT_MS = 15_000;

/** A page of a run that lies past its last step, for asking about a run without loading its results. */
export const WITHOUT_STEPS = { steps_cursor: '999999999999999' };

/**
 * Which playbook to run, and with what.
 *
 * @example
 * await api.startRun({ playbook: 'service_runbook:restart', inputs: { host: 'web-1' } });
 */
export interface StartRunRequest {
  /** A reference, `kind:id`. */
  readonly playbook: string;
  readonly inputs?: JsonObject;
  /** The playbook's `version` as it was previewed. If it has another by now, the start is refused with `playbook_changed`. */
  readonly version?: string | undefined;
  /** Keeps the run to some hosts, as in `web,!web-3`. Its groups hold only those, and it logs in to no other. */
  readonly limit?: string | undefined;
  /** A plan's `inventory_version`. If the run would get other hosts or variables, it is refused with `inventory_changed`. */
  readonly inventory_version?: string | undefined;
  /** The same actor, playbook, inputs, limit and key within five minutes give the same run. */
  readonly idempotency_key?: string;
  /** Each step that has no `on_error` of its own holds when it fails, and asks what to do. */
  readonly guided?: boolean | undefined;
  /** The run starts paused, so it asks before its first step. */
  readonly step?: boolean | undefined;
  /**
   * Starts the run later: after a duration such as `90m`, or at an ISO 8601 time. That may end in an offset or in a zone,
   * as `2031-03-01T02:30[Europe/London]` does, and is otherwise UTC. Until then the run is `pending`, and can be cancelled.
   */
  readonly at?: string | undefined;
  /** Why a destructive playbook must start in a freeze window. It takes a member of that window's groups, and is audited. */
  readonly freeze_reason?: string | undefined;
  /** The W3C trace context that the run's spans join. Over HTTP it is the header of that name. */
  readonly traceparent?: string | undefined;
}

/**
 * A run that has been stored. It may not have begun yet.
 *
 * @example
 * const { run_id, created } = await api.startRun({ playbook, idempotency_key: ticket });
 */
export interface StartedRun {
  readonly run_id: string;
  readonly state: RunState;
  readonly events_url: string;
  /** The instant that `at` was taken to mean. */
  readonly start_at?: string;
  /** False when the idempotency key found an earlier run. */
  readonly created: boolean;
}

/**
 * The answer to one of a run's open questions.
 *
 * @example
 * await api.answer(runId, { step_id: 'confirm', value: 'approve', comment: 'The graphs look well.' });
 */
export interface AnswerRequest extends Amendment {
  readonly step_id: string;
  /** Left out, the prompt's default is taken. */
  readonly value?: Json;
  /** When given, the answer is refused unless this is still the step's open prompt. */
  readonly prompt_id?: string;
  readonly comment?: string;
  /** The `hash` of the consequence that was shown for this answer. If another would follow by now, the answer is refused with `consequences_changed`. */
  readonly consequences_hash?: string | undefined;
}

/**
 * Where a rerun begins.
 *
 * @example
 * await api.rerun(runId, { from: 'migrate' });
 */
export interface RerunRequest extends Pick<
  StartRunRequest,
  'traceparent' | 'version' | 'step' | 'freeze_reason'
> {
  /** Left out, the rerun is guided if the earlier run was. */
  readonly guided?: boolean | undefined;
  /** A step's id. Left out, a failed or cancelled run goes on from where it stopped, and a completed one starts afresh. */
  readonly from?: string | undefined;
  /** Needed if the rerun's plan has `force_reasons`. */
  readonly force?: boolean | undefined;
}

/**
 * What a rerun would keep, and what it would execute if every step succeeded.
 *
 * @example
 * const { version, force_reasons } = await api.planRerun(runId);
 * if (force_reasons.length === 0) await api.rerun(runId, { version });
 */
export interface RerunPlan extends Plan {
  /** The checks that it first asks about. `steps` has them as kept. */
  readonly asks_about: readonly KeptResult[];
  /** Why the rerun is refused without `force`, in words. */
  readonly force_reasons: readonly string[];
}

/**
 * A run as a list shows it. Times are ISO 8601.
 *
 * @example
 * for (const { run_id, state } of (await api.listRuns()).runs) console.log(run_id, state);
 */
export interface RunSummary {
  readonly run_id: string;
  readonly playbook: string;
  readonly playbook_version: string;
  /** Whose signature covered its playbook when it, or the run above it, started. */
  readonly signer: Signer | null;
  readonly state: RunState;
  readonly actor: string;
  readonly parent_run_id: string | null;
  /** The run whose inputs and results this one took over. */
  readonly rerun_of: string | null;
  readonly trigger: Firing | null;
  readonly error: Failure | null;
  /** It, or its `finally`, has worked for ten minutes with no written timeout. That stops nothing. */
  readonly overdue: boolean;
  /** It has ended with one of its playbook's rules open, even if it completed. */
  readonly has_left_undone: boolean;
  /** It is `running`, but begins no step until it has its playbook's lock. */
  readonly waits_for_lock: boolean;
  /** Who first asked it to stop. Until it has ended, it is being cancelled. */
  readonly cancel_requested_by: string | null;
  /** Who first asked it to give up its `finally` steps. */
  readonly abandon_requested_by: string | null;
  /** Who has paused it, or the run above it. It asks before its next step. */
  readonly pause_requested_by: string | null;
  readonly guided: boolean;
  /** The limit that it was started with, or that it has from its parent or the earlier run. */
  readonly limit: string | null;
  readonly created_at: string;
  /** When it is to start, or was to, if it was asked for with `at`. */
  readonly start_at: string | null;
  readonly started_at: string | null;
  readonly finished_at: string | null;
}

/**
 * A step that a run has reached, as of its latest attempt.
 *
 * @example
 * const failed = (await api.getRun(runId)).steps.filter((step) => step.error);
 */
export interface StepDetail {
  readonly step_id: string;
  readonly step_index: number;
  readonly name: string | null;
  readonly description: string | null;
  readonly type: string;
  readonly target: string;
  readonly state: StepState;
  readonly attempt: number;
  /** What the attempt executed. Those of earlier attempts are in their `step_started` events. */
  readonly command: Command | null;
  /** The operator did it by hand, so nothing was executed. */
  readonly by_hand?: true;
  /** The answers to its own question, and to those that the runtime asked about it, oldest first. */
  readonly answers: readonly RecordedAnswer[];
  /** The run that a `subplaybook` step started. */
  readonly subrun_id: string | null;
  readonly usage: JsonObject | null;
  readonly outputs: JsonObject;
  readonly error: Failure | null;
  readonly started_at: string | null;
  readonly finished_at: string | null;
}

/**
 * A run with its inputs, steps, open questions and outputs.
 *
 * @example
 * const { state, outputs, awaiting } = await api.getRun(runId);
 */
export interface RunDetail extends RunSummary, UndoReport {
  readonly inputs: JsonObject;
  readonly outputs: JsonObject;
  readonly report: string | null;
  /** The run that holds the lock this one waits for, or `(hidden)` if the actor may not read that one. */
  readonly blocked_by: string | null;
  /**
   * Why it, or a sub-run of it, has something to do and is not doing it: every worker that could is full, or has no
   * memory for its results, or there is no such worker.
   */
  readonly waiting_for: 'slot' | 'memory' | 'worker' | null;
  /** The only machine that executes this run. Null when any server may. */
  readonly home_host: string | null;
  /** The steps that the run has reached, in that order. */
  readonly steps: readonly StepDetail[];
  /** Pass as `steps_cursor` for the next page of `steps`. */
  readonly next_steps_cursor: string | null;
  readonly awaiting: readonly Prompt[];
  /** The newest event that this view takes account of. Watch from it to see only what is new. */
  readonly last_event_id: number;
}

export interface PinnedPlaybook {
  /** Its reference, `kind:id`. */
  readonly playbook: string;
  readonly file: string;
  /** Exactly as it was written. */
  readonly text: string;
  /** The scripts and other files that it names. Their content is pinned too, but is not given. */
  readonly side_files: readonly { readonly path: string; readonly bytes: number; readonly sha256: string }[];
}

/**
 * The playbook that a run is pinned to, whatever has become of its file since.
 *
 * @example
 * const { text, version } = await api.getSource(runId);
 */
export interface RunSource extends PinnedPlaybook {
  readonly version: string;
  /** The playbooks that it calls, directly or not. */
  readonly called: readonly PinnedPlaybook[];
  /** Null unless its steps are the blocks of a Markdown page. */
  readonly page: PinnedPage | null;
}

/** A page as a run read it. */
export interface PinnedPage {
  /** Its Markdown, without front matter and with `\n` between lines. */
  readonly body: string;
  /** In the order of the page. Their lines do not overlap. */
  readonly steps: readonly {
    readonly step_id: string;
    /** It is a code block, whose lines include its fences. Otherwise it is a manual step made of the text on its lines. */
    readonly is_block: boolean;
    /** The first line of `body` is 1. */
    readonly first_line: number;
    readonly last_line: number;
  }[];
}

/**
 * Each end is a date, an ISO 8601 time, or a duration before now such as `7d`. A date or a time may end in an offset or
 * in a zone, as `2031-03-01[Europe/London]` does, and is otherwise UTC.
 */
export interface PeriodQuery {
  /** From this time, or from the start of this date. */
  readonly since?: string | undefined;
  /** Before this time, or up to the end of this date. */
  readonly until?: string | undefined;
}

/**
 * Which runs to list. A run must match every filter that is given. The period is that of its `created_at`.
 *
 * @example
 * await api.listRuns({ status: 'failed', kind: 'release_flow', limit: 10 });
 */
export interface RunQuery extends PeriodQuery {
  readonly kind?: string;
  readonly status?: RunState;
  readonly playbook?: string;
  /** The start or the end of the run's id. */
  readonly id?: string;
  /** Who started it, by the exact name that they had then. A sub-run has its parent's. */
  readonly actor?: string | undefined;
  /** The id of the trigger that started it. */
  readonly trigger?: string | undefined;
  /** Words in any order. Each begins a word of its playbook's reference or title, its actor or its inputs' values, or begins its id. */
  readonly search?: string | undefined;
  /** 50 by default. */
  readonly limit?: number;
  readonly cursor?: string;
}

/**
 * One page of runs.
 *
 * @example
 * const { next_cursor } = await api.listRuns();
 * if (next_cursor) await api.listRuns({ cursor: next_cursor });
 */
export interface RunPage {
  /** Newest first. */
  readonly runs: readonly RunSummary[];
  readonly next_cursor: string | null;
}

/**
 * One page of refusals.
 *
 * @example
 * const { refusals, next_cursor } = await api.listRefusals({ playbook: 'service_runbook:backup' });
 */
export interface RefusalPage {
  /** Newest first. */
  readonly refusals: readonly Refusal[];
  readonly next_cursor: string | null;
}

/**
 * A fault or a warning at a place in a file. Lines and columns count from 1.
 *
 * @example
 * for (const { file, line, message } of diagnostics) console.error(`${file}:${line}: ${message}`);
 */
export interface Diagnostic {
  readonly severity: 'error' | 'warning';
  readonly file: string;
  readonly line: number;
  readonly column: number;
  readonly message: string;
  readonly fix?: string;
}

/**
 * An input that a playbook declares.
 *
 * @example
 * const required = playbook.inputs.filter((input) => input.default === undefined);
 */
export interface InputDetail {
  readonly name: string;
  readonly schema: JsonObject;
  readonly description?: string;
  /** Absent when the input is required. */
  readonly default?: Json;
  /** Its value is a secret. */
  readonly sensitive?: true;
}

/**
 * A playbook as the catalogue lists it.
 *
 * @example
 * const refs = (await api.listPlaybooks()).playbooks.map(({ ref }) => ref);
 */
export interface PlaybookSummary {
  readonly ref: string;
  readonly kind: string;
  readonly id: string;
  readonly title: string;
  readonly version: string;
  readonly file: string;
  /** False for a guide, which has no `runtime`. */
  readonly runnable: boolean;
  readonly inputs: readonly InputDetail[];
  /** Only in a project that has `runtime.trusted_signers`. */
  readonly signature?: SignatureStatus;
}

/**
 * A playbook with its guide and an outline of its steps.
 *
 * @example
 * const { guide, steps } = await api.getPlaybook('service_runbook:restart');
 */
export interface PlaybookDetail extends PlaybookSummary {
  readonly guide: string | null;
  /** It reads a group or chooses a host, so a start may have a `limit`. */
  readonly takes_limit: boolean;
  readonly metadata: JsonObject;
  readonly triggers: readonly Pick<Firing, 'id' | 'type'>[];
  /** All of them, in the order in which they are written. */
  readonly steps: readonly StepOutline[];
  /** The steps that ask something in its sub-playbooks, at any depth. */
  readonly sub_questions: readonly (StepOutline & { readonly playbook: string })[];
}

export interface StepOutline extends StepLabels {
  /** Its path, without the indexes of loops: `roll/restart`. That of its undo is `roll/restart/undo`. */
  readonly step_id: string;
  readonly type: string;
  readonly target: string;
  readonly asks: boolean;
  /** It is asked only if a model calls the tool after it, and cannot be approved ahead. Its `asks` is false. */
  readonly approves_call?: true;
  /** It asks a question that has a default answer. */
  readonly has_default: boolean;
  /** Those of its script whose values the run asks for. */
  readonly placeholders?: readonly string[];
  /** What the answer must fit, if it asks. */
  readonly schema?: JsonObject;
  readonly approval?: Omit<NonNullable<Prompt['approval']>, 'destructive_steps' | 'timeouts' | 'limit'>;
  readonly destructive: boolean;
  readonly for_each: boolean;
  /** It is in the `finally` of the run, or of the group that holds it. */
  readonly in_finally: boolean;
  /** It is the `undo` of the step whose path comes before its last part. */
  readonly is_undo: boolean;
}

/**
 * The catalogue: its valid playbooks, and the files that have errors.
 *
 * @example
 * const { playbooks, invalid } = await api.listPlaybooks();
 */
export interface PlaybookListing {
  readonly playbooks: readonly PlaybookSummary[];
  readonly invalid: readonly { readonly file: string; readonly errors: readonly Diagnostic[] }[];
}

/**
 * Where to begin watching a run, and when to stop.
 *
 * @example
 * const events = api.watch(run.run_id, { after: run.last_event_id, signal: AbortSignal.timeout(60_000) });
 */
export interface WatchOptions {
  /** Only events with a greater id. */
  readonly after?: number;
  /** Over HTTP: told each time that the stream connects, and each time that it is lost. */
  readonly onConnection?: (isConnected: boolean) => void;
  /** Aborting ends the iteration without an error. */
  readonly signal?: AbortSignal;
}

/**
 * What one actor can do, the same over HTTP and in process. A refusal is an `ApiError`.
 *
 * @example
 * const { run_id } = await api.startRun({ playbook: 'service_runbook:host-health' });
 * for await (const event of api.watch(run_id)) console.log(event.event);
 */
export interface PlaybookApi {
  startRun(request: StartRunRequest): Promise<StartedRun>;
  getRun(runId: string, page?: { readonly steps_cursor?: string }): Promise<RunDetail>;
  /** The run's record so far as one Markdown document, of a bounded size. */
  exportRun(runId: string): Promise<string>;
  /** All its output so far as UTF-8 text without escape codes, each line behind the name of its step. */
  exportLog(runId: string): Promise<ReadableStream<Uint8Array>>;
  getSource(runId: string): Promise<RunSource>;
  /** Stores a file, and gives the value for an input or an answer of `{type: file}`. It waits a day for a run to take it. */
  uploadArtifact(upload: ArtifactUpload): Promise<Artifact>;
  /** The files of a run and its sub-runs. Only those who may run the playbook may list or read them. */
  listArtifacts(runId: string, page?: { readonly cursor?: string }): Promise<ArtifactPage>;
  /** `name` is the file's id, or its name if no other file of the run has that. */
  readArtifact(runId: string, name: string): Promise<ArtifactDownload>;
  listRuns(query?: RunQuery): Promise<RunPage>;
  /** The starts by triggers that were refused, and so left no run. */
  listRefusals(query?: Pick<RunQuery, 'playbook' | 'limit' | 'cursor'>): Promise<RefusalPage>;
  listTriggers(query?: { readonly playbook?: string | undefined }): Promise<TriggerListing>;
  /** Has a trigger start nothing, on every server, until it is resumed or `until` comes. That is written as `at` is. */
  pauseTrigger(
    ref: string,
    id: string,
    request?: { readonly until?: string | undefined },
  ): Promise<TriggerStatus>;
  /** Ends a pause. What the pause dropped is not caught up. */
  resumeTrigger(ref: string, id: string): Promise<TriggerStatus>;
  /** What would follow each answer to an open question, or a cancel. Nothing is changed. */
  getConsequences(runId: string, query?: ConsequencesQuery): Promise<Consequences>;
  answer(runId: string, request: AnswerRequest): Promise<void>;
  /** Asks the run to stop. Its `undo` and `finally` steps still run, and a repeat changes nothing. */
  cancel(runId: string): Promise<void>;
  /** Cancels the run and gives up its clean-up: an `undo` or `finally` step that is running is stopped, and the rest are skipped. */
  abandon(runId: string): Promise<void>;
  /** Lets the executing steps end, and has the run ask before its next one. A repeat changes nothing. */
  pause(runId: string): Promise<void>;
  /** Starts a new run that keeps the results of an ended run's earlier steps, and asks its approvals again. */
  rerun(runId: string, request?: RerunRequest): Promise<StartedRun>;
  /** What that rerun would do. Nothing is started. */
  planRerun(runId: string, request?: Pick<RerunRequest, 'from'>): Promise<RerunPlan>;
  /** Every event once and in order, live, ending after `run_completed`. */
  watch(runId: string, options?: WatchOptions): AsyncIterable<RunEvent>;
  listPlaybooks(): Promise<PlaybookListing>;
  getPlaybook(ref: string): Promise<PlaybookDetail>;
  /** Its success rate and durations, by day and in all. */
  getPlaybookStats(ref: string, query?: StatsQuery): Promise<PlaybookStats>;
}
