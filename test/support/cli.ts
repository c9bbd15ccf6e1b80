import { spawn } from 'node:child_process';
import { createHash, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { createClient } from '../../src/client/index.js';
import { dataDirNamed } from './database.js';

export const CLI = fileURLToPath(new URL('../../dist/bin/main.js', import.meta.url));
/** The command before it is bundled, in which each module can be seen to load. */
export const UNBUNDLED_CLI = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));

/**
 * The tests start Node very often, and a tenth of each short life goes on optimizing code that is about to
 * end. This has Node 20 wait longer before it does. Later versions do not have the flag.
 */
export const NODE_FLAGS = process.versions.node.startsWith('20.') ? ['--interrupt-budget=2000000'] : [];

type Env = Record<string, string | undefined>;

/** Nothing of the developer's own settings. Commands in the same folder share a data folder, and no others do. */
export function cleanEnv(cwd: string, env: Env = {}): Env {
  const dataDir = dataDirNamed(createHash('sha256').update(cwd).digest('hex').slice(0, 8));
  return { PATH: process.env.PATH, HOME: cwd, LANG: 'C.UTF-8', PLAYBOOK_DATA_DIR: dataDir, ...env };
}

interface RunOptions {
  cwd: string;
  env?: Env;
  stdin?: string;
}

/** Runs any program to its end, in a clean environment. */
export async function runProgram(program: string, args: readonly string[], { cwd, env, stdin }: RunOptions) {
  const child = spawn(program, args, { cwd, env: cleanEnv(cwd, env) });
  // The program may end without reading.
  child.stdin.on('error', () => {}).end(stdin);
  const [stdout, stderr] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'close')]);
  return { code: child.exitCode, stdout, stderr };
}

/** Runs the built `playbook` command to its end. */
export function runCli(args: readonly string[], options: RunOptions) {
  return runProgram(process.execPath, [...NODE_FLAGS, CLI, ...args], options);
}

/** Starts `playbook serve` and waits until it is ready. The caller ends it with `kill`. */
export async function spawnServer(options: {
  cwd: string;
  databaseUrl?: string;
  env?: Env;
  port?: number;
  cli?: string;
}) {
  const token = options.env?.PLAYBOOK_ADMIN_TOKEN ?? randomUUID();
  const args = [...NODE_FLAGS, options.cli ?? CLI, 'serve', '--port', String(options.port ?? 0)];
  const child = spawn(process.execPath, args, {
    cwd: options.cwd,
    env: cleanEnv(options.cwd, {
      DATABASE_URL: options.databaseUrl,
      PLAYBOOK_ADMIN_TOKEN: token,
      ...options.env,
    }),
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  const exited = once(child, 'exit');
  let [stdout, stderr] = ['', ''];
  child.stderr.setEncoding('utf8').on('data', (chunk) => (stderr += chunk));

  const url = await new Promise<string>((resolve, reject) => {
    createInterface(child.stdout).on('line', (line) => {
      stdout += `${line}\n`;
      const found = /http:\/\/\S+:\d+/.exec(line);
      if (found) resolve(found[0]);
    });
    child.once('close', () => reject(new Error(`playbook serve ended before it was ready:\n${stderr}`)));
  });
  return {
    url,
    token,
    api: createClient({ url, token }),
    child,
    stdout: () => stdout,
    stderr: () => stderr,
    async kill(signal: NodeJS.Signals = 'SIGTERM') {
      child.kill(signal);
      await exited;
    },
  };
}
