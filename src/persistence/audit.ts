import { sql } from 'kysely';
import type { AuditEntry, AuditPage } from '../protocol/admin-api.js';
import { auditText } from '../security/audit-chain.js';
import type { Db } from './database.js';

const ENTRIES_PER_PAGE = 1_000;

export type Act = Pick<AuditEntry, 'actor' | 'action'> & Partial<Pick<AuditEntry, 'run_id' | 'detail'>>;

/** Call it last in the act's own transaction: every other act waits for the chain from here until the commit. */
export async function appendAudit(
  db: Db,
  { action, run_id = null, detail = {}, ...act }: Act,
): Promise<void> {
  const ts = new Date().toISOString();
  // As the column will hold it, which is without lone surrogates.
  const actor = Buffer.from(act.actor).toString();
  const text = auditText({ ts, actor, action, run_id, detail });
  await sql`
    with head as (
      update playbook_audit_head
      set seq = seq + 1, hash = encode(sha256(convert_to(concat_ws(e'\\n', hash, seq + 1, ${text}::text), 'UTF8')), 'hex')
      returning seq, hash
    )
    insert into playbook_audit (seq, ts, actor, action, run_id, detail, hash)
    select seq, ${ts}, ${actor}, ${action}, ${run_id}, ${JSON.stringify(detail)}, hash from head`.execute(db);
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
