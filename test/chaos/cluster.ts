import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { ensurePrivatePostgres, stopPrivatePostgres } from '../../src/persistence/private-postgres/server.js';
import { startAnthropic } from '../support/anthropic.js';
import { VAULT_KEY } from '../support/core.js';
import { dataDirNamed } from '../support/database.js';
import { startPostgres } from '../support/postgres.js';
import { idleLaunchersOf, isAlive, waitUntilGone } from '../support/processes.js';
import { createProject } from '../support/project.js';
import { projectFiles } from '../support/runs.js';
import { startSshd } from '../support/sshd.js';
import { startReplica } from './replica.js';
import { playbooksFor, turnFor } from './workload.js';

export type Cluster = Awaited<ReturnType<typeof startCluster>>;

/** Three replicas, a Postgres with its standby, an OpenSSH server and a model's stand-in, all of this round's own. */
export async function startCluster(runtime: object) {
  const dataDir = dataDirNamed();
  const [databaseUrl, sshd, model, records] = await Promise.all([
    ensurePrivatePostgres(dataDir),
    startSshd(),
    startAnthropic(turnFor),
    createProject({}),
  ]);
  const standby = await startPostgres({ copyOf: databaseUrl, isStandby: true });
  const ledger = join(records, 'ledger');
  await writeFile(ledger, '');
  const dir = await createProject(projectFiles(playbooksFor(ledger), { runtime, hosts: { box: sshd.host } }));
  const env = { ...model.env, PLAYBOOK_VAULT_KEY: VAULT_KEY };
  const replicas = await Promise.all(
    [1, 2, 3].map((n) => startReplica(dir, env, databaseUrl, join(records, `replica-${n}.log`))),
  );
  return {
    databaseUrl,
    /** The folder of the ledger and the replicas' logs. */
    records,
    ledger,
    replicas,
    model,
    standbySocket: standby.socket,
    stopPostgres: () => stopPrivatePostgres(dataDir),
    async crashPostgres(signal: NodeJS.Signals) {
      const pid = Number.parseInt(readFileSync(join(dataDir, 'postgres/data/postmaster.pid'), 'utf8'));
      process.kill(pid, signal);
      await waitUntilGone(pid);
    },
    startPostgres: () => ensurePrivatePostgres(dataDir),
    /** Postgres's log entry for each deadlock. The transaction that loses one is repeated, so nothing else shows it. */
    deadlocks: () =>
      readFileSync(join(dataDir, 'postgres.log'), 'utf8').match(/deadlock detected[^]*?HINT:/g) ?? [],
    /** Steps and launchers are known by the folder that they work in. Idle launchers are left out. It takes Linux's /proc. */
    stepProcesses() {
      const servers = replicas.map((replica) => replica.current().pid);
      const pids = readdirSync('/proc').map(Number);
      const found = pids.filter(
        (pid) => [dir, sshd.home].includes(folderOf(pid)) && !servers.includes(pid) && isAlive(pid),
      );
      const idle = servers.flatMap(idleLaunchersOf).flat();
      return found.filter((pid) => !idle.includes(pid));
    },
    async stop() {
      await Promise.all(replicas.map((replica) => replica.end('SIGKILL').then(replica.proxy.stop)));
      await Promise.all([sshd.stop(), model.stop(), standby.stop(), stopPrivatePostgres(dataDir)]);
    },
  };
}

function folderOf(pid: number) {
  try {
    return readlinkSync(`/proc/${pid}/cwd`);
  } catch {
    return '';
  }
}
