import type { Failure } from '../protocol/errors.js';
import type { EventBody, Prompt } from '../protocol/events.js';
import type { Json, JsonObject } from '../protocol/json.js';
import type { RunState, StepState } from '../protocol/states.js';
import type { ApprovalRules, Reply, ResolvedStep } from '../protocol/step-type.js';
import type { Step } from '../spec/playbook.js';
import type { RunSnapshot } from './actor-tree.js';
import type { Attempt } from './effects.js';

/** What anyone may leave in a run's inbox for its owner. It is stored, so its shape is a format. */
export type Mail =
  | { readonly type: 'cancel'; readonly actor: string }
  | ({ readonly type: 'answer'; readonly replies: readonly Reply[] } & Attempt)
  | ({ readonly type: 'recovery'; readonly choice: RecoveryChoice } & Attempt)
  | ({ readonly type: 'expired' } & Attempt);

export type RecoveryChoice = 'resume' | 'skip' | 'abort';

/** How an executor's attempt ended. A failed one may still have produced something. */
export interface Outcome extends Attempt {
  readonly type: 'outcome';
  readonly result: Json | undefined;
  readonly failure: Failure | null;
}

/** Everything that can move a run on. */
export type Stimulus = Mail | Outcome | { readonly type: 'start' | 'recover' | 'tick' };

/** A step's row. Times are milliseconds since the epoch. */
export interface StepRecord extends Attempt {
  readonly stepId: string;
  readonly index: number;
  readonly type: string;
  readonly target: string;
  readonly state: StepState;
  /** The step's resolved `with:` block. */
  readonly inputs: JsonObject;
  readonly result: Json | undefined;
  readonly error: Failure | null;
  readonly startedAt: number | null;
  readonly finishedAt: number | null;
}

export interface PromptRecord extends Attempt {
  readonly prompt: Prompt;
  readonly approval: ApprovalRules | null;
  readonly expiresAt: number | null;
}

export interface Launch extends Attempt {
  readonly step: Step;
  readonly resolved: ResolvedStep;
}

export interface RunEnding {
  readonly outputs: JsonObject;
  readonly error: Failure | null;
  readonly report: string | null;
}

/** What one transaction writes. It is a plain value, so it can be sent again after a lost connection. */
export interface Changes {
  readonly now: number;
  readonly snapshot: RunSnapshot | null;
  readonly state: RunState;
  readonly ending: RunEnding | null;
  readonly steps: readonly StepRecord[];
  readonly events: readonly EventBody[];
  readonly openPrompts: readonly PromptRecord[];
  readonly expirePrompts: readonly Attempt[];
  readonly withdrawPrompts: readonly Attempt[];
}

/** The changes to commit, and what to do once they have landed and not before. */
export interface Decision {
  readonly changes: Changes;
  readonly launches: readonly Launch[];
  readonly stops: readonly Attempt[];
  /** When the next tick is due. */
  readonly deadline: number | null;
  /** Set when no outcome is awaited, so that the run can be left as rows until `wakeAt` or until mail comes. */
  readonly park: { readonly wakeAt: number | null } | null;
}
