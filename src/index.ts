export { createRuntime, type Runtime, type RuntimeOptions } from './create-runtime.js';
export type { Authenticate } from './http/authenticate.js';
export { parsePlaybook, type ParsedPlaybook, type ParsePlaybookOptions } from './parse-playbook.js';
export type { Actor, Role } from './protocol/actor.js';
export type {
  AnswerRequest,
  Diagnostic,
  PlaybookApi,
  PinnedPage,
  PlaybookDetail,
  PlaybookListing,
  Refusal,
  RefusalPage,
  RerunPlan,
  RerunRequest,
  RunDetail,
  RunPage,
  RunQuery,
  RunSource,
  StartedRun,
  StartRunRequest,
  WatchOptions,
} from './protocol/api.js';
export type { PlaybookStats, StatsQuery } from './protocol/stats.js';
export type { TriggerListing, TriggerStatus } from './protocol/triggers.js';
export type { Artifact, ArtifactUpload, RunArtifact } from './protocol/artifact.js';
export type { Consequence, Consequences, ConsequencesQuery, ForeseenStep } from './protocol/consequences.js';
export { definePipeline, type Pipeline, type StageContext } from './protocol/define-pipeline.js';
export { defineExecutor } from './protocol/define-step-type.js';
export { ApiError, SetupError, StepError, type ApiErrorCode, type StepErrorCode } from './protocol/errors.js';
export type { LeftStep, LeftUndone, RecordedAnswer, RuleBreach, RunEvent } from './protocol/events.js';
export type { Json, JsonObject } from './protocol/json.js';
export type { SignatureStatus, Signer } from './protocol/signature.js';
export type { Executor, Finding, Simulated, StepContext } from './protocol/step-type.js';
export type { TargetKind } from './protocol/target.js';
