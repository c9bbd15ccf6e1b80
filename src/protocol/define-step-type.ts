import type { z } from 'zod';
import type { Asker, Director, Executor, KeyModes } from './step-type.js';

/**
 * Declares a step type, inferring the type of `config` from `keys` and `modes`.
 *
 * @example
 * const shout = defineExecutor({
 *   type: 'shout',
 *   description: 'Prints its text in capitals.',
 *   keys: z.object({ text: z.string() }),
 *   modes: { text: 'text' },
 *   targets: ['local'],
 *   async execute({ config, write }) {
 *     await write('stdout', `${config.text.toUpperCase()}\n`);
 *     return { length: config.text.length };
 *   },
 * });
 */
export function defineExecutor<Keys extends z.ZodObject, const Modes extends KeyModes<Keys>>(
  executor: Executor<Keys, Modes>,
): Executor {
  return executor as unknown as Executor;
}

export function defineAsker<Keys extends z.ZodObject, const Modes extends KeyModes<Keys>>(
  asker: Asker<Keys, Modes>,
): Asker {
  return asker as unknown as Asker;
}

export function defineDirector<Keys extends z.ZodObject, const Modes extends KeyModes<Keys>>(
  director: Director<Keys, Modes>,
): Director {
  return director as unknown as Director;
}
