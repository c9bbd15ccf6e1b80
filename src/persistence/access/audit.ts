import { sql, type RawBuilder } from 'kysely';
import type { AuditAction, AuditEntry, AuditListing, AuditPage } from '../../protocol/admin-api.js';
import { auditText } from '../../security/audit-chain.js';
import { PLAN_AFRESH } from '../connection/preparing-client.js';
import { cursorAfter, type Db } from '../database.js';
import { seqRangeOf, type Period } from '../period.js';

const ENTRIES_PER_PAGE = 1_000;

export type NewAuditEntry = { readonly actor: string; readonly action: AuditAction } & Partial<
  Pick<AuditEntry, 'run_id' | 'detail'>
>;

/** Call it last in the audited action's transaction, since it locks the audit chain until the commit. */
export async function appendAudit(db: Db, ...acts: readonly NewAuditEntry[]): Promise<void> {
  await sql`with recursive ${auditClauses(acts)} select`.execute(db);
}

/** The clauses of `appendAudit`, for use in a larger `with recursive` statement, which may put a condition on them. */
export function auditClauses(acts: readonly NewAuditEntry[], condition = sql`true`): RawBuilder<unknown> {
  const ts = new Date().toISOString();
  const entries = acts.map(({ action, run_id = null, detail = {}, ...act }) => {
    // Hash the actor's name as Postgres will store it, with lone surrogates replaced.
    const entry = { ts, actor: act.actor.toWellFormed(), action, run_id, detail };
    return { ...entry, detail: JSON.stringify(detail), text: auditText(entry) };
  });
  return sql`
    acts as (
      select n, actor, action, run_id, detail, text
      from rows from (json_to_recordset(${JSON.stringify(entries)})
        as (actor text, action text, run_id uuid, detail text, text text))
        with ordinality as act(actor, action, run_id, detail, text, n)
    ), head as (
      select seq, hash from playbook_audit_head where ${condition} for no key update
    ), chain as (
      select 0::bigint as n, seq, hash from head
      union all
      select acts.n, seq + 1, encode(sha256(convert_to(concat_ws(e'\\n', hash, seq + 1, text), 'UTF8')), 'hex')
      from chain join acts on acts.n = chain.n + 1
    ), moved as (
      update playbook_audit_head set (seq, hash) = (select seq, hash from chain order by n desc limit 1) where ${condition}
    ), audited as (
      insert into playbook_audit (seq, ts, actor, action, run_id, detail, hash)
      select seq, ${ts}, actor, action, run_id, detail::json, hash from chain join acts using (n)
    )`;
}

export function readAuditPage(db: Db, after: number): Promise<AuditPage> {
  return db
    .transaction()
    .setIsolationLevel('repeatable read')
    .execute(async (transaction) => {
      const head = await transaction
        .selectFrom('playbook_audit_head')
        .select(['seq', 'hash'])
        .executeTakeFirst();
      const rows = await transaction
        .selectFrom('playbook_audit')
        .selectAll()
        .where('seq', '>', after)
        .orderBy('seq')
        .limit(ENTRIES_PER_PAGE)
        .execute();
      return {
        entries: rows.map((row) => ({ ...row, ts: row.ts.toISOString() })),
        head: head ?? { seq: 0, hash: '' },
      };
    });
}

interface AuditFilter {
  readonly actor: string | undefined;
  readonly action: AuditAction | undefined;
  readonly period: Period;
  readonly before: number | undefined;
  readonly limit: number;
}

const PLAYBOOK_OF_RUN = sql<string | null>`
  (select playbook_kind || ':' || playbook_id from playbook_runs where id = run_id)`.as('playbook');

export async function readAuditListing(db: Db, filter: AuditFilter): Promise<AuditListing> {
  const { actor, action, period, limit } = filter;
  const { from, before } = await seqRangeOf(db, 'playbook_audit', period, filter.before);
  let query = db
    .selectFrom('playbook_audit')
    .select(['seq', 'ts', 'actor', 'action', 'run_id', 'detail', 'hash', PLAYBOOK_OF_RUN])
    .orderBy('seq', 'desc')
    .limit(limit + 1);
  if (actor) query = query.where('actor', '=', actor);
  if (action) query = query.where('action', '=', action);
  if (period.since) query = query.where('ts', '>=', period.since);
  if (period.until) query = query.where('ts', '<', period.until);
  if (from !== undefined) query = query.where('seq', '>=', from);
  if (before !== undefined) query = query.where('seq', '<', before);
  const rows = await query.modifyEnd(PLAN_AFRESH).execute();
  const entries = rows.slice(0, limit).map((row) => ({
    ...row,
    ts: row.ts.toISOString(),
    playbook: row.playbook ?? (typeof row.detail.playbook === 'string' ? row.detail.playbook : null),
  }));
  return { entries, next_cursor: cursorAfter(rows, limit) };
}
