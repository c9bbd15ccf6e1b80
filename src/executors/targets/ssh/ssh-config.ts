import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { messageOf, StepError } from '../../../protocol/errors.js';
import type { Settings } from '../../../protocol/step-type.js';

export interface SshDestination {
  readonly address: string;
  readonly user: string | undefined;
  readonly port: number | undefined;
}

interface SshConfig {
  readonly address: string;
  readonly port: number;
  readonly user: string;
  readonly hostKeyAlias: string | undefined;
  readonly knownHosts: readonly string[];
  readonly identityFiles: readonly string[];
  readonly identitiesOnly: boolean;
  readonly agent: string | undefined;
  /** The nearest first. */
  readonly jumps: readonly SshDestination[];
  readonly proxyCommand: boolean;
  readonly revokedHostKeys: boolean;
}

/** Asks `ssh -G`, which connects to nothing, so that `Include`, `Match` and wildcards mean just what they do to ssh. */
export async function readSshConfig(destination: SshDestination, env: Settings['env']): Promise<SshConfig> {
  const account = userInfo();
  const home = env.HOME || account.homedir;
  const lines = await askSsh(
    destination,
    env,
    home === account.homedir ? undefined : join(home, '.ssh/config'),
  );
  const all = (key: string): string[] =>
    lines.filter((line) => line.startsWith(`${key} `)).map((line) => line.slice(key.length + 1));
  const one = (key: string): string | undefined => all(key).find((value) => value !== 'none');

  const [address = '', port = '', user = ''] = [one('hostname'), one('port'), one('user')];
  const tokens: Record<string, string> = {
    '%': '%',
    d: home,
    h: address,
    n: destination.address,
    p: port,
    r: user,
    u: account.username,
  };
  const expand = (path: string): string =>
    path
      .replace(`${account.homedir}/.ssh/`, (folder, at) => (at === 0 ? '~/.ssh/' : folder))
      .replace(
        /^~(?=\/)|%(.)|\$\{(\w+)\}|^\$(\w+)$/g,
        (whole, token?: string, braced?: string, bare?: string) =>
          whole === '~' ? home : token ? (tokens[token] ?? whole) : (env[braced ?? bare ?? ''] ?? ''),
      );
  const [agent = 'SSH_AUTH_SOCK'] = all('identityagent');
  return {
    address,
    port: Number(port),
    user,
    hostKeyAlias: one('hostkeyalias'),
    // ssh joins these with spaces, and a path may hold one.
    knownHosts: [one('userknownhostsfile'), one('globalknownhostsfile')].flatMap(
      (paths) => paths?.split(/ (?=[/~%])/).map(expand) ?? [],
    ),
    identityFiles: all('identityfile').map(expand),
    identitiesOnly: one('identitiesonly') === 'yes',
    agent: agent === 'none' ? undefined : agent === 'SSH_AUTH_SOCK' ? env.SSH_AUTH_SOCK : expand(agent),
    jumps: one('proxyjump')?.split(',').map(destinationOf) ?? [],
    proxyCommand: one('proxycommand') !== undefined,
    revokedHostKeys: one('revokedhostkeys') !== undefined,
  };
}

/** ssh takes the home folder from the account and ignores $HOME, so where they differ it is given the `file`. */
async function askSsh(
  { address, user, port }: SshDestination,
  env: Settings['env'],
  file: string | undefined,
): Promise<string[]> {
  const args = [
    '-G',
    ...(file === undefined ? [] : ['-F', existsSync(file) ? file : '/dev/null']),
    ...(user === undefined ? [] : ['-l', user]),
    ...(port === undefined ? [] : ['-p', String(port)]),
  ];
  try {
    const { PATH, HOME, SSH_AUTH_SOCK } = env;
    const options = { env: { PATH, HOME, SSH_AUTH_SOCK }, timeout: 30_000 };
    return (await promisify(execFile)('ssh', [...args, '--', address], options)).stdout.split('\n');
  } catch (cause) {
    const message =
      (cause as NodeJS.ErrnoException).code === 'ENOENT'
        ? '`ssh_config: true` needs the `ssh` command, which is not on PATH. Install OpenSSH, or give the settings in the inventory.'
        : `The ssh config for ${address} cannot be read. Correct it until \`ssh -G ${address}\` works. ${messageOf(cause).trim()}`;
    throw new StepError('connection', message, { cause });
  }
}

function destinationOf(hop: string): SshDestination {
  const [, user, address = hop, port] = /^(?:ssh:\/\/)?(?:(.+)@)?(\[.+\]|[^:]+)(?::(\d+))?$/.exec(hop) ?? [];
  return {
    address: address.replace(/^\[|\]$/g, ''),
    user,
    port: port === undefined ? undefined : Number(port),
  };
}
