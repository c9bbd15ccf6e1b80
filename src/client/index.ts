export { createClient } from './create-client.js';
export type { ClientOptions } from './transport.js';
export { ApiError, type ApiErrorCode, type Failure, type StepErrorCode } from '../protocol/errors.js';
export type { Role } from '../protocol/actor.js';
export type {
  AdminApi,
  AuditEntry,
  AuditListing,
  AuditPage,
  AuditQuery,
  SecretSummary,
  TokenRequest,
  TokenSummary,
} from '../protocol/admin-api.js';
export type { PersonalTokenApi, PersonalTokenRequest } from '../protocol/sign-in.js';
export type {
  AnswerRequest,
  Diagnostic,
  InputDetail,
  PlaybookApi,
  PinnedPage,
  PlaybookDetail,
  PlaybookListing,
  PlaybookSummary,
  Refusal,
  RefusalPage,
  RerunPlan,
  RerunRequest,
  RunDetail,
  RunPage,
  RunQuery,
  RunSource,
  RunSummary,
  StartedRun,
  StartRunRequest,
  StepDetail,
  StepOutline,
  WatchOptions,
} from '../protocol/api.js';
export type { PlaybookStats, StatsQuery } from '../protocol/stats.js';
export type { TriggerListing, TriggerStatus } from '../protocol/triggers.js';
export type { Artifact, ArtifactUpload, RunArtifact } from '../protocol/artifact.js';
export type { Consequence, Consequences, ConsequencesQuery, ForeseenStep } from '../protocol/consequences.js';
export type {
  LeftStep,
  LeftUndone,
  Prompt,
  PromptReason,
  RecordedAnswer,
  RuleBreach,
  RunEvent,
} from '../protocol/events.js';
export type { Json, JsonObject } from '../protocol/json.js';
export type { RunOutcome, RunState, StepOutcome, StepState } from '../protocol/states.js';
