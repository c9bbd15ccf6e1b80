import { randomBytes } from 'node:crypto';
import { dataDirOf, ensurePrivateFile } from '../persistence/private-postgres/data-dir.js';
import { SetupError } from '../protocol/errors.js';

/** `PLAYBOOK_ADMIN_TOKEN`, or else a token that is generated once and kept in `file`. */
export async function loadAdminToken(
  env: NodeJS.ProcessEnv,
): Promise<{ token: string; file: string | undefined }> {
  const { text, file } = env.PLAYBOOK_ADMIN_TOKEN
    ? { text: env.PLAYBOOK_ADMIN_TOKEN, file: undefined }
    : await ensurePrivateFile(dataDirOf(env), 'admin-token', () => `${randomBytes(32).toString('hex')}\n`);
  const token = text.trim();
  if (!/^[ -~]+$/.test(token)) {
    throw new SetupError(
      `${file ?? 'PLAYBOOK_ADMIN_TOKEN'} must hold one line of ASCII, since the token travels in an HTTP header.\n` +
        '  Remove it, and a token is generated.',
    );
  }
  return { token, file };
}
