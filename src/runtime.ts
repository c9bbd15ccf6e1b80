import { randomUUID } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import type { Logger } from 'pino';
import { Crew, type Attachment } from './actors/crew.js';
import { endsWithin } from './actors/ends-within.js';
import { EventStreams } from './actors/event-streams.js';
import { findWorker, type Placement } from './actors/find-worker.js';
import { PinnedPlaybooks } from './actors/pinned-playbooks.js';
import { homeOf } from './actors/project-home.js';
import { apiFor } from './actors/requests/api-for.js';
import { orderRerun } from './actors/requests/rerun.js';
import { startRun, type StartOrder } from './actors/requests/start-run.js';
import { startRetention } from './actors/retention.js';
import { requireRunId } from './actors/run-id.js';
import { Metrics } from './actors/telemetry/metrics.js';
import { openSpanSink } from './actors/telemetry/spans.js';
import { startTicker, type Ticker } from './actors/ticker.js';
import type { Inspect } from './machines/actor-tree.js';
import { ping } from './persistence/database.js';
import { Hints } from './persistence/hints.js';
import { openDatabase } from './persistence/open-database.js';
import { dataDirOf } from './persistence/private-postgres/data-dir.js';
import { revivePrivatePostgres } from './persistence/private-postgres/server.js';
import { Vault } from './persistence/vault/vault.js';
import type { Actor } from './protocol/actor.js';
import type { PlaybookApi, RerunRequest, StartedRun, StartRunRequest, WatchOptions } from './protocol/api.js';
import type { RunEvent } from './protocol/events.js';
import type { StepTypes } from './protocol/step-type.js';
import { Catalogue } from './spec/catalogue.js';
import { findAgain } from './spec/find-again.js';
import type { Playbook } from './spec/playbook.js';
import type { Project } from './spec/project.js';

/** Bounds on how long a statement may go unanswered. Between them it is the lease, which outlasts any wait for a lock. */
const SILENCE_MS = { least: 5_000, most: 60_000 };
const PING_MS = 2_000;
const REVIVE_EVERY_MS = 1_000;
/** What `stop` allows for everything that follows the end of the steps. */
const DISCONNECT_MS = 5_000;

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
  /** Becomes a worker that takes this project's runs, and those that have no home. */
  serve(): Promise<void>;
  /**
   * Starts a run that belongs to this project on this host, and attaches to it. Naming the playbook puts it on
   * the allow-list, unless the config turns local execution off.
   */
  startHere(
    actor: Actor,
    playbook: Playbook,
    request: Omit<StartRunRequest, 'playbook'>,
  ): Promise<StartedRun>;
  /** The same for a rerun. */
  rerunHere(actor: Actor, runId: string, request: RerunRequest): Promise<StartedRun>;
  /** Where a run belongs, and whether it has a worker. It executes nothing. */
  locate(runId: string): Promise<Placement>;
  /**
   * Becomes a worker for this run alone, under the run's own project, if its home is on this host and no other worker
   * is there. A run whose home is out of reach is taken only to end its cancel.
   */
  attach(runId: string): Promise<Attachment>;
  /** In Prometheus's text format. */
  metrics(): Promise<string>;
  /** Whether the database answers and the worker, with a fresh heartbeat, is taking runs. */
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
  const { leaseMs } = project.runtime;
  const telemetry = { metrics: new Metrics(), spans: await openSpanSink(log) };
  const cutOff = new AbortController();
  setMaxListeners(Infinity, cutOff.signal);
  const { db, connection, close } = await openDatabase(env, {
    idleInTransactionMs: leaseMs * 0.8,
    silenceMs: Math.min(Math.max(leaseMs, SILENCE_MS.least), SILENCE_MS.most),
    cutOff: cutOff.signal,
    onError: (err) => log.warn({ reason: err.message }, 'A database connection dropped.'),
  });
  const isPrivate = !env.DATABASE_URL;
  const home = homeOf(project);
  const vault = new Vault(env);
  const hints = new Hints(connection);
  const streams = new EventStreams(db, hints, log);
  const catalogue = new Catalogue(project, stepTypes);
  const playbooks = new PinnedPlaybooks(db, stepTypes);
  const crew = new Crew({
    db,
    vault,
    env,
    connection,
    hints,
    log,
    telemetry,
    project,
    home,
    playbooks,
    stepTypes,
    inspect,
  });
  const keeper = isPrivate
    ? startTicker(REVIVE_EVERY_MS, revive, (err) =>
        log.warn({ err }, 'Could not start the private Postgres again.'),
      )
    : undefined;
  let retention: Ticker | undefined;
  let stopped: Promise<void> | undefined;

  async function revive(): Promise<void> {
    if (await revivePrivatePostgres(dataDirOf(env)))
      log.warn('The private Postgres died, and has been started again.');
  }

  async function startHere(order: StartOrder): Promise<StartedRun> {
    const named = { runId: randomUUID() };
    playbooks.keep(order.playbook);
    // Attached first, so that a server of this project never sees the run unclaimed.
    await crew.start(named.runId);
    const run = await startRun({ db, vault }, project, { ...order, home, named });
    if (!run.created) await crew.attach(run.run_id);
    return run;
  }

  async function disconnect(): Promise<void> {
    await Promise.all([crew.retire(), keeper?.stop(), retention?.stop()]);
    await Promise.all([streams.close(), hints.close(), telemetry.spans?.close()]);
    await close();
  }

  async function stop(graceMs: number | undefined): Promise<void> {
    await crew.drain(graceMs);
    if (await endsWithin(DISCONNECT_MS, disconnect())) return;
    log.warn('Stopping took too long, so the connections to the database were cut.');
    crew.giveUp();
    void Promise.allSettled([streams.close(), hints.close()]);
    cutOff.abort();
  }

  return {
    // All of a user's projects share the private database, so there every run needs a home.
    as: (actor) =>
      apiFor(actor, {
        db,
        vault,
        project,
        catalogue,
        playbooks,
        streams,
        at: home,
        home: isPrivate ? home : undefined,
      }),
    openStream: (runId, options) => streams.open(runId, options),
    async serve() {
      await crew.start(null);
      if (!stopped) retention ??= startRetention({ db, home, log }, project.runtime.eventRetentionMs);
    },
    metrics: () => telemetry.metrics.scrape(db, streams.viewers),
    startHere: (actor, playbook, request) => startHere({ ...request, actor, playbook }),
    async rerunHere(actor, runId, request) {
      const find = (pinned: Playbook, { isNamed }: { isNamed: boolean }): Promise<Playbook> =>
        isNamed ? findAgain(pinned, { project, stepTypes, catalogue }) : catalogue.find(pinned.ref);
      return startHere(
        await orderRerun({ db, vault, playbooks }, { ...request, actor, runId, at: home, find }),
      );
    },
    locate: async (runId) => findWorker(db, log, requireRunId(runId)),
    attach: async (runId) => crew.attach(requireRunId(runId)),
    isReady: async () => crew.isReady && endsWithin(PING_MS, ping(db)).catch(() => false),
    stop: ({ graceMs } = {}) => (stopped ??= stop(graceMs)),
  };
}
