import { removeSecret } from '../../persistence/vault/named-secrets.js';
import { screen } from '../display/screen.js';
import { EXIT, UsageError } from '../exit-codes.js';
import { withVault } from '../open-vault.js';

export default function secretRm(name: string): Promise<number> {
  return withVault(async (_vault, db) => {
    if (!(await removeSecret(db, name))) {
      throw new UsageError(
        `The vault has no secret named ${name}. \`playbook secret list\` shows those it has.`,
      );
    }
    screen.print(`Removed secrets.${name}.`);
    return EXIT.completed;
  });
}
