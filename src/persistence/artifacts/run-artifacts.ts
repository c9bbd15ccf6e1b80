// Which runs hold which artifacts. A step can read only what its own tree of runs holds, so a file's id is no secret.
import { sql } from 'kysely';
import type { Artifact, ArtifactPage, RunArtifact } from '../../protocol/artifact.js';
import { ApiError } from '../../protocol/errors.js';
import { stringifyJson } from '../../protocol/json.js';
import { anyOf, cursorAfter, type Db } from '../database.js';
import { rootOf, type Lineage } from '../runs/lineage.js';
import type { Ownership } from '../workers/ownership.js';
import type { StoredArtifact } from './content.js';
import { discardArtifacts } from './sweep.js';

/** One list of groups for each playbook, as in a run's row. */
type RunGroups = readonly (readonly string[])[];

/** A file that a run is to hold. Whoever downloads it there must pass `runGroups`, as well as the run's own. */
export interface Holding {
  readonly artifact: string;
  readonly runGroups: RunGroups;
}

export interface KnownArtifact extends Artifact {
  readonly uploadedBy: string | null;
  readonly uploaderId: string | null;
  readonly holders: readonly { readonly rootRunId: string; readonly runGroups: RunGroups }[];
}

/** Those of these that are whole and still kept. */
export async function findArtifacts(db: Db, ids: readonly string[]): Promise<Map<string, KnownArtifact>> {
  const { rows } = await sql<KnownArtifact>`
    select id as artifact, name, size, sha256, uploaded_by as "uploadedBy", uploader_id as "uploaderId", array_to_json(array(
      select json_build_object('rootRunId', root_run_id, 'runGroups', run_groups)
      from playbook_run_artifacts where artifact_id = id order by seq)) as holders
    from playbook_artifacts where id = ${anyOf(ids, 'uuid')} and sha256 is not null and not is_discarded`.execute(
    db,
  );
  return new Map(rows.map((row) => [row.artifact, row]));
}

/** Call it in a transaction. It throws if one of them has just been discarded. */
export async function holdArtifacts(
  db: Db,
  { runId, stepId }: { runId: string; stepId: string | null },
  holdings: readonly Holding[],
): Promise<void> {
  if (holdings.length === 0) return;
  const ids = [...new Set(holdings.map(({ artifact }) => artifact))];
  // Locked in order, so that two runs that take the same files cannot deadlock.
  const { numAffectedRows } = await sql`
    update playbook_artifacts set expires_at = null
    where id = any(array(
      select id from playbook_artifacts where id = ${anyOf(ids, 'uuid')} and not is_discarded order by id for update))`.execute(
    db,
  );
  if (Number(numAffectedRows) < ids.length)
    throw new ApiError('not_found', 'A file that was given is no longer kept.');
  await sql`
    insert into playbook_run_artifacts (run_id, root_run_id, artifact_id, step_id, run_groups)
    select id, root_run_id, (holding ->> 'artifact')::uuid, ${stepId}, (
      select json_agg(distinct groups) from jsonb_array_elements(run_groups::jsonb || (holding -> 'runGroups')) as groups)
    from playbook_runs, jsonb_array_elements(${stringifyJson(holdings)}::jsonb) with ordinality as given (holding, place)
    where id = ${runId} order by place
    on conflict do nothing`.execute(db);
}

/**
 * Gives a run the file that one of its steps has made, in place of an earlier attempt's by that name. Returns false if
 * the worker no longer has the run, whose new owner may have made the file again.
 */
export async function holdMadeIfOwned(
  db: Db,
  { runId, epoch }: Ownership,
  stepId: string,
  { artifact, name }: Artifact,
): Promise<boolean> {
  const owned =
    await sql`select from playbook_runs where id = ${runId} and epoch = ${epoch} for share`.execute(db);
  if (owned.rows.length === 0) return false;
  const replaced = await sql<{ id: string }>`
    delete from playbook_run_artifacts using playbook_artifacts
    where run_id = ${runId} and step_id = ${stepId} and artifact_id = id and name = ${name} and id <> ${artifact}
    returning id`.execute(db);
  await discardArtifacts(
    db,
    replaced.rows.map(({ id }) => id),
  );
  await holdArtifacts(db, { runId, stepId }, [{ artifact, runGroups: [] }]);
  return true;
}

/**
 * Lets go of the files of root runs and their sub-runs. Those that no other run holds are discarded. Call it once in a
 * transaction, so that all the files are locked in one order.
 */
export async function releaseArtifacts(db: Db, rootRunIds: readonly string[]): Promise<void> {
  if (rootRunIds.length === 0) return;
  const released = await db
    .deleteFrom('playbook_run_artifacts')
    .where('root_run_id', '=', anyOf(rootRunIds, 'uuid'))
    .returning('artifact_id')
    .execute();
  await discardArtifacts(
    db,
    released.map(({ artifact_id }) => artifact_id),
  );
}

/** The file, if any run of this tree holds it. */
export async function readHeldArtifact(
  db: Db,
  lineage: Lineage,
  id: string,
): Promise<StoredArtifact | undefined> {
  const { rows } = await sql<StoredArtifact>`
    select id as artifact, name, size, sha256, seq, sealed from playbook_artifacts
    where id = ${id} and exists (
      select from playbook_run_artifacts where artifact_id = id and root_run_id = ${rootOf(lineage)})`.execute(
    db,
  );
  return rows[0];
}

export interface ArtifactQuery {
  /** The groups of whoever asks. Undefined for someone who may have every file. */
  readonly groups: readonly string[] | undefined;
  /** A file's name or id. */
  readonly named?: string | undefined;
  readonly after?: number | undefined;
  readonly limit: number;
}

/** The files of a run and its sub-runs, less those that these groups may not have. */
export async function readArtifactPage(
  db: Db,
  lineage: Lineage,
  { groups, named, after = 0, limit }: ArtifactQuery,
): Promise<ArtifactPage> {
  const { rows } = await sql<Omit<RunArtifact, 'created_at'> & { seq: number; created_at: Date }>`
    select file.id as artifact, name, size, sha256, run_id, step_id, held.created_at, held.seq
    from playbook_run_artifacts as held
      join playbook_artifacts as file on file.id = artifact_id
      join playbook_runs as run on run.id = run_id
    where held.root_run_id = ${rootOf(lineage)} and held.seq > ${after} and ${lineage.at(-1)}::uuid = any(run.lineage)
      and (${named}::text is null or ${named} in (name, file.id::text))
      and (${groups}::text[] is null or not exists (
        select from jsonb_array_elements(held.run_groups::jsonb) as allowed
        where allowed <> '[]' and not allowed ?| ${groups}::text[]))
    order by held.seq limit ${limit + 1}`.execute(db);
  return {
    artifacts: rows
      .slice(0, limit)
      .map(({ seq: _seq, created_at, ...file }) => ({ ...file, created_at: created_at.toISOString() })),
    next_cursor: cursorAfter(rows, limit),
  };
}
