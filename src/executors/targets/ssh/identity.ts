import { readFile } from 'node:fs/promises';
import ssh2, { type AnyAuthMethod, type ParsedKey } from 'ssh2';
import { messageOf, StepError } from '../../../protocol/errors.js';
import type { StepContext } from '../../../protocol/step-type.js';
import type { Route } from './route.js';

/** What to log in with. */
export interface Identity {
  readonly methods: readonly AnyAuthMethod[];
  /** Names the keys, for messages. */
  readonly source: string;
}

export const AGENT_ADVICE =
  'Give it `identity_file` or `identity_secret`, or start an agent, `ssh-add` the key and set SSH_AUTH_SOCK.';

/** The key that the inventory names, and no other. Otherwise those of the ssh config, and then the agent's. */
export async function identityFor(route: Route, secret: StepContext['secret']): Promise<Identity> {
  const { name, user: username, identityFile, identitySecret } = route;
  const only = (text: string, source: string): Identity => {
    const key = privateKeyIn(text);
    if (typeof key !== 'string') return { methods: [{ type: 'publickey', username, key }], source };
    throw new StepError('connection', `Host \`${name}\` cannot use ${source}: ${key}`);
  };
  if (identitySecret !== undefined)
    return only(await secret(identitySecret), `the key in the secret \`${identitySecret}\``);
  if (identityFile !== undefined)
    return only(await readKeyFile(name, identityFile), `the key file ${identityFile}`);

  const methods: AnyAuthMethod[] = [];
  const sources: string[] = [];
  for (const path of route.otherIdentityFiles) {
    const key = privateKeyIn(await readFile(path, 'utf8').catch(() => ''));
    if (typeof key === 'string') continue;
    methods.push({ type: 'publickey', username, key });
    sources.push(`the key file ${path}`);
  }
  // Under `IdentitiesOnly` the agent is still where an encrypted key is to be found.
  if (route.agent && !(route.identitiesOnly && methods.length > 0)) {
    methods.push({ type: 'agent', username, agent: route.agent });
    sources.push('the keys of the ssh agent');
  }
  if (methods.length > 0) return { methods, source: sources.join(' or ') };
  throw new StepError(
    'connection',
    `Host \`${name}\` has no key to log in with, and there is no ssh agent. ${AGENT_ADVICE}`,
  );
}

async function readKeyFile(name: string, path: string): Promise<string> {
  try {
    return await readFile(path, 'utf8');
  } catch (cause) {
    const fix = 'Check `identity_file`, which is relative to the config file.';
    throw new StepError(
      'connection',
      `The key file of host \`${name}\` cannot be read: ${messageOf(cause)}. ${fix}`,
      { cause },
    );
  }
}

/** The key, or why there is none. The parser's own message is not passed on, as it may quote from the key. */
function privateKeyIn(text: string): ParsedKey | string {
  const key = ssh2.utils.parseKey(text.trim().replaceAll('\r\n', '\n'));
  if (!(key instanceof Error) && key?.isPrivateKey()) return key;
  if (!(key instanceof Error))
    return 'it is a public key. Name the private one, which has no `.pub` in its name.';
  if (/encrypted|passphrase/i.test(key.message) || text.includes('BEGIN ENCRYPTED')) {
    return 'it is encrypted with a passphrase. `ssh-add` it to an agent and leave the key out of the inventory, or use a key that has none.';
  }
  return "it is not a private key in OpenSSH's format. Check that it is whole, or convert it with `ssh-keygen -p -f FILE`.";
}
