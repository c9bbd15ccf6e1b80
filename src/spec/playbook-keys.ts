// The keys of a playbook. The parser reads by these, and the published JSON Schema is generated from them.
// A description doubles as the fix when its key is missing.
import { z } from 'zod';
import { STEP_ERROR_CODES } from '../protocol/errors.js';
import { durationKey } from './duration.js';
import { canonicalKind, KINDS, PLAYBOOK_ID } from './reference.js';

/** Keys of the language that this version cannot honour. To accept one and do nothing would be unsafe. */
export const RESERVED_KEYS = {
  runtime: ['lock', 'finally', 'finally_timeout'],
  step: [
    'for_each',
    'as',
    'concurrency',
    'max_failures',
    'retry',
    'until',
    'every',
    'fail_when',
    'assert',
    'finally',
    'destructive',
    'on_interrupt',
  ],
} as const;

const name = z.string().regex(/^[A-Za-z_][A-Za-z0-9_]{0,99}$/, {
  error:
    'must be a name that an expression can use.\nUse up to 100 letters, digits and `_`, with no digit first.',
});

const KIND_SPELLINGS = [...new Set(KINDS.flatMap((kind) => [kind, kind.replace('_', '-')]))].flatMap(
  (kind) => [kind, `${kind}s`],
);

export const valueSchemaKey = z
  .record(z.string(), z.unknown(), { error: 'must be a map.\nWrite it like `{ type: integer }`.' })
  .describe(
    'JSON Schema, `{ type: enum, values: […] }` or `{ type: host, group: … }`. The default is any string.',
  );

export const inputKeys = z.strictObject({
  name: name.describe('An input needs a `name`, by which expressions read it: `inputs.<name>`.'),
  schema: valueSchemaKey.optional(),
  description: z.string().optional().describe('Shown to whoever starts the run.'),
  default: z.unknown().optional().describe('Without one, the input is required.'),
  sensitive: z
    .boolean()
    .optional()
    .describe('Its value is a secret, read as `secrets.<name>`. It has no default.'),
});

export const outputKeys = z.strictObject({
  name: name.describe('An output needs a `name`.'),
  value: z
    .unknown()
    .nonoptional()
    .describe('An output needs a `value`, in which every string is a template.'),
  description: z.string().optional().describe('For whoever reads the playbook.'),
});

export const defaultToKeys = z.strictObject({
  default_to: z
    .unknown()
    .nonoptional()
    .describe('`default_to: VALUE` gives the result to use when the step fails.'),
  only: z
    .array(z.enum(STEP_ERROR_CODES))
    .min(1)
    .optional()
    .describe('The error codes to tolerate. The default is all.'),
});

export const TARGET_FORMS = {
  local: '`target: local`',
  host: '`target: host:<alias>`',
  container: '`target: container:<image>`',
} as const;

const ON_ERROR =
  'must be fail, continue or a default.\nWrite a default as `{ default_to: VALUE, only: [codes] }`.';

export const stepKeys = z.strictObject({
  id: z
    .string()
    .regex(/^[A-Za-z0-9_][A-Za-z0-9_-]{0,99}$/, {
      error:
        'must be up to 100 letters, digits, `-` and `_`.\nName it like `restart-web`: the id goes into paths and expressions.',
    })
    .describe('Every step needs an `id`, such as `id: restart-web`.'),
  type: z.string().describe('Every step needs a `type`, such as `type: shell`.'),
  target: z
    .string()
    .describe(
      `Every step says where it runs: add ${TARGET_FORMS.local}, ${TARGET_FORMS.host} or ${TARGET_FORMS.container}.`,
    ),
  when: z
    .union([z.string().min(1), z.boolean()], {
      error: 'must be a condition.\nPut the whole condition in quotes.',
    })
    .optional()
    .describe('A CEL condition. When it is false the step is skipped.'),
  with: z.record(z.string(), z.unknown()).optional().describe('Values that the step reads as `with.<name>`.'),
  save_as: name.optional().describe('A second name for the result under `outputs`.'),
  on_error: z
    .union([z.string().regex(/^(?:fail$|continue$|default_to:)/, { error: ON_ERROR }), defaultToKeys], {
      error: ON_ERROR,
    })
    .optional()
    .meta({ description: 'What a failure of this step does to the run.', examples: ['fail', 'continue'] }),
  output_mode: z
    .string()
    .regex(/^(?:full|summary|tail: ?[1-9]\d{0,4})$/, {
      error: 'must be full, summary or tail:N.\nN is a number of lines below 100,000, as in `tail:50`.',
    })
    .optional()
    .meta({ description: 'How much of the output to keep.', examples: ['full', 'summary', 'tail:50'] }),
  timeout: durationKey().optional().describe('How long the step may take.'),
  sensitive: z.boolean().optional().describe('The output is not streamed, and the result is a secret.'),
});

const variableName = z.string().regex(/^[A-Za-z_][A-Za-z0-9_]*$/, {
  error: 'cannot be that of an environment variable.\nUse letters, digits and `_`, with no digit first.',
});

export const runtimeKeys = z.strictObject({
  timeout: durationKey()
    .optional()
    .describe('How long the run may work, not counting waits. The default is 10m.'),
  env: z.record(variableName, z.string()).optional().describe('Environment variables for every shell step.'),
  inputs: z.array(inputKeys).optional().describe('What a run is started with.'),
  steps: z.array(z.unknown()).describe('List the steps under `steps:`. They run in order.'),
  script: z
    .string()
    .min(1)
    .optional()
    .describe('An experiment has this in place of `steps`: a file beside the playbook.'),
  files: z
    .array(z.string().min(1))
    .optional()
    .describe("The other files that an experiment's `script` needs."),
  outputs: z.array(outputKeys).optional().describe('What a finished run gives back.'),
  report: z.string().optional().describe('A Markdown template, rendered when the run ends.'),
});

export const permissionKeys = z.strictObject({
  run: z
    .array(z.string().min(1))
    .min(1)
    .optional()
    .describe('List the groups that may start, answer and cancel.'),
});

export const playbookKeys = z.looseObject({
  kind: z
    .string()
    .refine((text) => canonicalKind(text) !== undefined)
    .meta({ description: `A playbook has a \`kind\`: ${KINDS.join(', ')}.`, enum: KIND_SPELLINGS }),
  id: z
    .string()
    .regex(PLAYBOOK_ID, {
      error: 'must be up to 128 letters, digits, `-`, `_` and `.`.\nName it like `install-grafana`.',
    })
    .describe('A playbook has an `id`, such as `id: install-grafana`.'),
  title: z.string().min(1).optional().describe('Shown in lists. The default is the id.'),
  allow_local: z
    .boolean()
    .optional()
    .describe("Needed by a step that starts a process on the runtime's own host."),
  guide: z.string().optional().describe('Markdown shown beside the run.'),
  permissions: permissionKeys
    .optional()
    .meta({ description: 'Who may use the playbook. The default is any operator.', minProperties: 1 }),
  triggers: z
    .array(z.unknown())
    .max(0, {
      error: 'is not supported by this version.\nLeave it empty, and start runs by command or over HTTP.',
    })
    .optional(),
  runtime: runtimeKeys.optional().describe('Without it the playbook is a guide: listed, but not runnable.'),
});
