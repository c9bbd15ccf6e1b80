import { setTimeout as delay } from 'node:timers/promises';
import { createPool, queryWith, type ConnectionOptions, type Pool } from '../persistence/database.js';
import type { Hints } from '../persistence/hints.js';
import { QUEUE_CONCURRENCY, startQueue, type Queue } from '../persistence/queue.js';
import { retireWorker } from '../persistence/workers.js';
import type { StepTypes } from '../protocol/step-type.js';
import { Heartbeat } from './heartbeat.js';
import { reapDeadWorkers } from './reaper.js';
import type { DriverServices } from './run-driver.js';
import { Supervisor } from './supervisor.js';
import { thisProcess } from './this-process.js';
import { startTicker, type Ticker } from './ticker.js';

const SWEEP_MS = 1_000;

/** A step that ignores TERM is killed after 10 s. The rest is for committing that it was interrupted. */
const INTERRUPT_MS = 15_000;

export interface WorkerOptions extends Omit<DriverServices, 'heartbeat' | 'draining'> {
  readonly connection: ConnectionOptions;
  readonly hints: Hints;
  readonly stepTypes: StepTypes;
}

/** This process as an executor of runs: of any run, or only of the one that it is attached to. */
export class Worker {
  readonly #options: WorkerOptions;
  readonly #attachedRunId: string | null;
  readonly #process = thisProcess();
  readonly #draining = new AbortController();
  readonly #pools: Pool[] = [];
  readonly #heartbeat: Heartbeat;
  readonly #supervisor: Supervisor;
  #queue: Queue | undefined;
  #sweeper: Ticker | undefined;

  constructor(options: WorkerOptions, attachedRunId: string | null) {
    const { log, project, stepTypes } = options;
    this.#options = options;
    this.#attachedRunId = attachedRunId;
    const db = queryWith(this.#openPool(1));
    const { leaseMs } = project.runtime;
    this.#heartbeat = new Heartbeat({ db, log, process: this.#process, leaseMs, attachedRunId });
    this.#supervisor = new Supervisor(
      { ...options, heartbeat: this.#heartbeat, draining: this.#draining.signal },
      { host: this.#process.host, stepTypes: [...stepTypes.keys()], serves: attachedRunId === null },
    );
    this.#heartbeat.on('lapsed', () =>
      this.#supervisor.interruptAll('The worker lost touch with the database.'),
    );
    this.#heartbeat.on('reaped', () => this.#supervisor.abandonAll());
  }

  async start(): Promise<void> {
    const { hints, log } = this.#options;
    hints.on('mail', (runId) => this.#supervisor.checkMail(runId));
    hints.on('due', (runId) => void this.wake(runId));
    await Promise.all([this.#heartbeat.start(), hints.listen()]);
    await this.#sweep();
    this.#sweeper = startTicker(
      SWEEP_MS,
      () => this.#sweep(),
      (err) => log.warn({ err }, 'A sweep failed.'),
    );
    if (this.#attachedRunId !== null) return;
    // The queue keeps one connection to listen on.
    this.#queue = await startQueue(this.#openPool(QUEUE_CONCURRENCY + 1), log, (runId) => this.wake(runId));
  }

  /** Never rejects: the run stays due, and a sweep will find it. */
  async wake(runId: string): Promise<void> {
    await this.#supervisor.wake(runId).catch((err: unknown) => {
      this.#options.log.warn({ err, run_id: runId }, 'Could not claim a run.');
    });
  }

  async stop(graceMs: number): Promise<void> {
    const { db, log } = this.#options;
    const warn = (err: unknown): void => log.warn({ err }, 'Part of the shutdown failed.');
    this.#draining.abort();
    const queueStopped = this.#queue?.stop().catch(warn);
    if (!(await this.#isIdleWithin(graceMs))) {
      this.#supervisor.interruptAll('The worker was shut down before the step ended.');
      if (!(await this.#isIdleWithin(INTERRUPT_MS))) this.#supervisor.abandonAll();
    }
    await Promise.all([queueStopped, this.#sweeper?.stop()]);
    await this.#supervisor.whenIdle();
    await this.#heartbeat.stop();
    await retireWorker(db, this.#heartbeat.workerId).catch(warn);
    await Promise.all(this.#pools.map((pool) => pool.end()));
  }

  async #sweep(): Promise<void> {
    const { db, log } = this.#options;
    await reapDeadWorkers(db, log, { ...this.#process, mayJudgeSilence: this.#heartbeat.mayJudgeSilence });
    await this.#supervisor.sweep();
  }

  async #isIdleWithin(ms: number): Promise<boolean> {
    const timer = new AbortController();
    const late = delay(ms, false, { signal: timer.signal }).catch(() => false);
    return Promise.race([this.#supervisor.whenIdle().then(() => true), late]).finally(() => timer.abort());
  }

  #openPool(size: number): Pool {
    const pool = createPool(this.#options.connection, size);
    this.#pools.push(pool);
    return pool;
  }
}
