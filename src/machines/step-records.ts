import type { StepRecord } from './decision.js';
import { ownerOf } from './outline.js';

interface Positioned {
  readonly position: string;
}

/** The step rows that later decisions can need: not those inside ended steps, nor the ended items of a loop. */
export class StepRecords {
  readonly #byOwner = new Map<string, Map<string, StepRecord>>();

  put(record: StepRecord): void {
    const owner = ownerOf(record.position);
    this.#byOwner.set(
      owner,
      (this.#byOwner.get(owner) ?? new Map<string, StepRecord>()).set(record.position, record),
    );
  }

  find(position: string): StepRecord | undefined {
    return this.#byOwner.get(ownerOf(position))?.get(position);
  }

  at({ position }: Positioned): StepRecord {
    const record = this.find(position);
    if (!record) throw new Error(`Step ${position} is in the snapshot but has no row.`);
    return record;
  }

  update(where: Positioned, change: (record: StepRecord) => StepRecord): void {
    this.put(change(this.at(where)));
  }

  forget(position: string): void {
    this.#byOwner.get(ownerOf(position))?.delete(position);
  }

  within(position: string): StepRecord[] {
    return [...(this.#byOwner.get(position)?.values() ?? [])];
  }

  /** Returns the records of the steps in this one, and forgets them. */
  takeWithin(position: string): StepRecord[] {
    const records = this.within(position);
    this.#byOwner.delete(position);
    return records;
  }
}
