import { parse, stringify } from 'lossless-json';
import { LIMITS } from './limits.js';

/**
 * A JSON value. An integer too large for a double to hold exactly is a `bigint`, so that it keeps its digits.
 *
 * @example
 * const ids: Json = [1, 9007199254740993n];
 */
export type Json = null | boolean | number | bigint | string | readonly Json[] | JsonObject;

/**
 * JSON values by name, such as a run's inputs.
 *
 * @example
 * const inputs: JsonObject = { host: 'web-1', replicas: 3 };
 */
export interface JsonObject {
  readonly [key: string]: Json;
}

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Every integer of up to 15 digits is exact as a double. A match inside a string costs only time. */
const LONG_INTEGER = /(?:^|[:,[])\s*-?\d{16}/;

/** Like `JSON.parse`, but 64-bit integers keep their digits. */
export function parseJson(text: string): Json {
  // The native parser is seven times faster.
  if (!LONG_INTEGER.test(text)) return JSON.parse(text) as Json;
  return parse(text, null, { parseNumber, onDuplicateKey: ({ newValue }) => newValue }) as Json;
}

/** Like `JSON.stringify`, but writes a `bigint` as its digits. */
export function stringifyJson(value: unknown, indent?: number): string {
  try {
    // Several times faster. It refuses a `bigint`, unless a host program has taught it to write one as a string.
    if (!('toJSON' in BigInt.prototype)) return JSON.stringify(value, null, indent) ?? 'null';
  } catch {
    // The other one writes it, or throws too.
  }
  return stringify(value, null, indent) ?? 'null';
}

/** Storing, masking and reading a value all recurse, and must not overflow the stack. */
export function isTooDeep(value: Json, levels: number = LIMITS.valueDepth): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return levels === 0 || Object.values(value).some((member) => isTooDeep(member, levels - 1));
}

/** How a value reads inside text: a string as it is, `null` as nothing, anything else as JSON. */
export function textOf(value: Json): string {
  if (typeof value === 'string') return value;
  return value === null ? '' : stringifyJson(value);
}

function parseNumber(digits: string): number | bigint {
  const value = Number(digits);
  return /^-?\d+$/.test(digits) && !Number.isSafeInteger(value) ? BigInt(digits) : value;
}
