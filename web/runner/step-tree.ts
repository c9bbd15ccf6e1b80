import type { StepView } from '#client/run-view';

/** Every step that a run has reached, each below its group, its loop or the step that called its sub-run. */
export class StepTree {
  readonly #steps = new Map<string, StepView>();
  readonly #children = new Map<string, string[]>();
  readonly #callers = new Map<string, string>();

  put(step: StepView): void {
    const parent = this.parentOf(step.id);
    if (!this.#steps.has(step.id) && !this.#children.get(parent)?.push(step.id))
      this.#children.set(parent, [step.id]);
    this.#steps.set(step.id, step);
    if (step.subrunId) this.#callers.set(step.subrunId, step.id);
  }

  get(id: string): StepView | undefined {
    return this.#steps.get(id);
  }

  /** With the empty id, the run's own steps. */
  childrenOf(id: string): readonly string[] {
    return this.#children.get(id) ?? [];
  }

  parentOf(id: string): string {
    const around = id.endsWith(']')
      ? id.slice(0, id.lastIndexOf('['))
      : id.slice(0, Math.max(0, id.lastIndexOf('/')));
    return this.#callers.get(around) ?? around;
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
}
