import { withConnection } from '../connection.js';
import { screen } from '../display/screen.js';
import { EXIT } from '../exit-codes.js';
import type { GlobalOptions } from '../program.js';

export default function secretRm(name: string, options: GlobalOptions): Promise<number> {
  return withConnection(options, async ({ api }) => {
    await api.removeSecret(name);
    screen.print(`Removed secrets.${name}.`);
    return EXIT.completed;
  });
}
