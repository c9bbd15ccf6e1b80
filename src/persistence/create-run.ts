import { sql } from 'kysely';
import { SNAPSHOT_FORMAT } from '../machines/actor-tree.js';
import { stringifyJson, type JsonObject } from '../protocol/json.js';
import type { RunState } from '../protocol/states.js';
import type { Playbook } from '../spec/playbook.js';
import { NOW, type Db } from './database.js';
import { callForWorker } from './wake-run.js';

/** The machine and folder in which a command line started a run. */
export interface Home {
  readonly host: string;
  readonly dir: string;
}

export interface NewRun {
  readonly id: string;
  readonly playbook: Playbook;
  readonly actor: string;
  readonly inputs: JsonObject;
  readonly idempotencyHash: string | null;
  readonly home: Home | null;
}

/** Writes the run and its queue job together. Returns the earlier run instead if this one repeats it. */
export function createRunUnlessRepeat(db: Db, run: NewRun): Promise<{ id: string; state: RunState }> {
  const { playbook } = run;
  return db.transaction().execute(async (transaction) => {
    const earlier = run.idempotencyHash && (await findRecentRun(transaction, run.idempotencyHash));
    if (earlier) return earlier;
    await transaction
      .insertInto('playbook_sources')
      .values({ version: playbook.version, source: stringifyJson(playbook.source) })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
    const created = await transaction
      .insertInto('playbook_runs')
      .values({
        id: run.id,
        playbook_kind: playbook.kind,
        playbook_id: playbook.id,
        playbook_version: playbook.version,
        actor: run.actor,
        run_groups: playbook.runGroups,
        step_types: [...new Set(playbook.runtime?.steps.map((step) => step.type.type))],
        idempotency_hash: run.idempotencyHash,
        home_host: run.home?.host,
        home_dir: run.home?.dir,
        initial_inputs: stringifyJson(run.inputs),
        snapshot_format: SNAPSHOT_FORMAT,
        wake_at: NOW,
      })
      .returning(['id', 'state', 'home_host'])
      .executeTakeFirstOrThrow();
    await transaction.insertInto('playbook_event_logs').values({ id: run.id }).execute();
    await callForWorker(transaction, created);
    return created;
  });
}

async function findRecentRun(db: Db, hash: string): Promise<{ id: string; state: RunState } | undefined> {
  // A unique index cannot express the five minutes, so simultaneous repeats take turns on a lock.
  await sql`select pg_advisory_xact_lock(hashtextextended(${hash}, 0))`.execute(db);
  return db
    .selectFrom('playbook_runs')
    .select(['id', 'state'])
    .where('idempotency_hash', '=', hash)
    .where('created_at', '>', sql<Date>`now() - interval '5 minutes'`)
    .executeTakeFirst();
}
