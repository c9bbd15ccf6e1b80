import type * as GraphileWorker from 'graphile-worker';
import { sql, type RawBuilder } from 'kysely';
import type { Logger } from 'pino';
import { messageOf } from '../../protocol/errors.js';
import { parseJson, stringifyJson, type JsonObject } from '../../protocol/json.js';
import { startTicker, type Ticker } from '../../util/timers.js';
import { queryWith, type Pool } from '../connection/pool.js';
import type { Db } from '../database.js';
import { sendHint } from './hints.js';

// A schema of our own, so that a host application's graphile-worker can be of any version.
const SCHEMA = 'playbook_queue';
const WAKE_TASK = 'wake_run';

export const QUEUE_CONCURRENCY = 4;

/** The number of graphile-worker's last migration. A test holds it to the installed version. */
export const QUEUE_REVISION = 19;

/** It is slow to load, and a command that only reads runs or adds a job has no need of it. */
const loadGraphileWorker = (): Promise<typeof GraphileWorker> => import('graphile-worker');

export async function migrateQueue(pgPool: Pool): Promise<void> {
  if ((await queueRevision(queryWith(pgPool))) === QUEUE_REVISION) return;
  const { Logger: QueueLogger, runMigrations } = await loadGraphileWorker();
  await runMigrations({ pgPool, schema: SCHEMA, logger: new QueueLogger(() => () => undefined) });
}

/** Undefined if the queue has not been installed. */
export async function queueRevision(db: Db): Promise<number | undefined> {
  const table = `${SCHEMA}.migrations`;
  const { rows: tables } = await sql`select where to_regclass(${table}) is not null`.execute(db);
  if (tables.length === 0) return undefined;
  const { rows } = await sql<{
    id: number;
  }>`select id from ${sql.table(table)} order by id desc limit 1`.execute(db);
  return rows[0]?.id;
}

/**
 * Asks a worker to claim unowned runs, now or at `at`. If this is lost, the sweep still finds them by `wake_at`. A job
 * may reach another project's server, so a run with a home also gets a hint, which all workers receive. A run started
 * by `playbook run` gets only the hint, since there may be no server to take a job.
 */
export async function callForWorker(
  db: Db,
  runs: readonly { readonly id: string; readonly home_host: string | null; readonly is_named: boolean }[],
  at: Date | null = null,
): Promise<void> {
  const queued = runs.flatMap(({ id, is_named }) => (is_named ? [] : id));
  if (queued.length > 0) {
    const key = queued.length === 1 ? keyUnlessLocked(queued[0] as string) : null;
    await sql`
      select from ${sql.id(SCHEMA)}.add_job(
        ${WAKE_TASK}, ${JSON.stringify({ runIds: queued })}, run_at => ${at}, job_key => ${key}
      )`.execute(db);
  }
  for (const { id, home_host } of runs) if (home_host !== null && at === null) await sendHint(db, 'due', id);
}

/**
 * The key makes a run's job replace its earlier one. But the queue deletes finished jobs in batches, in an order of its
 * own, so to wait for that job's row could deadlock. If the row is locked the new job gets no key: a duplicate is harmless.
 */
function keyUnlessLocked(runId: string): RawBuilder<string | null> {
  const earlier = sql`select from ${sql.id(SCHEMA)}._private_jobs where key = ${runId}`;
  return sql`(select ${runId}::text where not exists (${earlier}) or exists (${earlier} for update skip locked))`;
}

/** A notification for a hook. It is stored in the queue until it is sent, so its shape must stay compatible. */
export interface Notice {
  /** Only a worker whose config has that hook takes the job. */
  readonly task: string;
  readonly payload: JsonObject;
}

/** With graphile-worker's back-off, these span about a day. */
const NOTICE_ATTEMPTS = 12;

export async function enqueueNotice(db: Db, { task, payload }: Notice): Promise<void> {
  // As a string, since the queue takes its JSON apart, which Postgres will not do if there is a \u0000 in it.
  await sql`
    select from ${sql.id(SCHEMA)}.add_job(
      ${task}, json_build_object('text', ${stringifyJson(payload)}::text), max_attempts => ${NOTICE_ATTEMPTS}
    )`.execute(db);
}

/** No job takes a minute, so an older lock is a killed worker's. graphile-worker would leave it for 4 hours. */
export async function unlockAbandonedJobs(db: Db): Promise<void> {
  await sql`
    select from ${sql.id(SCHEMA)}.force_unlock_workers(array(
      select distinct locked_by from ${sql.id(SCHEMA)}.jobs where locked_at < now() - interval '1 minute'
    ))`.execute(db);
}

/** A task that rejects is tried again later. */
export type Tasks = Readonly<Record<string, (payload: unknown) => Promise<void>>>;

export function wakeTask(wake: (runIds: readonly string[]) => Promise<void>): Tasks {
  return { [WAKE_TASK]: (payload) => wake((payload as { runIds: string[] }).runIds) };
}

export function noticeTask(task: string, send: (payload: JsonObject) => Promise<void>): Tasks {
  return { [task]: (payload) => send(parseJson((payload as { text: string }).text) as JsonObject) };
}

export async function runDueJobs(pgPool: Pool, log: Logger, tasks: Tasks): Promise<void> {
  const { runOnce } = await loadGraphileWorker();
  return runOnce(await optionsFor(pgPool, log, tasks));
}

async function optionsFor(pgPool: Pool, log: Logger, taskList: Tasks): Promise<GraphileWorker.RunnerOptions> {
  const { Logger: QueueLogger } = await loadGraphileWorker();
  return {
    pgPool,
    taskList,
    schema: SCHEMA,
    concurrency: QUEUE_CONCURRENCY,
    noHandleSignals: true,
    parsedCronItems: [],
    // Without this a stop leaves the last jobs locked for hours.
    preset: { worker: { completeJobBatchDelay: 0, failJobBatchDelay: 0 } },
    logger: new QueueLogger(() => (level, message, { job, error } = {}) => {
      if (level !== 'error' && level !== 'warning') return;
      log.warn(
        { source: 'queue' },
        job && error ? failedJobText(job as GraphileWorker.Job, error) : message.split('\n')[0],
      );
    }),
  };
}

function failedJobText({ attempts, max_attempts }: GraphileWorker.Job, error: unknown): string {
  return `${messageOf(error)} That was try ${attempts} of ${max_attempts}.`;
}

const CHECK_MS = 1_000;

/** Runs these tasks. Restarts graphile-worker, which stops for good when an outage keeps it from deleting a finished job. */
export async function startQueue(pool: Pool, log: Logger, tasks: Tasks): Promise<Ticker> {
  let runner: GraphileWorker.Runner | undefined;
  async function start(): Promise<void> {
    const { run } = await loadGraphileWorker();
    runner = await run(await optionsFor(pool, log, tasks));
    void runner.promise
      .catch((err: unknown) => log.warn({ err }, 'The queue stopped on a fault.'))
      .finally(() => (runner = undefined));
  }
  await start();
  const restarter = startTicker(
    CHECK_MS,
    async () => runner ?? start(),
    (err) => log.warn({ err }, 'Could not start the queue again.'),
  );
  return { stop: () => restarter.stop().then(() => runner?.stop()) };
}
