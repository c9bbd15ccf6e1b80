import type { Executor } from '../protocol/step-type.js';
import { shell } from './shell/shell.js';

export const ssh: Executor = {
  ...shell,
  type: 'ssh',
  description: 'Runs a bash script on a host of the inventory.',
  keys: shell.keys.omit({ network: true }),
  targets: ['host'],
};
