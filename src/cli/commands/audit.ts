import { periodInLocalZone } from '../../client/local-zone.js';
import type { AdminApi, AuditListing, AuditPage, AuditQuery } from '../../protocol/admin-api.js';
import { ChainChecker } from '../../security/audit-chain.js';
import { withConnection } from '../connection.js';
import { plainLine } from '../display/safe-text.js';
import { screen } from '../display/screen.js';
import { noteNextPage, table } from '../display/table.js';
import { localTime } from '../display/wording.js';
import { EXIT } from '../exit-codes.js';
import type { GlobalOptions, JsonOptions } from '../program.js';

export function list(options: JsonOptions & AuditQuery): Promise<number> {
  const { actor, action, limit, cursor } = options;
  return withConnection(options, async ({ api }) => {
    const page = await api.listAudit({ actor, action, ...periodInLocalZone(options), limit, cursor });
    if (options.json) {
      screen.printJson(page);
    } else if (page.entries.length === 0) {
      screen.note('No entry matches.');
    } else {
      screen.print(table(['ENTRY', 'TIME', 'BY', 'ACTION', 'RUN', 'DETAIL'], page.entries.map(rowOf)));
      noteNextPage(page);
    }
    return EXIT.completed;
  });
}

function rowOf({ seq, ts, actor, action, run_id, detail }: AuditListing['entries'][number]): string[] {
  return [String(seq), localTime(ts), actor, action, run_id ?? '-', JSON.stringify(detail)].map((cell) =>
    plainLine(cell),
  );
}

export function verify(options: GlobalOptions & { readonly expect?: string }): Promise<number> {
  return withConnection(options, async ({ api, signals }) => {
    const chain = new ChainChecker();
    let unseen = options.expect?.trim().toLowerCase();
    let fault: string | undefined;
    for await (const { entries, head } of auditPages(api)) {
      for (const entry of entries) fault ??= chain.check(entry);
      if (entries.some(({ hash }) => hash === unseen)) unseen = undefined;
      if (entries.length === 0) fault ??= chain.checkEnd(head);
      if (signals.exitCode) return signals.exitCode;
      if (fault) break;
    }
    if (unseen === '') fault ??= '--expect is empty. Give it the hash that an earlier check printed.';
    if (unseen)
      fault ??= `No audit entry has the hash ${unseen}. The log has been cut short or written anew.`;
    const { seq, hash } = chain.last;
    screen.print(
      fault ??
        (seq === 0
          ? 'The audit log is empty.'
          : `The audit log is whole. It ends at entry ${seq}, with the hash ${hash}.`),
    );
    return fault ? EXIT.failed : EXIT.completed;
  });
}

export { exportLog as export };

function exportLog(options: GlobalOptions): Promise<number> {
  return withConnection(options, async ({ api, signals }) => {
    for await (const { entries } of auditPages(api)) {
      for (const entry of entries) screen.print(JSON.stringify(entry));
      await screen.written(signals.either);
      if (screen.isClosed || signals.either.aborted) break;
    }
    return signals.exitCode ?? EXIT.completed;
  });
}

/** The whole log. The last page has no entries, so its head is where the chain ended when it had all been read. */
async function* auditPages(api: AdminApi): AsyncIterable<AuditPage> {
  for (let after: number | undefined = 0; after !== undefined;) {
    const page: AuditPage = await api.readAudit({ after });
    yield page;
    after = page.entries.at(-1)?.seq;
  }
}
