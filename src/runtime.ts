import type { Logger } from 'pino';
import type { Actor } from './protocol/actor.js';
import type { PlaybookApi, StartedRun, StartRunRequest, WatchOptions } from './protocol/api.js';
import type { RunEvent } from './protocol/events.js';
import type { StepTypes } from './protocol/step-type.js';
import type { Playbook } from './spec/playbook.js';
import type { Project } from './spec/project.js';

export interface CoreOptions {
  readonly project: Project;
  /** Where `DATABASE_URL` and `PLAYBOOK_DATA_DIR` are read from. */
  readonly env: NodeJS.ProcessEnv;
  readonly stepTypes: StepTypes;
  readonly logger: Logger;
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
export declare function openCore(options: CoreOptions): Promise<Core>;
