import type Koa from 'koa';
import { z } from 'zod';
import { ROLES } from '../protocol/actor.js';
import { AUDIT_ACTIONS } from '../protocol/admin-api.js';
import { ApiError } from '../protocol/errors.js';
import { isJsonObject, type Json, type JsonObject } from '../protocol/json.js';
import { LIMITS } from '../protocol/limits.js';
import { RUN_STATES } from '../protocol/states.js';

const name = z
  .string()
  .min(1)
  .max(1024)
  .regex(/^\P{Cc}*$/u, 'Control characters are not allowed');

const wholeNumber = z
  .string()
  .regex(/^\d{1,15}$/, 'Expected a whole number')
  .transform(Number);

// Users' values pass through untouched: zod's own records would drop a key named `__proto__`.
const anyValue = z.unknown() as z.ZodType<Json>;
const anyObject = z
  .unknown()
  .refine(isJsonObject, 'Expected an object')
  .meta({ type: 'object' }) as z.ZodType<JsonObject>;

/** Many languages write an unset field as null. */
function optional<T extends z.ZodType>(schema: T): z.ZodType<z.output<T> | undefined> {
  return schema.nullish().transform((value) => value ?? undefined);
}

/** Refuses unknown keys, since a misspelt `value` would otherwise answer with the default. */
function strictObject<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  const known = Object.keys(shape).join(', ');
  return z.strictObject(shape, {
    error: (issue) =>
      issue.code === 'unrecognized_keys'
        ? `Unknown key ${JSON.stringify(issue.keys[0])}. The keys are ${known}`
        : `Expected an object with the keys ${known}`,
  });
}

export const startRunBody = strictObject({
  playbook: name,
  inputs: optional(anyObject),
  version: optional(name),
  limit: optional(z.string()),
  inventory_version: optional(name),
  idempotency_key: optional(name),
  freeze_reason: optional(z.string()),
  guided: optional(z.boolean()),
  step: optional(z.boolean()),
  at: optional(name),
});

export const answerBody = strictObject({
  step_id: name,
  value: anyValue.optional(),
  prompt_id: optional(name),
  comment: optional(z.string()),
  consequences_hash: optional(name),
  script: optional(z.string()),
  values: optional(z.record(z.string(), z.string())),
  section: optional(z.string()),
});

export const rerunBody = strictObject({
  from: optional(name),
  force: optional(z.boolean()),
  freeze_reason: optional(z.string()),
  guided: optional(z.boolean()),
  step: optional(z.boolean()),
  version: optional(name),
});

export const tokenBody = strictObject({
  name,
  role: z.enum(ROLES),
  groups: optional(z.array(name)),
  expires: optional(name),
});

export const personalTokenBody = strictObject({
  label: name,
  role: optional(z.enum(ROLES)),
  expires: optional(name),
});

export const secretBody = strictObject({ value: z.string() });

export const signInBody = strictObject({ token: optional(name), code: optional(name) });

/** Whatever else is in an alert is there for a trigger's expressions. */
const alert = z.looseObject({
  status: name,
  labels: z.record(z.string(), z.string()),
  fingerprint: name,
  startsAt: name,
});

/** Alertmanager's webhook, version 4. */
export const alertsBody = z.object({ alerts: z.preprocess(upToFirstFault, z.array(alert)) });

/** A body may hold a million alerts, and a list of the faults of each would fill the heap. */
function upToFirstFault(alerts: unknown): unknown {
  if (!Array.isArray(alerts)) return alerts;
  const faulty = alerts.findIndex((each) => !alert.safeParse(each).success);
  return faulty < 0 ? alerts : alerts.slice(0, faulty + 1);
}

export const listTriggersQuery = strictObject({ playbook: name.optional() });

export const pauseTriggerBody = strictObject({ until: optional(name) });

const paging = {
  limit: wholeNumber.pipe(z.number().min(1).max(LIMITS.runsPerPage)).optional(),
  cursor: name.optional(),
};

const period = { since: name.optional(), until: name.optional() };

export const listRefusalsQuery = strictObject({ playbook: name.optional(), ...paging });

export const listRunsQuery = strictObject({
  kind: name.optional(),
  status: z.enum(RUN_STATES).optional(),
  id: name.optional(),
  playbook: name.optional(),
  actor: name.optional(),
  trigger: name.optional(),
  search: name.optional(),
  ...period,
  ...paging,
});

export const statsQuery = strictObject({ days: wholeNumber.optional(), timezone: name.optional() });

export const listAuditQuery = strictObject({
  actor: name.optional(),
  action: z.enum(AUDIT_ACTIONS).optional(),
  ...period,
  ...paging,
});

export const getRunQuery = z.object({ steps_cursor: name.optional() });

export const uploadQuery = z.object({ name });

export const cursorQuery = z.object({ cursor: name.optional() });

export const rerunPlanQuery = z.object({ from: name.optional() });

export const consequencesQuery = strictObject({
  step_id: name.optional(),
  all: z.stringbool().optional(),
  hash: name.optional(),
});

export const afterQuery = z.object({ after: wholeNumber.optional() });

export const eventsHeaders = z.object({ 'last-event-id': wholeNumber.optional() });

/** Throws one `invalid_request` that names every fault. */
export function check<T>(schema: z.ZodType<T>, value: unknown): T {
  const result = schema.safeParse(value, {
    error: (issue) => (issue.input === undefined ? 'Required' : undefined),
  });
  if (result.success) return result.data;
  const faults = result.error.issues.map(({ path, message }) => [...path, `${message}.`].join(': '));
  throw new ApiError('invalid_request', faults.join(' '));
}

/** For a query or headers, where a name with no value, as a form sends it, is the same as none. */
export function checkParameters<T>(schema: z.ZodType<T>, parameters: Koa.Context['query']): T {
  return check(schema, Object.fromEntries(Object.entries(parameters).filter(([, value]) => value !== '')));
}
