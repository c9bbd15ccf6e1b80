import { withConnection } from '../connection.js';
import { plainLine } from '../display/safe-text.js';
import { screen } from '../display/screen.js';
import { table } from '../display/table.js';
import { localTime } from '../display/wording.js';
import { EXIT } from '../exit-codes.js';
import type { GlobalOptions } from '../program.js';

export default function secretList(options: GlobalOptions & { readonly json?: boolean }): Promise<number> {
  return withConnection(options, async ({ api }) => {
    const { secrets } = await api.listSecrets();
    if (options.json) {
      screen.printJson({ secrets });
    } else if (secrets.length === 0) {
      screen.note('The vault has no secrets yet. Add one with `playbook secret set NAME`.');
    } else {
      const rows = secrets.map((secret) => [
        plainLine(secret.name),
        localTime(secret.created_at),
        localTime(secret.updated_at),
      ]);
      screen.print(table(['NAME', 'CREATED', 'UPDATED'], rows));
    }
    return EXIT.completed;
  });
}
