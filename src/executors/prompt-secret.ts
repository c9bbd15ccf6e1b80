import { z } from 'zod';
import { defineAsker } from '../protocol/define-step-type.js';
import type { JsonObject } from '../protocol/json.js';

export const promptSecret = defineAsker({
  type: 'prompt_secret',
  description: 'Asks a person for a secret, and waits. Later steps read it as `secrets.<name>`.',
  keys: z.object({
    question: z.string().min(1).describe('What to ask.'),
    schema: z
      .record(z.string(), z.unknown())
      .optional()
      .describe('What the answer must fit. The default is any string.'),
  }),
  modes: { question: 'text', schema: 'schema' },
  targets: ['local'],
  yieldsSecret: true,
  ask: ({ config }) => ({
    reason: 'secret',
    question: config.question,
    schema: (config.schema as JsonObject | undefined) ?? { type: 'string' },
  }),
  accept: ([reply]) => reply?.value ?? null,
});
