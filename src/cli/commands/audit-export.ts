import { auditPages } from '../audit-pages.js';
import { withConnection } from '../connection.js';
import { screen } from '../display/screen.js';
import { EXIT } from '../exit-codes.js';
import type { GlobalOptions } from '../program.js';

export default function auditExport(options: GlobalOptions): Promise<number> {
  return withConnection(options, async ({ api, signals }) => {
    for await (const { entries } of auditPages(api)) {
      for (const entry of entries) screen.print(JSON.stringify(entry));
      await screen.written(signals.either);
      if (screen.isClosed || signals.either.aborted) break;
    }
    return signals.exitCode ?? EXIT.completed;
  });
}
