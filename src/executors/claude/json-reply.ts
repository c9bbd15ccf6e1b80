import { transformJSONSchema } from '@anthropic-ai/sdk/lib/transform-json-schema';
import type { JSONOutputFormat } from '@anthropic-ai/sdk/resources/messages';
import { StepError } from '../../protocol/errors.js';
import { isJsonObject, stringifyJson, type Json, type JsonObject } from '../../protocol/json.js';
import { expandShortForms, mapSchemas } from '../../spec/short-forms.js';
import { checkSecret, checkValue } from '../../spec/value-schema.js';
import { tryParseJson } from '../try-parse-json.js';

const ONLY_JSON =
  'A program will parse your reply. Reply with one JSON value and nothing else: no prose, no code fence.';

/**
 * How to get JSON from the model. The API's JSON mode needs a schema in which every map lists its keys, so it
 * cannot say "any JSON". Where it does not fit, the system prompt asks, and `readJsonReply` is the guarantee.
 */
export function askForJson(written: JsonObject | undefined): {
  instruction: string;
  format?: JSONOutputFormat;
} {
  if (written === undefined)
    return { instruction: `${ONLY_JSON} Make it an object, unless the request says otherwise.` };
  const schema = expandShortForms(written);
  const strict = strictFormOf(schema);
  return strict === undefined
    ? { instruction: `${ONLY_JSON} It must fit this JSON Schema: ${stringifyJson(schema)}` }
    : { instruction: ONLY_JSON, format: { type: 'json_schema', schema: strict } };
}

function strictFormOf(schema: JsonObject): Record<string, unknown> | undefined {
  let fits = schema.type === 'object';
  mapSchemas(schema, (each) => {
    // The SDK would close such a map, and the model could then give it none of the keys that are wanted.
    const isOpen = !isJsonObject(each.properties) || each.additionalProperties || each.patternProperties;
    if (isOpen && [each.type].flat().includes('object')) fits = false;
    return each;
  });
  try {
    return fits ? transformJSONSchema(schema) : undefined;
  } catch {
    // It refuses a schema with a part that has no type.
    return undefined;
  }
}

/** Checks the whole schema, also after JSON mode, which does not enforce such keywords as `minimum`. */
export function readJsonReply(text: string, schema: JsonObject | undefined, sensitive: boolean): Json {
  const bare = text.trim();
  const value = tryParseJson(/^```(?:json)?\r?\n(.*)\n```$/is.exec(bare)?.[1] ?? bare);
  if (value === undefined) {
    const fix = schema
      ? 'Make the prompt agree with `schema`.'
      : 'Give the step a `schema`, which the API then enforces.';
    throw new StepError('claude_json_parse', `Claude's reply is not JSON. ${fix}`, { result: text });
  }
  const reason = schema && (sensitive ? checkSecret : checkValue)(schema, value);
  if (reason === undefined) return value;
  const message = `Claude's reply does not fit \`schema\`: it ${reason}. Say so in the prompt, or loosen the schema.`;
  throw new StepError('claude_json_parse', message, { result: text });
}
