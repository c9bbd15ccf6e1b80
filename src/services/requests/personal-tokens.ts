import { appendAudit, type NewAuditEntry } from '../../persistence/access/audit.js';
import type { Person } from '../../persistence/access/people.js';
import { insertToken, listTokens, revokeTokensOf } from '../../persistence/access/tokens.js';
import { inTransaction } from '../../persistence/transaction.js';
import { ROLES, type Actor } from '../../protocol/actor.js';
import type { TokenSummary } from '../../protocol/admin-api.js';
import { ApiError } from '../../protocol/errors.js';
import type { PersonalTokenApi, PersonalTokenRequest } from '../../protocol/sign-in.js';
import { hashOf, newCredential, TOKEN_PREFIX } from '../../security/credentials.js';
import { requireMayCreateTokens } from '../../security/permissions.js';
import { lesserRole } from '../../security/roles.js';
import { formatDuration, parseDuration } from '../../spec/duration.js';
import { defaultTokenLifeMs, type OidcSettings } from '../../spec/oidc-keys.js';
import type { RequestServices } from './services.js';

type Services = Pick<RequestServices, 'db' | 'project'>;

export function personalTokenApiFor(actor: Actor, services: Services): PersonalTokenApi {
  const { db } = services;
  return {
    createPersonalToken: (request) => create(services, actor, request),
    listPersonalTokens: async () => ({ tokens: await listTokens(db, requirePerson(actor)) }),
    revokePersonalToken: (id) =>
      inTransaction(db, async (transaction) => {
        const [token] = await revokeTokensOf(transaction, requirePerson(actor), id);
        // The message does not quote the argument, in case the caller passed the token itself.
        if (!token)
          throw new ApiError(
            'not_found',
            'No live token of yours has that id. `playbook token list` shows them.',
          );
        await appendAudit(transaction, ...revocationEntries(actor.name, [token]));
        return token;
      }),
  };
}

/** What the audit log says of revoked tokens, and of a person whose sessions were ended with them. */
export function revocationEntries(
  actor: string,
  tokens: readonly TokenSummary[],
  signedOut?: Person,
): NewAuditEntry[] {
  const entries: NewAuditEntry[] = tokens.map(({ id, name, owner }) => ({
    actor,
    action: 'token.revoked',
    detail: { id, name, ...owner },
  }));
  if (!signedOut) return entries;
  const { name, issuer, subject } = signedOut;
  return [...entries, { actor, action: 'session.revoked', detail: { name, issuer, subject } }];
}

async function create(
  { db, project }: Services,
  actor: Actor,
  request: PersonalTokenRequest,
): ReturnType<PersonalTokenApi['createPersonalToken']> {
  const { id, via } = requirePerson(actor);
  const { oidc } = project.auth;
  requireMayCreateTokens(actor);
  if (via !== 'sign_in' || !oidc)
    throw new ApiError(
      'forbidden',
      'Making a personal token takes a sign-in with single sign-on in the console.',
    );
  const label = request.label.trim();
  if (!/^[^\p{Cc}\p{Cs}]{1,100}$/u.test(label)) refuse("A token's label is one line of 1 to 100 characters.");
  const { role: asked = actor.role } = request;
  if (!ROLES.includes(asked)) refuse(`The role is one of ${ROLES.join(', ')}.`);
  if (lesserRole(asked, actor.role) !== asked)
    throw new ApiError(
      'forbidden',
      `${actor.name} has the role ${actor.role}, and a token cannot have more.`,
    );
  // With no role asked for, the token rises and falls with its owner. An agent's never rises, and so never approves.
  const role = request.role ?? (actor.role === 'agent' ? 'agent' : 'admin');
  const lifeMs = lifeOf(request.expires, oidc);

  const token = newCredential(TOKEN_PREFIX);
  return inTransaction(db, async (transaction) => {
    const { name } = actor;
    const row = { name, role, groups: [], hash: hashOf(token), created_by: name, owner_id: id, label };
    const summary = await insertToken(transaction, row, lifeMs);
    // The label is free text, which the audit log never holds.
    const { groups, expires_at, owner } = summary;
    const detail = { id: summary.id, name, role: summary.role, groups, expires_at, ...owner };
    await appendAudit(transaction, { actor: name, action: 'token.created', detail });
    return { ...summary, token };
  });
}

function lifeOf(expires: string | undefined, settings: OidcSettings): number {
  if (expires === undefined) return defaultTokenLifeMs(settings);
  const ms = parseDuration(expires);
  const most = settings.token_max_expiry;
  if (!ms || ms > most)
    refuse(`The expiry is a duration such as 12h or 7d, of ${formatDuration(most)} at most.`);
  return ms;
}

function requirePerson({ name, person }: Actor): NonNullable<Actor['person']> {
  if (person) return person;
  throw new ApiError(
    'forbidden',
    `${name} did not sign in with single sign-on, and so has no personal tokens.`,
  );
}

function refuse(message: string): never {
  throw new ApiError('invalid_request', message);
}
