import { Logger as QueueLogger, run, runMigrations } from 'graphile-worker';
import { sql } from 'kysely';
import type { Logger } from 'pino';
import type { Db, Pool } from './database.js';

// A schema of our own, so that a host application's graphile-worker can be of any version.
const SCHEMA = 'playbook_queue';
const TASK = 'wake_run';

export const QUEUE_CONCURRENCY = 4;

export interface Queue {
  /** graphile-worker gives up for good when an outage keeps it from deleting a job that is done. */
  hasStopped(): boolean;
  stop(): Promise<void>;
}

export async function migrateQueue(pgPool: Pool): Promise<void> {
  await runMigrations({ pgPool, schema: SCHEMA, logger: new QueueLogger(() => () => undefined) });
}

/** Asks one worker to claim the run, now or at `at`. It replaces the run's earlier job, and a duplicate is harmless. */
export async function enqueueWakeUp(db: Db, runId: string, at: Date | null = null): Promise<void> {
  await sql`
    select from ${sql.id(SCHEMA)}.add_job(
      ${TASK}, json_build_object('runId', ${runId}::text), run_at => ${at}, job_key => ${runId}
    )`.execute(db);
}

export async function startQueue(
  pgPool: Pool,
  log: Logger,
  wake: (runId: string) => Promise<void>,
): Promise<Queue> {
  const runner = await run({
    pgPool,
    schema: SCHEMA,
    concurrency: QUEUE_CONCURRENCY,
    noHandleSignals: true,
    parsedCronItems: [],
    // Without this a stop leaves the last jobs locked for hours.
    preset: { worker: { completeJobBatchDelay: 0, failJobBatchDelay: 0 } },
    logger: new QueueLogger(() => (level, message) => {
      if (level === 'error' || level === 'warning') log.warn({ source: 'queue' }, message);
    }),
    taskList: { [TASK]: (payload) => wake((payload as { runId: string }).runId) },
  });
  let stopped = false;
  void runner.promise
    .catch((err: unknown) => log.warn({ err }, 'The queue stopped on a fault.'))
    .finally(() => (stopped = true));
  return { hasStopped: () => stopped, stop: async () => (stopped ? undefined : runner.stop()) };
}
