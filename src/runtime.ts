import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import type { Logger } from 'pino';
import { EventStreams } from './actors/event-streams.js';
import { findWorker } from './actors/find-worker.js';
import { PinnedPlaybooks } from './actors/pinned-playbooks.js';
import { apiFor } from './actors/requests/api-for.js';
import { startRun } from './actors/requests/start-run.js';
import { requireRunId } from './actors/run-id.js';
import { Worker } from './actors/worker.js';
import type { Inspect } from './machines/actor-tree.js';
import { ping } from './persistence/database.js';
import { Hints } from './persistence/hints.js';
import { openDatabase } from './persistence/open-database.js';
import { Vault } from './persistence/vault/vault.js';
import type { Actor } from './protocol/actor.js';
import type { PlaybookApi, StartedRun, StartRunRequest, WatchOptions } from './protocol/api.js';
import type { RunEvent } from './protocol/events.js';
import type { StepTypes } from './protocol/step-type.js';
import { Catalogue } from './spec/catalogue.js';
import type { Playbook } from './spec/playbook.js';
import type { Project } from './spec/project.js';

export interface CoreOptions {
  readonly project: Project;
  /** Where `DATABASE_URL` and `PLAYBOOK_DATA_DIR` are read from. */
  readonly env: NodeJS.ProcessEnv;
  readonly stepTypes: StepTypes;
  readonly logger: Logger;
  /** Observes the actors of every run that this process drives. */
  readonly inspect?: Inspect;
}

/** The runtime without its front doors. It executes nothing until `serve`, `startHere` or `attach` is called. */
export interface Core {
  /** The API as one actor sees it. It checks permissions, references, run ids, cursors, inputs and answers. */
  as(actor: Actor): PlaybookApi;
  /**
   * A run's events in batches, ending after `run_completed` or on abort. Null when the run has ended and nothing
   * is left. The next batch is read only when it is asked for, so a slow reader holds one batch and no connection.
   */
  openStream(runId: string, options: WatchOptions): Promise<AsyncIterable<readonly RunEvent[]> | null>;
  /** Becomes a worker that takes any run from the queue. */
  serve(): Promise<void>;
  /**
   * Starts a run that belongs to this host and this folder, and attaches to it. Naming the playbook puts it on
   * the allow-list, unless the config turns local execution off.
   */
  startHere(
    actor: Actor,
    playbook: Playbook,
    request: Omit<StartRunRequest, 'playbook'>,
  ): Promise<StartedRun>;
  /**
   * Becomes a worker for this run alone, if `startHere` began it on this host. Resolves to who moves the run on:
   * this process, a live server, or nobody until a server starts.
   */
  attach(runId: string): Promise<'here' | 'server' | 'nobody'>;
  /** Whether the database answers and the worker is taking runs. */
  isReady(): Promise<boolean>;
  /** Stops claiming, lets executing steps end within the grace, parks their runs, ends streams, disconnects. */
  stop(options?: { readonly graceMs?: number }): Promise<void>;
}

/** Connects to the database, starting the private one if need be, and applies migrations. */
export async function openCore({
  project,
  env,
  stepTypes,
  logger: log,
  inspect,
}: CoreOptions): Promise<Core> {
  const { db, connection, close } = await openDatabase(env, {
    idleInTransactionMs: project.runtime.leaseMs * 0.8,
    onError: (err) => log.warn({ reason: err.message }, 'A database connection dropped.'),
  });
  const vault = new Vault(env);
  const hints = new Hints(connection);
  const streams = new EventStreams(db, hints, log);
  const catalogue = new Catalogue(project, stepTypes);
  const playbooks = new PinnedPlaybooks(db, stepTypes);
  const workers = new Map<string | null, Worker>();
  let stopped: Promise<void> | undefined;

  async function startWorker(attachedRunId: string | null): Promise<void> {
    if (workers.has(attachedRunId) || stopped) return;
    const worker = new Worker(
      { db, vault, env, connection, hints, log, project, playbooks, stepTypes, inspect },
      attachedRunId,
    );
    workers.set(attachedRunId, worker);
    await worker.start();
  }

  async function attach(text: string): Promise<'here' | 'server' | 'nobody'> {
    const runId = requireRunId(text);
    if (workers.has(runId)) return 'here';
    const { who, rootRunId } = await findWorker(db, log, runId);
    if (who === 'here') await startWorker(rootRunId);
    return workers.has(rootRunId) ? 'here' : who;
  }

  async function stop(graceMs: number): Promise<void> {
    await Promise.all([...workers.values()].map((worker) => worker.stop(graceMs)));
    await streams.close();
    await hints.close();
    await close();
  }

  return {
    as: (actor) => apiFor(actor, { db, vault, project, catalogue, streams }),
    openStream: (runId, options) => streams.open(runId, options),
    serve: () => startWorker(null),
    async startHere(actor, playbook, request) {
      const here = { runId: randomUUID(), home: { host: hostname(), dir: project.dir } };
      playbooks.keep(playbook);
      // Attached first, so that a server on this host never sees the run unclaimed.
      await startWorker(here.runId);
      const run = await startRun({ db, vault }, project, { ...request, actor, playbook, here });
      if (!run.created) await attach(run.run_id);
      return run;
    },
    attach,
    isReady: async () =>
      !stopped &&
      workers.size > 0 &&
      ping(db).then(
        () => true,
        () => false,
      ),
    stop: ({ graceMs = project.runtime.shutdownGraceMs } = {}) => (stopped ??= stop(graceMs)),
  };
}
