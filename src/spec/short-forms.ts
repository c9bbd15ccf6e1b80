import { isJsonObject, type Json, type JsonObject } from '../protocol/json.js';

/** The JSON Schema keywords that hold a schema, a list of schemas, or schemas by name. */
export const HOLDS_SCHEMAS = new Set([
  'items',
  'prefixItems',
  'contains',
  'unevaluatedItems',
  'additionalProperties',
  'unevaluatedProperties',
  'propertyNames',
  'allOf',
  'anyOf',
  'oneOf',
  'not',
  'if',
  'then',
  'else',
]);
export const HOLDS_NAMED_SCHEMAS = new Set([
  'properties',
  'patternProperties',
  'dependentSchemas',
  '$defs',
  'definitions',
]);

/** Rebuilds a schema, passing it and every schema inside it through `change`. */
export function mapSchemas(schema: JsonObject, change: (schema: JsonObject) => JsonObject): JsonObject {
  const inner = (value: Json): Json =>
    Array.isArray(value) ? value.map(inner) : isJsonObject(value) ? mapSchemas(value, change) : value;
  const entries = Object.entries(schema).map(([keyword, value]): [string, Json] => {
    if (HOLDS_SCHEMAS.has(keyword)) return [keyword, inner(value)];
    if (!HOLDS_NAMED_SCHEMAS.has(keyword) || !isJsonObject(value)) return [keyword, value];
    return [keyword, Object.fromEntries(Object.entries(value).map(([name, named]) => [name, inner(named)]))];
  });
  return change(Object.fromEntries(entries));
}

export function isShortForm(schema: JsonObject): boolean {
  return schema.type === 'enum' || schema.type === 'host';
}

/** Plain JSON Schema from one that may hold `{type: enum, values}` or `{type: host, group}` at any depth. */
export function expandShortForms(schema: JsonObject): JsonObject {
  return mapSchemas(schema, (each): JsonObject => {
    if (!isShortForm(each)) return each;
    const { type: _type, group: _group, values, ...rest } = each;
    if (!Array.isArray(values)) return { ...rest, type: 'string' };
    return values.length > 0 ? { ...rest, enum: values } : { not: {} };
  });
}
