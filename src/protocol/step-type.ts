import type { z } from 'zod';
import type { OutputStream, PromptReason } from './events.js';
import type { Json, JsonObject } from './json.js';
import type { Target, TargetKind } from './target.js';
import type { RenderedPart, WrittenPart } from './template-parts.js';

/**
 * How the parser reads one of a step type's own keys. A key with no mode is taken as written.
 *
 * - `text`: every string in it is a template that renders to a string.
 * - `value`: every string in it is a template, and one whole `{{ … }}` keeps its type.
 * - `parts`: one template, handed over in pieces so that the executor can keep values apart from text.
 * - `schema`: a schema for an answer, checked at parse time.
 * - `answer`: as `value`, and it must fit the step's `schema` key.
 */
export type KeyMode = 'text' | 'value' | 'parts' | 'schema' | 'answer';

export type KeyModes<Keys extends z.ZodObject> = { readonly [Key in keyof z.output<Keys>]?: KeyMode };

/** A step type's own keys once their templates are rendered. */
export type Rendered<Keys extends z.ZodObject, Modes> = {
  readonly [Key in keyof z.output<Keys>]: Key extends keyof Modes
    ? Modes[Key] extends 'parts'
      ? readonly RenderedPart[] | Extract<z.output<Keys>[Key], undefined>
      : z.output<Keys>[Key]
    : z.output<Keys>[Key];
};

/** What `validate` is shown: the step as written. */
export interface WrittenStep<Config = Readonly<Record<string, unknown>>> {
  readonly id: string;
  readonly target: TargetKind;
  readonly config: Config;
  /** The pieces of each key whose mode is `parts`. */
  readonly parts: Readonly<Record<string, readonly WrittenPart[]>>;
}

/** What `validate` reports. The parser adds the file, line and column. */
export interface Finding {
  readonly severity: 'error' | 'warning';
  readonly key: string;
  /** Narrows the place to one piece of a `parts` key, and to a character of that piece if it is text. */
  readonly at?: { readonly part: number; readonly offset?: number };
  readonly message: string;
  readonly fix?: string;
}

/** A step that is about to run, with its templates rendered. */
export interface ResolvedStep<Config = Readonly<Record<string, unknown>>> {
  readonly runId: string;
  readonly stepId: string;
  readonly attempt: number;
  readonly target: Target;
  readonly config: Config;
  /** The step's own `with:` block. */
  readonly with: JsonObject;
  /** The playbook's `runtime.env`. Empty unless the step type starts a process. */
  readonly env: Readonly<Record<string, string>>;
}

/** The worker's hold on the run. Whatever an executor starts must not outlive it. */
export interface Lease {
  /** After this long with no renewal, the step's processes must end: another worker is about to take over. */
  readonly quietMs: number;
  /** Calls the listener after each renewal, until the returned function is called. */
  onRenewed(listener: () => void): () => void;
}

export interface StepContext<Config = Readonly<Record<string, unknown>>> extends ResolvedStep<Config> {
  /** Aborted on cancel and on timeout. The executor stops its work, and only then settles. */
  readonly signal: AbortSignal;
  /** The folder in which local processes start. */
  readonly workDir: string;
  readonly lease: Lease;
  /** Streams output. Wait for each write: it is slow while the log is behind. */
  write(stream: OutputStream, chunk: string | Uint8Array): Promise<void>;
}

/** What the parser needs to know of any step type. */
interface Declaration<Keys extends z.ZodObject, Modes> {
  /** The value of `type:` in a playbook. */
  readonly type: string;
  readonly description: string;
  /** The type's own keys, as written in a playbook. */
  readonly keys: Keys;
  readonly modes?: Modes;
  /** The targets that it accepts. */
  readonly targets: readonly TargetKind[];
  /** The step may leave `target` out, which means `local`. */
  readonly targetOptional?: boolean;
  /** With `target: local` it starts a process on the runtime's host, so the local-execution gate applies. */
  readonly startsProcess?: boolean;
  /** Called once at parse time, for what `keys` cannot express. */
  validate?(step: WrittenStep<z.output<Keys>>): readonly Finding[];
}

/** A step type that does work. */
export interface Executor<
  Keys extends z.ZodObject = z.ZodObject,
  Modes extends KeyModes<Keys> = KeyModes<Keys>,
> extends Declaration<Keys, Modes> {
  /** It has no effect on anything, so after a crash it runs again and nobody is asked. */
  readonly pure?: boolean;
  /** Resolves to the step's result, or throws a `StepError`. */
  execute(context: StepContext<Rendered<Keys, Modes>>): Promise<Json>;
}

export interface Question {
  readonly reason: PromptReason;
  readonly question: string;
  readonly schema: JsonObject;
  readonly default?: Json;
  readonly approval?: ApprovalRules;
}

export interface ApprovalRules {
  /** Groups whose members may answer. Empty means any operator. */
  readonly approvers: readonly string[];
  readonly minApprovals: number;
  readonly allowSelf: boolean;
}

/** One accepted answer. */
export interface Reply {
  readonly actor: string;
  readonly value: Json;
  readonly comment?: string;
}

/** A step type that waits for a person. It only describes the question, and the machines do the waiting. */
export interface Asker<
  Keys extends z.ZodObject = z.ZodObject,
  Modes extends KeyModes<Keys> = KeyModes<Keys>,
> extends Declaration<Keys, Modes> {
  ask(step: ResolvedStep<Rendered<Keys, Modes>>): Question;
  /** The step's result, from the replies that closed the question. Throws a `StepError` to fail the step. */
  accept(replies: readonly Reply[]): Json;
}

export type StepType = Executor | Asker;

/** The step types that a playbook may use, by `type`. */
export type StepTypes = ReadonlyMap<string, StepType>;
