import type { AdminApi, AuditPage } from '../protocol/admin-api.js';

/** The whole log. The last page has no entries, so its head is where the chain ended when it had all been read. */
export async function* auditPages(api: AdminApi): AsyncIterable<AuditPage> {
  for (let after: number | undefined = 0; after !== undefined;) {
    const page: AuditPage = await api.readAudit({ after });
    yield page;
    after = page.entries.at(-1)?.seq;
  }
}
