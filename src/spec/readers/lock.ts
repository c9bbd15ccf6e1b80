import { StepError } from '../../protocol/errors.js';
import { LIMITS } from '../../protocol/limits.js';
import { asText } from '../expression/template.js';
import { lockKeys, runtimeKeys } from '../playbook-keys.js';
import type { Procedure } from '../playbook.js';
import { extend, refused } from '../visible-names.js';
import { readPieces, type Site } from './templates.js';

const TOO_EARLY = refused('the lock is taken before the first step.', 'Make its key from `inputs`.');
const SHOWN = refused(
  'a lock key cannot hold a secret, since other runs are shown it.',
  'Make it from `inputs`.',
);
const LENGTH = `from 1 to ${LIMITS.lockKeyLength} characters`;

export function readLock({ section: runtime, names }: Site): Procedure['lock'] {
  const long = runtime.node('lock')?.kind === 'map' ? runtime.section('lock') : undefined;
  long?.refuseOtherKeys(Object.keys(lockKeys.shape));
  const written = long ? long.read(lockKeys, 'key') : runtime.read(runtimeKeys, 'lock');
  const onBusy = long?.read(lockKeys, 'on_busy') ?? 'wait';
  if (typeof written !== 'string') return undefined;

  const node = long?.node('key') ?? runtime.node('lock');
  if (!written.includes('{{') && written.length > LIMITS.lockKeyLength)
    runtime.error(node?.at ?? 0, `a lock key has ${LENGTH}.`, 'Shorten it.');
  const visible = extend(names, { outputs: TOO_EARLY, steps: TOO_EARLY, secrets: SHOWN });
  const template = asText(readPieces(written, node, { section: runtime, names: visible }));
  const render: typeof template.render = (scope) => {
    const key = template.render(scope).replaceAll('\0', '\uFFFD');
    if (key.length > 0 && key.length <= LIMITS.lockKeyLength) return key;
    throw new StepError('expression', `A lock key has ${LENGTH}, and this one has ${key.length}.`);
  };
  return { key: { render }, onBusy };
}
