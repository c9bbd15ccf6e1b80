// Artifacts cannot be masked, so every way to one's content or into a run is checked here.
import { requireVaultKey } from '../../actors/secrets/require-secrets.js';
import { appendAudit } from '../../persistence/access/audit.js';
import { readReadGroups } from '../../persistence/access/readerships.js';
import { readContent, writeArtifact } from '../../persistence/artifacts/content.js';
import {
  findArtifacts,
  readArtifactPage,
  readHeldArtifact,
  type ArtifactQuery,
  type Holding,
  type KnownArtifact,
} from '../../persistence/artifacts/run-artifacts.js';
import type { Db } from '../../persistence/database.js';
import type { Lineage } from '../../persistence/runs/lineage.js';
import { inTransaction } from '../../persistence/transaction.js';
import type { Actor } from '../../protocol/actor.js';
import {
  ARTIFACT_NAME_RULE,
  isArtifactName,
  type Artifact,
  type ArtifactDownload,
  type ArtifactPage,
  type ArtifactUpload,
} from '../../protocol/artifact.js';
import { ApiError, type ApiErrorCode } from '../../protocol/errors.js';
import { requireRunId, runNotFound } from '../../protocol/identifiers.js';
import { LIMITS } from '../../protocol/limits.js';
import { mayOperate, mayRead, requireMayOperate } from '../../security/permissions.js';
import { isSurelySame, partyOf } from '../../security/same-person.js';
import { readCursor } from './list-runs.js';
import type { RequestServices } from './services.js';

export async function uploadArtifact(
  services: RequestServices,
  actor: Actor,
  { name, content, size }: ArtifactUpload,
): Promise<Artifact> {
  requireMayOperate(actor, []);
  if (typeof name !== 'string' || !isArtifactName(name))
    throw new ApiError('invalid_request', `That cannot be a file's name. ${ARTIFACT_NAME_RULE}`);
  await requireVaultKey(services);
  return writeArtifact(services, {
    name,
    ...(content instanceof Blob ? { content: content.stream(), size: content.size } : { content, size }),
    maxBytes: services.project.runtime.artifactMaxBytes,
    writer: { uploadedBy: partyOf(actor) },
  });
}

export async function listArtifacts(
  db: Db,
  actor: Actor,
  runId: string,
  cursor: string | undefined,
): Promise<ArtifactPage> {
  const { lineage, groups } = await accessTo(db, actor, runId);
  return readArtifactPage(db, lineage, { groups, after: readCursor(cursor), limit: LIMITS.artifactsPerPage });
}

/** `named` is the file's id, or its name if no other file of the run has that. */
export async function readArtifact(
  services: RequestServices,
  actor: Actor,
  runId: string,
  named: string,
): Promise<ArtifactDownload> {
  const { db } = services;
  const { lineage, groups, hasEvents } = await accessTo(db, actor, runId);
  const page = isArtifactName(named)
    ? await readArtifactPage(db, lineage, { groups, named, limit: 5 })
    : undefined;
  const found = page?.artifacts ?? [];
  if (new Set(found.map(({ artifact }) => artifact)).size > 1) {
    const choices = found.map(({ artifact, step_id }) => `\n  ${artifact}  ${step_id ?? 'an input'}`);
    const message = `Several of the run's files are named ${named}. Give the id of one:`;
    throw new ApiError('invalid_request', message + choices.join('') + (page?.next_cursor ? '\n  …' : ''));
  }
  const stored = found[0] && (await readHeldArtifact(db, lineage, found[0].artifact));
  if (!stored) {
    throw hasEvents
      ? new ApiError('not_found', `The run has no file named ${named}.`)
      : new ApiError('events_expired', "The run's files were deleted with its events.");
  }
  await requireVaultKey(services);
  const content = await readContent(services, stored);
  const { artifact, name, size, sha256 } = stored;
  const entry = {
    action: 'artifact.downloaded' as const,
    run_id: lineage.at(-1),
    detail: { artifact, size },
  };
  await inTransaction(db, (trx) => appendAudit(trx, { actor: actor.name, ...entry }));
  return { artifact, name, size, sha256, content: ReadableStream.from(content) };
}

async function accessTo(
  db: Db,
  actor: Actor,
  runId: string,
): Promise<{ lineage: Lineage; groups: ArtifactQuery['groups']; hasEvents: boolean }> {
  const run = await db
    .selectFrom('playbook_runs as run')
    .innerJoin('playbook_runs as root', 'root.id', 'run.root_run_id')
    .select(['run.lineage', 'run.run_groups', 'root.has_events'])
    .where('run.id', '=', requireRunId(runId))
    .executeTakeFirst();
  if (!run) throw runNotFound(runId);
  if (!mayOperate(actor, run.run_groups))
    throw new ApiError(
      'forbidden',
      "A run's files cannot be masked, so only those who may run its playbook may have them.",
    );
  const groups = actor.role === 'admin' ? undefined : (actor.groups ?? []);
  return { lineage: run.lineage, groups, hasEvents: run.has_events };
}

/**
 * Checks the files in inputs or in an answer. Each must be just as it is described, since approvers are shown that. It
 * must be the actor's own upload, or one that the actor could download, or one that the tree of `rootRunId` holds.
 * A file from another run stays closed to those who may not read that run.
 */
export async function holdingsFor(
  db: Db,
  actor: Actor,
  files: readonly Artifact[],
  { rootRunId, code }: { rootRunId: string | undefined; code: ApiErrorCode },
): Promise<Holding[]> {
  if (files.length === 0) return [];
  const known = await findArtifacts(
    db,
    files.map(({ artifact }) => artifact),
  );
  const holderIds = [...known.values()].flatMap(({ holders }) => holders.map((each) => each.rootRunId));
  const readGroups = await readReadGroups(db, holderIds);
  const takenFrom = ({
    rootRunId: from,
    runGroups,
  }: KnownArtifact['holders'][number]): Pick<Holding, 'runGroups'>[] => {
    const readers = readGroups.get(from);
    const mayHave = readers && mayRead(actor, readers) && mayOperate(actor, runGroups);
    return mayHave ? [{ runGroups: [...runGroups, ...readers] }] : [];
  };
  return files.map((file) => {
    const {
      holders = [],
      uploadedBy = null,
      uploaderId,
      name,
      size,
      sha256,
    } = known.get(file.artifact) ?? {};
    const isOwn = uploadedBy !== null && isSurelySame(actor, { actor: uploadedBy, personId: uploaderId });
    const holder =
      holders.find((each) => each.rootRunId === rootRunId) ??
      (isOwn ? { runGroups: [] } : holders.flatMap(takenFrom)[0]);
    if (!holder)
      throw new ApiError(
        code,
        `The file ${file.name} is no longer kept, or is not one that ${actor.name} may have. Upload it again.`,
      );
    if (name !== file.name || size !== file.size || sha256 !== file.sha256)
      throw new ApiError(
        code,
        `The file ${file.name} is not as it is described. Give the value that its upload returned.`,
      );
    return { artifact: file.artifact, runGroups: holder.runGroups };
  });
}

/** Of the files that a rerun's kept results name, those that the earlier run holds, and the rest. */
export async function keptHoldings(
  db: Db,
  files: readonly Artifact[],
  rootRunId: string,
): Promise<{ holdings: Holding[]; gone: Artifact[] }> {
  const unique = new Map(files.map((file) => [file.artifact, file]));
  const known = unique.size > 0 ? await findArtifacts(db, [...unique.keys()]) : undefined;
  const sorted = { holdings: [] as Holding[], gone: [] as Artifact[] };
  for (const [artifact, file] of unique) {
    const holder = known?.get(artifact)?.holders.find((each) => each.rootRunId === rootRunId);
    if (holder) sorted.holdings.push({ artifact, runGroups: holder.runGroups });
    else sorted.gone.push(file);
  }
  return sorted;
}
