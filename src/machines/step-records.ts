import type { StepRecord } from './decision.js';

interface Positioned {
  readonly position: string;
}

/** The run's step rows as they stand, by position. */
export class StepRecords {
  readonly #records = new Map<string, StepRecord>();

  put(record: StepRecord): void {
    this.#records.set(record.position, record);
  }

  at({ position }: Positioned): StepRecord {
    const record = this.#records.get(position);
    if (!record) throw new Error(`Step ${position} is in the snapshot but has no row.`);
    return record;
  }

  update(where: Positioned, change: (record: StepRecord) => StepRecord): void {
    this.put(change(this.at(where)));
  }
}
