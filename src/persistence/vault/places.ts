import type { Place } from '../../security/sealing.js';

// A stored value opens only for the place that it was sealed for, so these can never change.

export function placeOfSecret({ name }: { readonly name: string }): Place {
  return ['secret', name];
}

export function placeOfSlot(row: { run_id: string; root_run_id: string; slot: string }): Place {
  // Postgres gives a UUID back in lower case, however it was written.
  return ['run', row.run_id.toLowerCase(), row.root_run_id.toLowerCase(), row.slot];
}
