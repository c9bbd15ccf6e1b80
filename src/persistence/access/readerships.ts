// Who may read which runs and refusals. migrations/018-read-permissions.sql explains the tables.
import { sql, type RawBuilder, type SelectQueryBuilder } from 'kysely';
import { HIDDEN_RUN, paddedRunId } from '../../protocol/identifiers.js';
import { fingerprint } from '../../security/fingerprint.js';
import type { GroupLists, Readership } from '../../spec/readership.js';
import { anyOf, type Db } from '../database.js';
import type { SeqRange } from '../period.js';

export interface StoredReadership extends Readership {
  readonly id: string;
}

export function readershipId({ playbooks, groups }: Readership): string {
  return fingerprint([playbooks, groups]).slice(0, 32);
}

/** A statement of its own or a part of a `with`. It goes in order, so that two that share new rows cannot deadlock. */
export function readershipsInsert(readerships: readonly Readership[]): RawBuilder<unknown> {
  // The groups are nested as a string, for the reason that `insertRuns` gives.
  const rows = [...new Set(readerships)].map((each) => ({
    id: readershipId(each),
    playbooks: each.playbooks,
    groups: JSON.stringify(each.groups),
  }));
  return sql`
    insert into playbook_readerships (id, playbooks, groups)
    select id, playbooks, (groups #>> '{}')::json
    from json_populate_recordset(null::playbook_readerships, ${JSON.stringify(rows)})
    order by id on conflict do nothing`;
}

export function readReaderships(db: Db): Promise<StoredReadership[]> {
  return db.selectFrom('playbook_readerships').select(['id', 'playbooks', 'groups']).execute();
}

/** Undefined if there is no such run. */
export function readRunReadership(db: Db, runId: string): Promise<Readership | undefined> {
  return db
    .selectFrom('playbook_runs as run')
    .innerJoin('playbook_readerships as readership', 'readership.id', 'run.readership')
    .select(['playbooks', 'groups'])
    .where('run.id', '=', runId)
    .executeTakeFirst();
}

/** Up to two of the runs with these readerships whose ids begin with `start`. */
export async function findRunIds(
  db: Db,
  start: string,
  readerships: readonly string[] | undefined,
): Promise<string[]> {
  const rows = await db
    .selectFrom('playbook_runs as run')
    .select('id')
    .where('id', '>=', paddedRunId(start, '0'))
    .where('id', '<=', paddedRunId(start, 'f'))
    .where(hasReadership('run', readerships))
    .orderBy('id')
    .limit(2)
    .execute();
  return rows.map(({ id }) => id);
}

/** For each of these runs, the groups that it was stored with and those of today's rules. */
export async function readReadGroups(db: Db, runIds: readonly string[]): Promise<Map<string, GroupLists>> {
  const { rows } = await sql<{ id: string; pinned: GroupLists; rules: GroupLists[] }>`
    select run.id, readership.groups as pinned,
      array_to_json(array(select groups from playbook_read_rules where playbook = any(playbooks))) as rules
    from playbook_runs as run join playbook_readerships as readership on readership.id = run.readership
    where run.id = ${anyOf(runIds, 'uuid')}`.execute(db);
  return new Map(rows.map(({ id, pinned, rules }) => [id, [...pinned, ...rules.flat()]]));
}

/** How the record of `runId` may name another run: by its id only if all who may read the one may read the other. */
export async function nameInRecordOf(db: Db, runId: string, otherId: string): Promise<string> {
  const groups = await readReadGroups(db, [runId, otherId]);
  const isImplied = (needed: readonly string[]): boolean =>
    (groups.get(runId) ?? []).some((list) => list.every((group) => needed.includes(group)));
  return groups.get(otherId)?.every(isImplied) ? otherId : HIDDEN_RUN;
}

/** A condition on the runs under this alias. It is always true if there is no list, as for an admin. */
export function hasReadership(
  alias: string,
  readerships: readonly string[] | undefined,
): RawBuilder<boolean> {
  return readerships ? sql`${sql.ref(`${alias}.readership`)} = ${anyOf(readerships, 'uuid')}` : sql`true`;
}

/**
 * The condition for one newest-first page of the rows that have any of these readerships. `matching` selects the `seq`
 * of the rows that pass the other filters. It is run once for each readership, so hidden rows are never read.
 */
export function isOnPageOfAny<Schema, Table extends keyof Schema>(
  readerships: readonly string[],
  matching: SelectQueryBuilder<Schema, Table, { seq: number }>,
  { from = 0, before = Number.MAX_SAFE_INTEGER, limit }: SeqRange & { limit: number },
): RawBuilder<boolean> {
  // With `=`, the planner would walk the index on `seq` alone and skip the rows of other readerships one by one.
  const page = matching
    .where(
      sql<boolean>`(readership, seq) >= (wanted, ${from}::bigint) and (readership, seq) < (wanted, ${before}::bigint)`,
    )
    .clearOrderBy()
    .orderBy(sql`readership desc, seq desc`);
  return sql`seq = any(array(
    select page.seq from unnest(${readerships}::uuid[]) as wanted, lateral ${page} as page
    order by page.seq desc limit ${limit}))`;
}

export async function readReadRules(db: Db): Promise<Map<string, GroupLists>> {
  const rows = await db.selectFrom('playbook_read_rules').select(['playbook', 'groups']).execute();
  return new Map(rows.map(({ playbook, groups }) => [playbook, groups]));
}

export async function saveReadRule(db: Db, playbook: string, lists: GroupLists): Promise<void> {
  const groups = JSON.stringify(lists);
  await db
    .insertInto('playbook_read_rules')
    .values({ playbook, groups })
    .onConflict((conflict) => conflict.column('playbook').doUpdateSet({ groups }))
    .execute();
}

export async function deleteReadRule(db: Db, playbook: string): Promise<void> {
  await db.deleteFrom('playbook_read_rules').where('playbook', '=', playbook).execute();
}

export async function readCursorKey(db: Db): Promise<Buffer> {
  const { key } = await db.selectFrom('playbook_cursor_key').select('key').executeTakeFirstOrThrow();
  return Buffer.from(key.replaceAll('-', ''), 'hex');
}
