import { setMaxListeners } from 'node:events';
import { appendFileSync } from 'node:fs';
import { setTimeout as delay } from 'node:timers/promises';
import { spawnServer } from '../support/cli.js';
import { startDatabaseProxy } from '../support/database-proxy.js';

const TRIES = 60;

export type Replica = Awaited<ReturnType<typeof startReplica>>;

/** One `playbook serve` behind a database proxy of its own, started again as a service manager would. */
export async function startReplica(
  cwd: string,
  env: Record<string, string>,
  databaseUrl: string,
  logFile: string,
) {
  const proxy = await startDatabaseProxy(databaseUrl);
  const crashes: string[] = [];
  let server: Awaited<ReturnType<typeof spawnServer>>;
  let life = new AbortController();
  let lastSignal: NodeJS.Signals | undefined;

  async function start() {
    for (let tries = 1; ; tries++) {
      try {
        server = await spawnServer({ cwd, env, databaseUrl: proxy.url });
        break;
      } catch (error) {
        // A server refuses to start while Postgres is away.
        appendFileSync(logFile, `${error}\n`);
        if (tries === TRIES) throw error;
        await delay(500);
      }
    }
    const { child, stderr } = server;
    const own = (life = new AbortController());
    setMaxListeners(0, own.signal);
    lastSignal = undefined;
    child.once('exit', (code) => {
      own.abort();
      appendFileSync(logFile, stderr());
      if (lastSignal !== 'SIGKILL' && !(lastSignal === 'SIGTERM' && code === 0))
        crashes.push(`pid ${child.pid} exited with ${code}: ${stderr().slice(-1_000)}`);
    });
  }

  await start();
  return {
    proxy,
    /** Exits that nobody asked for, and stops that were not clean. */
    crashes,
    start,
    current: () => ({ api: server.api, gone: life.signal, pid: server.child.pid }),
    signal: (name: 'SIGSTOP' | 'SIGCONT') => void server.child.kill(name),
    async end(name: 'SIGKILL' | 'SIGTERM') {
      lastSignal = name;
      await server.kill(name);
    },
  };
}
