import { requireVaultKey } from '../../actors/secrets/require-secrets.js';
import { appendAudit, readAuditPage } from '../../persistence/access/audit.js';
import { findPeopleNamed } from '../../persistence/access/people.js';
import {
  deletePassesOf,
  insertToken,
  listTokens,
  revokeTokens,
  revokeTokensOf,
} from '../../persistence/access/tokens.js';
import type { Db } from '../../persistence/database.js';
import type { Store } from '../../persistence/store.js';
import { inTransaction } from '../../persistence/transaction.js';
import { findSecrets, listSecrets, removeSecret } from '../../persistence/vault/named-secrets.js';
import { ROLES, type Actor } from '../../protocol/actor.js';
import type { AdminApi, TokenRequest } from '../../protocol/admin-api.js';
import { ApiError } from '../../protocol/errors.js';
import { requireSecretName } from '../../protocol/identifiers.js';
import { LIMITS } from '../../protocol/limits.js';
import { hashOf, newCredential, TOKEN_PREFIX } from '../../security/credentials.js';
import { requireAdmin, requireMayCreateTokens } from '../../security/permissions.js';
import { durationKey } from '../../spec/duration.js';
import { isPersonName } from '../identities.js';
import { listAudit } from './list-audit.js';
import { revocationEntries } from './personal-tokens.js';

/** Colons are not allowed, so that no token can be named like a trigger's actor, `trigger:ID`. */
const TOKEN_NAME = /^[\p{L}\p{N}_][\p{L}\p{N}_.@+-]{0,199}$/u;

export function adminApiFor(actor: Actor, store: Store): AdminApi {
  const { db } = store;
  const adminOnly =
    <Args extends unknown[], Result>(act: (...args: Args) => Promise<Result>) =>
    async (...args: Args): Promise<Result> => {
      requireAdmin(actor);
      return act(...args);
    };
  return {
    createToken: adminOnly((request) => createToken(db, actor, request)),
    listTokens: adminOnly(async () => ({ tokens: await listTokens(db) })),
    revokeTokens: adminOnly((nameOrId) => revoke(db, actor, nameOrId)),
    setSecret: adminOnly((name, value) => setSecret(store, actor, name, value)),
    listSecrets: adminOnly(async () => ({ secrets: await listSecrets(db) })),
    removeSecret: adminOnly((name) => deleteSecret(db, actor, name)),
    readAudit: adminOnly((page) => readAuditPage(db, page?.after ?? 0)),
    listAudit: adminOnly((query) => listAudit(db, query ?? {})),
  };
}

async function createToken(db: Db, admin: Actor, request: TokenRequest): ReturnType<AdminApi['createToken']> {
  requireMayCreateTokens(admin);
  const { name, role, groups = [], expires } = request;
  if (!TOKEN_NAME.test(name)) refuse("A token's name has up to 200 letters, digits and `_.@+-`.");
  if (!ROLES.includes(role)) refuse(`The role is one of ${ROLES.join(', ')}.`);
  if (groups.some((group) => !/^[^\p{Cc},]{1,200}$/u.test(group)))
    refuse("A group's name has up to 200 characters, and no comma.");
  const lifeMs =
    expires === undefined
      ? null
      : (durationKey().safeParse(expires).data ??
        refuse('The expiry is a duration such as 12h or 90d, of ten years at most.'));

  const token = newCredential(TOKEN_PREFIX);
  return inTransaction(db, async (transaction) => {
    const summary = await insertToken(
      transaction,
      { name, role, groups, hash: hashOf(token), created_by: admin.name },
      lifeMs,
    );
    const detail = { id: summary.id, name, role, groups, expires_at: summary.expires_at };
    await appendAudit(transaction, { actor: admin.name, action: 'token.created', detail });
    return { ...summary, token };
  });
}

function revoke(db: Db, admin: Actor, nameOrId: string): ReturnType<AdminApi['revokeTokens']> {
  return inTransaction(db, async (transaction) => {
    const people = isPersonName(nameOrId) ? await findPeopleNamed(transaction, nameOrId) : [];
    if (people.length > 1) {
      const choices = people.map(({ name, subject }) => `${name} (${subject})`).join(', ');
      refuse(
        `Several people have had that name, so nothing was revoked. Give a token's id, or one of: ${choices}.`,
      );
    }
    const [person] = people;
    // A person who stayed signed in could make another token at once.
    const signedOut = person && (await deletePassesOf(transaction, person)) > 0 ? person : undefined;
    const tokens = [
      ...(TOKEN_NAME.test(nameOrId) ? await revokeTokens(transaction, nameOrId) : []),
      ...(person ? await revokeTokensOf(transaction, person) : []),
    ];
    // The message does not quote the argument, in case the caller passed the token itself.
    if (tokens.length === 0 && !signedOut)
      throw new ApiError('not_found', 'No live token has that name or id. `playbook token list` shows them.');
    await appendAudit(transaction, ...revocationEntries(admin.name, tokens, signedOut));
    return { tokens, person: person ? { name: person.name, was_signed_in: signedOut !== undefined } : null };
  });
}

async function setSecret(
  store: Store,
  admin: Actor,
  name: string,
  value: string,
): Promise<{ replaced: boolean }> {
  requireSecretName(name);
  if (value.trim() === '')
    refuse(`The value is empty, so nothing was stored. Give it on stdin: playbook secret set ${name} < FILE`);
  if (Buffer.byteLength(value) > LIMITS.secretBytes)
    throw new ApiError(
      'too_large',
      `The value is larger than the limit of ${LIMITS.secretBytes / 2 ** 20} MiB.`,
    );
  await requireVaultKey(store);
  return inTransaction(store.db, async (transaction) => {
    const [old] = await findSecrets(transaction, [name]);
    if (!(await store.vault.setSecret(transaction, name, value))) {
      refuse(
        `The vault has ${old?.name ?? 'this name'} already, and letter case does not tell secrets apart.\n` +
          '  Use that spelling to replace it, or choose another name.',
      );
    }
    await appendAudit(transaction, { actor: admin.name, action: 'secret.set', detail: { name } });
    return { replaced: old !== undefined };
  });
}

async function deleteSecret(db: Db, admin: Actor, name: string): Promise<void> {
  requireSecretName(name);
  await inTransaction(db, async (transaction) => {
    if (!(await removeSecret(transaction, name)))
      throw new ApiError(
        'not_found',
        `The vault has no secret named ${name}. \`playbook secret list\` shows those it has.`,
      );
    await appendAudit(transaction, { actor: admin.name, action: 'secret.removed', detail: { name } });
  });
}

function refuse(message: string): never {
  throw new ApiError('invalid_request', message);
}
