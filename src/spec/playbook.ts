import type { InputDetail } from '../protocol/api.js';
import type { StepErrorCode } from '../protocol/errors.js';
import type { Json, JsonObject } from '../protocol/json.js';
import type { StepType } from '../protocol/step-type.js';
import type { Target, TargetKind } from '../protocol/target.js';
import type { Scope } from './scope.js';

/** A checked template or condition. Rendering is pure, and throws a `StepError` with the code `expression`. */
export interface Template<Value> {
  render(scope: Scope): Value;
}

/** All that is needed to parse the same playbook again. A run pins it. */
export interface PlaybookSource {
  readonly file: string;
  readonly text: string;
}

/** A playbook that has passed every check. */
export interface Playbook {
  readonly kind: string;
  readonly id: string;
  /** `kind:id`, with the kind in its one true spelling. */
  readonly ref: string;
  readonly title: string;
  /** A hash of the content. A BOM and the style of line ending do not change it. */
  readonly version: string;
  readonly source: PlaybookSource;
  readonly guide: string | undefined;
  readonly metadata: JsonObject;
  /** The groups that may start, answer and cancel. Empty means any operator. */
  readonly runGroups: readonly string[];
  /** Absent from a guide. */
  readonly runtime: Procedure | undefined;
}

/** The `runtime` section. */
export interface Procedure {
  readonly timeoutMs: number;
  readonly env: Template<Readonly<Record<string, string>>>;
  readonly inputs: readonly InputDetail[];
  readonly steps: readonly Step[];
  readonly outputs: readonly { readonly name: string; readonly value: Template<Json> }[];
  readonly report: Template<string> | undefined;
}

export interface Step {
  readonly id: string;
  readonly type: StepType;
  readonly target: Template<Target> & { readonly kind: TargetKind; readonly written: string };
  /** The names under `outputs` that its result binds: its id with `-` as `_`, and its `save_as`. */
  readonly names: readonly string[];
  readonly when: Template<boolean> | undefined;
  readonly with: Template<JsonObject>;
  /** The step type's own keys. Render it in a scope that has the step's `with`. */
  readonly config: Template<Readonly<Record<string, unknown>>>;
  readonly onError: OnError;
  readonly outputMode: OutputMode;
  readonly timeoutMs: number | undefined;
}

export type OnError =
  | { readonly action: 'fail' | 'continue' }
  | {
      readonly action: 'default_to';
      readonly value: Template<Json>;
      /** Absent, any code is tolerated. */
      readonly only: readonly StepErrorCode[] | undefined;
    };

export type OutputMode =
  { readonly mode: 'full' | 'summary' } | { readonly mode: 'tail'; readonly lines: number };

/** Whether the local-execution gate applies to this step. */
export function startsLocalProcess(step: Step): boolean {
  return step.type.startsProcess === true && step.target.kind === 'local';
}
