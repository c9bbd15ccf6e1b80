import { z } from 'zod';
import { defineDirector } from '../protocol/define-step-type.js';

export const group = defineDirector({
  type: 'group',
  description: 'Runs the steps in it, in turn or all at once. The result is their results by name.',
  keys: z.object({}),
  holdsSteps: true,
  targets: ['local'],
  targetOptional: true,
  direct: () => ({ block: true }),
});
