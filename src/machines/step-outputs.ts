import { isJsonObject, type Json, type JsonObject } from '../protocol/json.js';

/** A result as events and step rows show it: always a map. */
export function outputsOf(result: Json | undefined): JsonObject {
  if (result === undefined) return {};
  return isJsonObject(result) ? result : { value: result };
}
