import { withConnection } from '../connection.js';
import { plainLine } from '../display/safe-text.js';
import { screen } from '../display/screen.js';
import { EXIT } from '../exit-codes.js';
import type { GlobalOptions } from '../program.js';

export default function tokenRevoke(nameOrId: string, options: GlobalOptions): Promise<number> {
  return withConnection(options, async ({ api }) => {
    for (const { name, id } of (await api.revokeTokens(nameOrId)).tokens)
      screen.print(`Revoked ${plainLine(name)} (${id}).`);
    return EXIT.completed;
  });
}
