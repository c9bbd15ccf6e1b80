import { ApiError } from './errors.js';

/** CEL takes these four words for a literal or an operator, even after a dot. */
export const SECRET_NAME = /^(?!(?:true|false|null|in)$)[A-Za-z_]\w{0,99}$/;

/** The name is not repeated, since it may be NAME=value. */
export function requireSecretName(name: string): void {
  if (SECRET_NAME.test(name)) return;
  throw new ApiError(
    'invalid_request',
    "That is not a secret's name. Use up to 100 letters, digits and underscores, not starting with a digit, " +
      'and not true, false, null or in.\n  The value goes on stdin: playbook secret set NAME < FILE',
  );
}
