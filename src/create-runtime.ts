import type { Middleware } from 'koa';
import { destination, pino, type Logger } from 'pino';
import { toObserver, type InspectionEvent, type Observer } from 'xstate';
import { createStepTypes, withProjectTypes } from './executors/registry.js';
import { apiMiddleware } from './http/api-middleware.js';
import type { Authenticate } from './http/authenticate.js';
import type { Actor } from './protocol/actor.js';
import type { PlaybookApi } from './protocol/api.js';
import { ApiError } from './protocol/errors.js';
import type { Executor } from './protocol/step-type.js';
import { openCore, type Core } from './services/core.js';
import { loadProject } from './spec/project.js';

const LIBRARY: Actor = { name: 'library', role: 'admin' };

/** What `createRuntime` takes. Every option has a default. */
export interface RuntimeOptions {
  /** The project folder. The current folder by default. */
  readonly dir?: string;
  /** A config file other than the folder's `playbook.config.yaml`. */
  readonly config?: string;
  /** Overrides `DATABASE_URL`. With neither, the private database is used. */
  readonly databaseUrl?: string;
  /** Where settings such as `DATABASE_URL` are read from. `process.env` by default. */
  readonly env?: NodeJS.ProcessEnv;
  /** Step types of your own, from `defineExecutor`, besides those that the config file lists. */
  readonly executors?: readonly Executor[];
  /** By default, warnings and errors go to stderr as JSON. */
  readonly logger?: Logger;
  /** Observes this process's worker and the actors of each run that it drives, such as `createInspector(adapter).inspect`. */
  readonly inspect?: Observer<InspectionEvent> | ((event: InspectionEvent) => void);
}

/**
 * The methods of `PlaybookApi` act as the administrator `library`. Use `as` to act for someone.
 *
 * @example
 * const { runs } = await runtime.as({ name: user.login, role: 'viewer' }).listRuns();
 */
export interface Runtime extends PlaybookApi {
  /** Connects, migrates, and begins to take runs. */
  start(): Promise<void>;
  /** Lets executing steps end within `runtime.shutdown_grace`, leaves their runs for the next worker, disconnects. */
  stop(): Promise<void>;
  as(actor: Actor): PlaybookApi;
  /** In Prometheus's text format, for a route of your own. */
  metrics(): Promise<string>;
  /** The routes under `/api/v1`. Other requests pass through. `authenticate` says who is asking, or nothing for 401. */
  middleware(options: { readonly authenticate: Authenticate }): Middleware;
}

/**
 * A runtime inside your own program.
 *
 * @example
 * const runtime = createRuntime({ dir: 'ops' });
 * await runtime.start();
 * app.use(runtime.middleware({ authenticate: (ctx) => ctx.state.user && { name: ctx.state.user.login, role: 'operator' } }));
 */
export function createRuntime(options: RuntimeOptions = {}): Runtime {
  const { dir = process.cwd(), config, databaseUrl, env = process.env } = options;
  const logger = options.logger ?? pino({ level: 'warn' }, destination(2));
  const hostTypes = createStepTypes(options.executors);
  const inspect = options.inspect && toObserver(options.inspect).next;
  let starting: Promise<Core> | undefined;

  async function open(): Promise<Core> {
    const project = await loadProject({ cwd: dir, configFile: config });
    const stepTypes = await withProjectTypes(hostTypes, project);
    const settings = { ...env, DATABASE_URL: databaseUrl ?? env.DATABASE_URL };
    const core = await openCore({ project, env: settings, stepTypes, logger, inspect });
    await core.serve().catch(async (error: unknown) => {
      await core.stop();
      throw error;
    });
    return core;
  }

  const started = async (): Promise<Core> => {
    if (!starting) throw new ApiError('unavailable', 'The runtime is not started. Call start() first.');
    return starting;
  };

  function as(actor: Actor): PlaybookApi {
    const api = async (): Promise<PlaybookApi> => (await started()).as(actor);
    return {
      startRun: async (request) => (await api()).startRun(request),
      getRun: async (runId, page) => (await api()).getRun(runId, page),
      exportRun: async (runId) => (await api()).exportRun(runId),
      exportLog: async (runId) => (await api()).exportLog(runId),
      getSource: async (runId) => (await api()).getSource(runId),
      uploadArtifact: async (upload) => (await api()).uploadArtifact(upload),
      listArtifacts: async (runId, page) => (await api()).listArtifacts(runId, page),
      readArtifact: async (runId, name) => (await api()).readArtifact(runId, name),
      listRuns: async (query) => (await api()).listRuns(query),
      getPlaybookStats: async (ref, query) => (await api()).getPlaybookStats(ref, query),
      listRefusals: async (query) => (await api()).listRefusals(query),
      listTriggers: async (query) => (await api()).listTriggers(query),
      pauseTrigger: async (ref, id, request) => (await api()).pauseTrigger(ref, id, request),
      resumeTrigger: async (ref, id) => (await api()).resumeTrigger(ref, id),
      getConsequences: async (runId, query) => (await api()).getConsequences(runId, query),
      answer: async (runId, request) => (await api()).answer(runId, request),
      cancel: async (runId) => (await api()).cancel(runId),
      abandon: async (runId) => (await api()).abandon(runId),
      pause: async (runId) => (await api()).pause(runId),
      rerun: async (runId, request) => (await api()).rerun(runId, request),
      planRerun: async (runId, request) => (await api()).planRerun(runId, request),
      async *watch(runId, watch) {
        yield* (await api()).watch(runId, watch);
      },
      listPlaybooks: async () => (await api()).listPlaybooks(),
      getPlaybook: async (ref) => (await api()).getPlaybook(ref),
    };
  }

  return {
    ...as(LIBRARY),
    as,
    metrics: async () => (await started()).metrics(LIBRARY),
    async start() {
      starting ??= open().catch((error: unknown) => {
        starting = undefined;
        throw error;
      });
      await starting;
    },
    async stop() {
      const core = await starting?.catch(() => undefined);
      await core?.stop();
      starting = undefined;
    },
    middleware: ({ authenticate }) => apiMiddleware({ core: started, authenticate, logger }),
  };
}
