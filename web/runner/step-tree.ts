import type { StepView } from '#client/run-view';
import { asksAboutFailure } from '#protocol/events';
import { ownerOfCall, partOf } from '#protocol/investigation';

const UNDO = '/undo';
const MOST_FAILURES = 5;

/**
 * Every step that a run has reached, each below its group, its loop or the step that called its sub-run. An undo is
 * below the step that it takes back.
 */
export class StepTree {
  readonly #steps = new Map<string, StepView>();
  readonly #children = new Map<string, string[]>();
  readonly #callers = new Map<string, string>();
  readonly #undos = new Set<string>();
  readonly #undone = new Set<string>();
  /** The undos that run, wait or have failed. They run one at a time, so these are few. */
  readonly #unfinishedUndos = new Set<string>();
  readonly #failed = new Set<string>();
  readonly #loops = new Set<string>();
  /** Worked out from `#failed` when it is first needed. */
  #failureCounts: Map<string, number> | undefined;

  put(step: StepView): void {
    const parent = this.parentOf(step.id);
    if (!this.#steps.has(step.id) && !this.#children.get(parent)?.push(step.id))
      this.#children.set(parent, [step.id]);
    this.#steps.set(step.id, step);
    // A model's calls have an index too.
    if (step.id.endsWith(']') && step.id.startsWith(`${parent}[`)) this.#loops.add(parent);
    if (step.subrunId) this.#callers.set(step.subrunId, step.id);
    if (hasFailed(step) !== this.#failed.has(step.id) || step.subrunId) this.#failureCounts = undefined;
    if (hasFailed(step)) this.#failed.add(step.id);
    else this.#failed.delete(step.id);

    // A group may have a step that is merely called "undo", but that one begins before the group ends.
    const owner = step.id.endsWith(UNDO) ? this.#steps.get(step.id.slice(0, -UNDO.length)) : undefined;
    if (!owner?.finishedAt || (step.startedAt && step.startedAt < owner.finishedAt)) return;
    this.#undos.add(step.id);
    if (step.state === 'completed') this.#undone.add(owner.id);
    if (isQuiet(step)) this.#unfinishedUndos.delete(step.id);
    else this.#unfinishedUndos.add(step.id);
  }

  /** For an ended run that has only its rows. Its own account says which steps were undone. */
  putEnded(steps: readonly StepView[], undone: readonly string[]): void {
    for (const step of steps) this.put(step);
    this.#undone.clear();
    for (const id of undone) this.#undone.add(id);
  }

  /** A group that is tried again begins afresh, whatever its last attempt did and undid. */
  clearWithin(id: string): void {
    for (const child of this.childrenOf(id)) {
      this.clearWithin(child);
      for (const known of [this.#steps, this.#undos, this.#undone, this.#unfinishedUndos, this.#failed])
        known.delete(child);
    }
    this.#children.delete(id);
    this.#loops.delete(id);
    this.#failureCounts = undefined;
  }

  /** How many steps failed within this one, if it completed all the same. */
  toleratedWithin(id: string): number {
    if (this.#steps.get(id)?.state !== 'completed') return 0;
    this.#failureCounts ??= this.#countFailures();
    return this.#failureCounts.get(id) ?? 0;
  }

  #countFailures(): Map<string, number> {
    const counts = new Map<string, number>();
    const passedOn = new Set([...this.#failed].map((id) => this.parentOf(id)));
    for (const failed of this.#failed) {
      if (passedOn.has(failed) || this.isInUndo(failed)) continue;
      for (let id = failed, outer = this.parentOf(id); outer !== ''; id = outer, outer = this.parentOf(id)) {
        // The sub-run of an earlier attempt was tried again, and not tolerated.
        const { subrunId } = this.#steps.get(outer) ?? {};
        if (subrunId && !id.startsWith(`${subrunId}/`)) break;
        counts.set(outer, (counts.get(outer) ?? 0) + 1);
      }
    }
    return counts;
  }

  isInUndo(id: string): boolean {
    return id !== '' && (this.#undos.has(id) || this.isInUndo(this.parentOf(id)));
  }

  isUndone(id: string): boolean {
    return this.#undone.has(id);
  }

  /** The steps that have an undo which runs, waits or has failed, and all those around them. */
  aroundUnfinishedUndos(): Set<string> {
    const around = new Set<string>();
    for (const undo of this.#unfinishedUndos)
      for (let id = this.parentOf(undo); id !== ''; id = this.parentOf(id)) around.add(id);
    return around;
  }

  get(id: string): StepView | undefined {
    return this.#steps.get(id);
  }

  all(): Iterable<StepView> {
    return this.#steps.values();
  }

  isLoop(id: string): boolean {
    return this.#loops.has(id);
  }

  /** The loops that have an item, in the order in which they began. */
  loops(): StepView[] {
    return [...this.#loops].flatMap((id) => this.#steps.get(id) ?? []);
  }

  /** With the empty id, the run's own steps. */
  childrenOf(id: string): readonly string[] {
    return this.#children.get(id) ?? [];
  }

  /** The step that started this sub-run. */
  callerOf(subrunId: string): string | undefined {
    return this.#callers.get(subrunId);
  }

  parentOf(id: string): string {
    // A model's turns and calls have an index as items do, but no loop above them.
    const owner = ownerOfCall(id);
    if (owner && partOf(id, this.#steps.get(owner)?.type)) return owner;
    const around = id.endsWith(']')
      ? id.slice(0, id.lastIndexOf('['))
      : id.slice(0, Math.max(0, id.lastIndexOf('/')));
    return this.#callers.get(around) ?? around;
  }

  /** The run's own step that this one is, or is within. */
  topOf(id: string): string {
    const parent = this.parentOf(id);
    return parent === '' ? id : this.topOf(parent);
  }

  /** The first few steps within this one that have failed, and whose failure is not just that of a step within them. */
  failuresWithin(id: string): StepView[] {
    return this.childrenOf(id)
      .flatMap((child) => {
        const step = this.#steps.get(child);
        const inner = this.failuresWithin(child);
        return inner.length === 0 && step?.error && step.state.startsWith('failed') ? step : inner;
      })
      .slice(0, MOST_FAILURES);
  }

  isWithin(id: string, outer: string): boolean {
    return id === outer || (id !== '' && this.isWithin(this.parentOf(id), outer));
  }

  /** A sub-run's step goes by the step that called it, where its id has the sub-run's. */
  nameOf(id: string): string {
    const [first = ''] = id.split('/', 1);
    const caller = this.#callers.get(first);
    return caller ? this.nameOf(caller) + id.slice(first.length) : id;
  }

  /** The step that `nameOf` gives this path. */
  atPath(path: string, runPrefix = ''): StepView | undefined {
    for (const { index } of path.matchAll(/\//g)) {
      const { subrunId } = this.#steps.get(runPrefix + path.slice(0, index)) ?? {};
      const inner = subrunId && this.atPath(path.slice(index + 1), `${subrunId}/`);
      if (inner) return inner;
    }
    return this.#steps.get(runPrefix + path);
  }
}

/** It was not merely cancelled. Nor is it a model's call, since the model is told of that failure as part of its work. */
export function hasFailed(step: StepView | undefined): boolean {
  return (
    step !== undefined && step.state.startsWith('failed') && step.state !== 'failed:cancelled' && !step.part
  );
}

/** It has failed or was interrupted, and waits for someone to say how to go on. */
export function isHeld(step: StepView | undefined): boolean {
  return step?.prompt !== undefined && asksAboutFailure(step.prompt);
}

/** Nobody needs to look at it. */
export function isQuiet({ state }: StepView): boolean {
  return state === 'completed' || state === 'skipped';
}
