// The shapes of responses, for the OpenAPI document. The compiler holds each to its type, and a test to real answers.
import { z } from 'zod';
import { ROLES } from '../protocol/actor.js';
import type { AuditListing, AuditPage, SecretSummary, TokenSummary } from '../protocol/admin-api.js';
import type {
  PlaybookDetail,
  PlaybookListing,
  RefusalPage,
  RerunPlan,
  RunDetail,
  RunPage,
  RunSource,
  StepDetail,
} from '../protocol/api.js';
import type { ArtifactPage } from '../protocol/artifact.js';
import type { Consequences } from '../protocol/consequences.js';
import type { PlannedStep } from '../protocol/console.js';
import { STEP_ERROR_CODES, type ApiErrorCode } from '../protocol/errors.js';
import { LEFT_REASONS, LEFT_UNDONE_REASONS, PROMPT_REASONS } from '../protocol/events.js';
import type { Json, JsonObject } from '../protocol/json.js';
import { RUN_STATES } from '../protocol/states.js';
import type { PlaybookStats } from '../protocol/stats.js';
import { TRIGGER_TYPES, type TriggerListing, type TriggerStatus } from '../protocol/triggers.js';

const [text, whole, flag] = [z.string(), z.int(), z.boolean()];
const texts = z.array(text);
const time = z.iso.datetime();
const anything = z.unknown() as z.ZodType<Json>;
const values = z.record(text, anything) as z.ZodType<JsonObject>;
const failure = z.object({ code: z.enum(STEP_ERROR_CODES), message: text }).nullable();
const command = z.record(text, text);
const labels = { name: text.optional(), description: text.optional() };
const answers = z.array(
  z.object({
    reason: z.enum(PROMPT_REASONS),
    actor: text,
    detail: text.optional(),
    value: anything.optional(),
    comment: text.optional(),
    consequences_hash: text.optional(),
    at: time,
  }),
);
const trigger = z.object({ id: text, type: z.enum(TRIGGER_TYPES) });
const firing = trigger.extend({ cause: text, sender: text.optional() });

export const problem = z.object({ title: text, status: whole, code: text, detail: text });

export const startedRun = z.object({
  run_id: text,
  state: z.enum(RUN_STATES),
  events_url: text,
  start_at: time.optional(),
});

export const repeatedDelivery = startedRun.extend({ created: z.literal(false), detail: text });

const signer = z.object({ principal: text, key: text });

export const droppedDelivery = z.object({ dropped: z.literal(true), detail: text });

const runSummary = z.object({
  run_id: text,
  playbook: text,
  playbook_version: text,
  signer: signer.nullable(),
  state: z.enum(RUN_STATES),
  actor: text,
  parent_run_id: text.nullable(),
  rerun_of: text.nullable(),
  trigger: firing.nullable(),
  error: failure,
  overdue: flag,
  has_left_undone: flag,
  waits_for_lock: flag,
  cancel_requested_by: text.nullable(),
  abandon_requested_by: text.nullable(),
  pause_requested_by: text.nullable(),
  guided: flag,
  limit: text.nullable(),
  created_at: time,
  start_at: time.nullable(),
  started_at: time.nullable(),
  finished_at: time.nullable(),
});

export const artifact = z.object({ artifact: z.uuid(), name: text, size: whole, sha256: text });

export const artifactPage: z.ZodType<ArtifactPage> = z.object({
  artifacts: z.array(artifact.extend({ run_id: z.uuid(), step_id: text.nullable(), created_at: time })),
  next_cursor: text.nullable(),
});

export const runPage: z.ZodType<RunPage> = z.object({
  runs: z.array(runSummary),
  next_cursor: text.nullable(),
});

const refusal = z.object({
  playbook: text,
  trigger: firing,
  error: z.object({ code: text as z.ZodType<ApiErrorCode>, message: text }),
  refused_at: time,
});

export const refusalPage: z.ZodType<RefusalPage> = z.object({
  refusals: z.array(refusal),
  next_cursor: text.nullable(),
});

export const triggerStatus: z.ZodType<TriggerStatus> = trigger.extend({
  playbook: text,
  description: text,
  schedule: text.nullable(),
  timezone: text.nullable(),
  next_times: z.array(time),
  paused: z.object({ by: text, at: time, until: time.nullable() }).nullable(),
  last_run: runSummary.pick({ run_id: true, state: true, created_at: true }).nullable(),
  last_refusal: refusal.nullable(),
  last_missed: z
    .object({ reason: z.enum(['paused', 'no_server']), cause: text, since: time.optional(), missed_at: time })
    .nullable(),
  poll: z
    .object({
      read_at: time.nullable(),
      value: anything.optional(),
      failure: z.object({ message: text, since: time }).nullable(),
    })
    .nullable(),
});

export const triggerListing: z.ZodType<TriggerListing> = z.object({
  triggers: z.array(triggerStatus),
  has_server: flag,
});

const step: z.ZodType<StepDetail> = z.object({
  step_id: text,
  step_index: whole,
  name: text.nullable(),
  description: text.nullable(),
  type: text,
  target: text,
  state: z.enum([
    'running',
    'awaiting_input',
    'completed',
    'skipped',
    ...STEP_ERROR_CODES.map((code) => `failed:${code}` as const),
  ]),
  attempt: whole,
  command: command.nullable(),
  by_hand: z.literal(true).optional(),
  answers,
  subrun_id: text.nullable(),
  usage: values.nullable(),
  outputs: values,
  error: failure,
  started_at: time.nullable(),
  finished_at: time.nullable(),
});

const approvalRules = z.object({ approvers: texts, min_approvals: whole, allow_self: flag });

const keptResult = z.object({ step_id: text, finished_at: time.nullable() });

const plannedStep: z.ZodType<PlannedStep> = z.object({
  step_id: text,
  ...labels,
  type: text,
  target: text,
  omits_target: z.literal(true).optional(),
  asks: z.literal(true).optional(),
  even_if_failed: z.literal(true).optional(),
  runs: z.enum(['yes', 'maybe', 'no']),
  kept: keptResult.pick({ finished_at: true }).optional(),
  notes: texts,
  details: z.record(text, text),
  unchecked: texts,
  destructive: flag,
  in_finally: flag,
  parallel: flag,
  // The document has no shared definitions, so it cannot say that these are steps again.
  steps: z
    .array(z.unknown())
    .describe('Those of a group, a loop or a sub-playbook, in the same form.') as z.ZodType<PlannedStep[]>,
  undo: z.unknown().optional().describe('A step in the same form.') as z.ZodOptional<z.ZodType<PlannedStep>>,
});

const hostLimit = z.object({ pattern: text, hosts: texts, host_count: whole });

export const rerunPlan: z.ZodType<RerunPlan> = z.object({
  playbook: text,
  version: text,
  inventory_version: text.optional(),
  limit: hostLimit.optional(),
  timeouts: texts,
  rules: texts,
  warnings: texts,
  steps: z.array(plannedStep),
  is_cut: flag,
  asks_about: z.array(keptResult),
  force_reasons: texts,
});

const timeout = z.object({
  playbook: text,
  step_id: text.optional(),
  timeout: text,
  left: text.optional(),
  passes_at: time.optional(),
});

const prompt = z.object({
  step_id: text,
  prompt_id: text,
  ...labels,
  question: text,
  schema: values,
  default: anything.optional(),
  reason: z.enum(PROMPT_REASONS),
  approval: approvalRules
    .extend({ destructive_steps: texts, timeouts: z.array(timeout).optional(), limit: hostLimit.optional() })
    .optional(),
  kept: z.array(keptResult).optional(),
  answers: answers.optional(),
  error: failure.unwrap().optional(),
  effects: z.record(text, text).optional(),
  in_undo: z.literal(true).optional(),
  confirm: z
    .object({
      prose: text.optional(),
      sections: texts,
      script: text.optional(),
      values: z.array(
        z.object({ name: text, written: text, value: text.optional(), is_needed: flag, is_secret: flag }),
      ),
      fill_runs: flag,
      cautions: texts,
      editors: texts,
      amended_by: text.optional(),
    })
    .optional(),
  last_lines: texts.optional(),
  retry_approval: approvalRules.omit({ min_approvals: true }).optional(),
  next_step: z
    .object({
      type: text,
      target: text,
      omits_target: z.literal(true).optional(),
      command,
      destructive: flag,
      is_clean_up: flag,
    })
    .optional(),
});

const left = z.array(z.object({ step_id: text, reason: z.enum(LEFT_REASONS) }));

const foreseenStep = z.object({
  step_id: text,
  name: text.optional(),
  type: text,
  target: text,
  omits_target: z.literal(true).optional(),
  command,
  runs: z.enum(['yes', 'maybe']),
  destructive: flag,
  part: z.enum(['steps', 'undo', 'finally']),
  asks: z.literal(true).optional(),
  would_fail: text.optional(),
  repeats: z.object({ count: whole, targets: texts, target_count: whole, commands_differ: flag }).optional(),
});

export const consequences: z.ZodType<Consequences> = z.object({
  step_id: text.nullable(),
  prompt_id: text.nullable(),
  choices: z.array(
    z.object({
      answer: text.nullable(),
      warnings: texts,
      stops: texts,
      steps: z.array(foreseenStep),
      omitted: whole,
      others_go_on: flag,
      until: z.union([
        z.object({ type: z.literal('question'), step_id: text, reason: z.enum(PROMPT_REASONS) }),
        z.object({
          type: z.literal('end'),
          state: z.enum(['completed', 'failed', 'cancelled']),
          error: failure.unwrap().optional(),
        }),
        z.object({ type: z.literal('cut') }),
      ]),
      left,
      hash: text,
    }),
  ),
});

const ruleBreach = z.object({
  rule: text,
  step_id: text,
  target: text.optional(),
  item: text.optional(),
  message: text.optional(),
});

export const runDetail: z.ZodType<RunDetail> = runSummary.extend({
  inputs: values,
  outputs: values,
  report: text.nullable(),
  blocked_by: text.nullable(),
  waiting_for: z.enum(['slot', 'memory', 'worker']).nullable(),
  home_host: text.nullable(),
  steps: z.array(step),
  next_steps_cursor: text.nullable(),
  awaiting: z.array(prompt),
  undone: texts,
  left,
  left_undone: z.array(ruleBreach.extend({ needs: text, reason: z.enum(LEFT_UNDONE_REASONS) })),
  broken_rules: z.array(ruleBreach),
  last_event_id: whole,
});

const pinnedPlaybook = z.object({
  playbook: text,
  file: text,
  text,
  side_files: z.array(z.object({ path: text, bytes: whole, sha256: text })),
});

export const runSource: z.ZodType<RunSource> = pinnedPlaybook.extend({
  version: text,
  called: z.array(pinnedPlaybook),
  page: z
    .object({
      body: text,
      steps: z.array(z.object({ step_id: text, is_block: z.boolean(), first_line: whole, last_line: whole })),
    })
    .nullable(),
});

const input = z.object({
  name: text,
  schema: values,
  description: text.optional(),
  default: anything.optional(),
  sensitive: z.literal(true).optional(),
});

const playbookSummary = z.object({
  ref: text,
  kind: text,
  id: text,
  title: text,
  version: text,
  file: text,
  runnable: flag,
  inputs: z.array(input),
  signature: z
    .union([
      z.object({ status: z.literal('trusted'), signer }),
      z.object({ status: z.literal('unsigned'), required: flag }),
      z.object({ status: z.literal('refused'), reason: text }),
    ])
    .optional(),
});

const diagnostic = z.object({
  severity: z.enum(['error', 'warning']),
  file: text,
  line: whole,
  column: whole,
  message: text,
  fix: text.optional(),
});

export const playbookListing: z.ZodType<PlaybookListing> = z.object({
  playbooks: z.array(playbookSummary),
  invalid: z.array(z.object({ file: text, errors: z.array(diagnostic) })),
});

const outline = z.object({
  step_id: text,
  ...labels,
  type: text,
  target: text,
  asks: flag,
  approves_call: z.literal(true).optional(),
  has_default: flag,
  placeholders: texts.optional(),
  schema: values.optional(),
  approval: approvalRules.optional(),
  destructive: flag,
  for_each: flag,
  is_undo: flag,
  in_finally: flag,
});

export const playbookDetail: z.ZodType<PlaybookDetail> = playbookSummary.extend({
  guide: text.nullable(),
  takes_limit: flag,
  metadata: values,
  triggers: z.array(trigger),
  steps: z.array(outline),
  sub_questions: z.array(outline.extend({ playbook: text })),
});

const figures = z.object({
  completed: whole,
  failed: whole,
  cancelled: whole,
  success_rate: z.number().nullable(),
  median_ms: whole.nullable(),
  p95_ms: whole.nullable(),
});

export const playbookStats: z.ZodType<PlaybookStats> = z.object({
  timezone: text,
  total: figures,
  days: z.array(figures.extend({ date: z.iso.date() })),
});

export const actor = z.object({ name: text, role: z.enum(ROLES), groups: texts });

export const pass = z.object({ token: text, expires_at: time });

export const token = actor.extend({
  id: text,
  created_by: text,
  created_at: time,
  expires_at: time.nullable(),
  revoked_at: time.nullable(),
  owner: z.object({ issuer: text, subject: text }).nullable(),
  label: text.nullable(),
}) satisfies z.ZodType<TokenSummary>;

export const secret: z.ZodType<SecretSummary> = z.object({ name: text, created_at: time, updated_at: time });

const auditEntry = z.object({
  seq: whole,
  ts: time,
  actor: text,
  action: text,
  run_id: text.nullable(),
  detail: values,
  hash: text,
});

export const auditPage: z.ZodType<AuditPage> = z.object({
  entries: z.array(auditEntry),
  head: z.object({ seq: whole, hash: text }),
});

export const auditListing: z.ZodType<AuditListing> = z.object({
  entries: z.array(auditEntry.extend({ playbook: text.nullable() })),
  next_cursor: text.nullable(),
});

const match = z.object({ playbook: text, trigger: text });

export const alertReceipt = z.object({
  runs: z.array(match.extend({ run_id: text, created: flag })),
  refused: z.array(match.extend({ code: text, detail: text })),
});
