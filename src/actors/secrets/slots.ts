import type { Json } from '../../protocol/json.js';

/** The names under which a run keeps sealed values. They are stored, so they are a format. */
export const SLOTS = {
  inputs: 'inputs',
  outputs: 'outputs',
  kept: 'kept',
  /** A step's `result` and `items`. */
  step: (position: string): string => `step:${position}`,
  secret: (id: string): string => `secret:${id}`,
} as const;

/** What a `secret` slot holds. With no names it is only masked, or read by its id. */
export type RunSecret = { readonly names: readonly string[]; readonly value: Json };

export function newSecretId(): string {
  return `vlt_${crypto.randomUUID().replaceAll('-', '')}`;
}
