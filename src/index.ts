export { createRuntime, type Runtime, type RuntimeOptions } from './create-runtime.js';
export { parsePlaybook, type ParsedPlaybook, type ParsePlaybookOptions } from './parse-playbook.js';
export type { Actor, Role } from './protocol/actor.js';
export { definePipeline, type Pipeline, type StageContext } from './protocol/define-pipeline.js';
export { defineExecutor } from './protocol/define-step-type.js';
export { ApiError, SetupError, StepError } from './protocol/errors.js';
export type { Executor, StepContext } from './protocol/step-type.js';
