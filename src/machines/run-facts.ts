import type { Json } from '../protocol/json.js';
import type { Playbook, Procedure } from '../spec/playbook.js';
import type { Scope, ScopeFacts } from '../spec/scope.js';
import type { Caller } from './decision.js';
import type { KeptStep } from './rerun/kept-steps.js';
import type { RunInput } from './run-machine.js';

/** What is fixed about a run when it is started. */
export interface RunFacts extends ScopeFacts {
  readonly playbook: Playbook;
  readonly secrets: SecretKeeper;
  readonly parent?: { readonly runId: string } & Pick<Caller, 'stepId' | 'timeouts' | 'retryApproval'>;
  /** What a rerun takes over from the earlier run. */
  readonly kept?: readonly KeptStep[] | undefined;
  /** When the database was restored, if the run is older than that. Any of its steps may then have run unrecorded. */
  readonly restoredAt?: number | undefined;
  /** Each step with no `on_error` of its own holds when it fails. */
  readonly isGuided?: boolean | undefined;
  /** A question before a script offers `edit`. Who may then choose it is checked with the answer. */
  readonly mayEdit?: boolean | undefined;
  /** For the plan of an undo, which is run by itself: what its expressions see. */
  readonly scope?: Scope | undefined;
}

/** A run with no written timeout is overdue once it has worked this long. So is one whose `finally` has. */
const OVERDUE_AFTER_MS = 10 * 60_000;

export function runInputOf({ steps, timeoutMs, finallyTimeoutMs, lock, ...procedure }: Procedure): RunInput {
  return {
    size: steps.length,
    finallySize: procedure.finally.length,
    timeoutMs: timeoutMs ?? OVERDUE_AFTER_MS,
    finallyTimeoutMs: finallyTimeoutMs ?? OVERDUE_AFTER_MS,
    needsLock: lock !== undefined,
    undoes: procedure.hasUndo || undefined,
  };
}

/** Holds a run's secrets for the evaluator, in memory, so that neither the charts nor their snapshots do. */
export interface SecretKeeper {
  /** What is shown in place of a secret. */
  readonly mask: string;
  /** A secret of the vault, of this run's inputs, or of a run above it. */
  read(name: string): Json | undefined;
  /** Masks a value that an expression has derived from a secret. */
  note(value: Json): void;
  /** Takes a sensitive result, and returns its vault id. */
  keep(value: Json): string;
  byId(id: string): Json | undefined;
  /** In a run that stores some values only masked: whether this text is such a masked value. */
  readonly isLost?: ((text: string) => boolean) | undefined;
  /** Whether the value holds a secret. */
  isIn(value: Json): boolean;
  redact(text: string): string;
}
