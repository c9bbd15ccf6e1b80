import { isJsonObject, type JsonObject } from '../protocol/json.js';
import type { StepRecord } from './decision.js';

/** A result as events and step rows show it: always a map. */
export function outputsOf({ result, secretId }: Pick<StepRecord, 'result' | 'secretId'>): JsonObject {
  if (secretId !== null) return { secret_id: secretId };
  if (result === undefined) return {};
  return isJsonObject(result) ? result : { value: result };
}
