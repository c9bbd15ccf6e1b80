import type { Role } from '../../protocol/actor.js';
import { withConnection } from '../connection.js';
import { screen } from '../display/screen.js';
import { EXIT } from '../exit-codes.js';
import type { GlobalOptions } from '../program.js';

interface TokenOptions extends GlobalOptions {
  readonly role: Role;
  readonly group?: readonly string[];
  readonly expires?: string;
}

export default function tokenCreate(
  name: string,
  { config, role, group, expires }: TokenOptions,
): Promise<number> {
  return withConnection({ config }, async ({ api }) => {
    screen.print((await api.createToken({ name, role, groups: group, expires })).token);
    if (screen.isTerminal) screen.note('Keep it now: only its hash is stored.');
    return EXIT.completed;
  });
}
