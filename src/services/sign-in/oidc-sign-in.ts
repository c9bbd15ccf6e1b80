import { appendAudit } from '../../persistence/access/audit.js';
import { findPersonOf, savePerson, type Account } from '../../persistence/access/people.js';
import { deletePassesOf, revokeTokensOf } from '../../persistence/access/tokens.js';
import { inTransaction } from '../../persistence/transaction.js';
import { SecretStoreError } from '../../persistence/vault/secret-command.js';
import type { Db } from '../../persistence/database.js';
import { messageOf } from '../../protocol/errors.js';
import { OIDC_PATHS } from '../../protocol/sign-in.js';
import { roleOfGroups } from '../../security/roles.js';
import type { OidcSettings } from '../../spec/oidc-keys.js';
import { accountOf, identityOfPerson, isPersonName, issuePass, type IssuedPass } from '../identities.js';
import { revocationEntries } from '../requests/personal-tokens.js';
import type { RequestServices } from '../requests/services.js';
import type { Challenge, Claims, ProviderOptions } from './provider.js';
import { SignInError } from './sign-in-error.js';

type Services = Pick<RequestServices, 'db' | 'vault' | 'env' | 'project' | 'log'>;

/** Turns what the provider says into a person and a session. It keeps nothing between the two halves of a sign-in. */
export class OidcSignIn {
  readonly #services: Services;

  constructor(services: Services) {
    this.#services = services;
  }

  /** Where to send the browser, and what it must bring back to `finish`. */
  async begin(): Promise<{ url: string; challenge: Challenge }> {
    // Imported late, so that no other command pays for loading openid-client.
    const { authorizationRequest } = await import('./provider.js');
    return authorizationRequest(await this.#providerOptions());
  }

  /** Takes the query that the provider sent the browser back with, and gives a session. */
  async finish(query: string, challenge: Challenge): Promise<IssuedPass> {
    const { db, project } = this.#services;
    const { redeemCode } = await import('./provider.js');
    const options = await this.#providerOptions();
    const claims = await redeemCode(options, query, challenge);
    const { settings } = options;
    if (!/^\P{Cc}{1,255}$/u.test(claims.sub) || !claims.sub.isWellFormed())
      throw new SignInError('unusable_claims', 'The claim sub is not a text of 1 to 255 characters.');
    const account = accountOf(claims.iss, claims.sub);
    const groups = groupsIn(claims, settings);
    if (settings.allowed_groups?.some((group) => groups.includes(group)) === false) {
      await shutOut(db, account);
      throw new SignInError('not_allowed', `The subject ${claims.sub} is in none of allowed_groups.`);
    }
    const name = nameIn(claims, settings);
    const standing = { role: roleOfGroups(groups, project.auth), groups };
    return inTransaction(db, async (transaction) => {
      const person = await savePerson(transaction, account, name, standing);
      return issuePass(transaction, 'session', identityOfPerson(person), {
        detail: { ...account, ...standing },
      });
    });
  }

  /** Logs why a sign-in was refused, since the person is told only the kind of fault. */
  report({ refusal, message }: SignInError): void {
    this.#services.log.warn({ refusal, reason: message }, 'Refused a sign-in.');
  }

  async #providerOptions(): Promise<ProviderOptions> {
    const { db, vault, env, project } = this.#services;
    const { oidc: settings } = project.auth;
    if (!settings) throw new SignInError('misconfigured', 'The config has no auth.oidc.');
    const name = settings.client_secret;
    const secrets = await vault.readSecrets(db, [name]).catch((error: unknown) => {
      const refusal = error instanceof SecretStoreError ? 'secrets_unavailable' : 'misconfigured';
      throw new SignInError(refusal, `The secret ${name} cannot be read: ${messageOf(error)}`);
    });
    const clientSecret = secrets.get(name)?.trim();
    if (!clientSecret)
      throw new SignInError(
        'misconfigured',
        `The secret ${name} is not set. Run: playbook secret set ${name}`,
      );
    return { settings, clientSecret, env, redirectUri: `${project.publicUrl}${OIDC_PATHS.callback}` };
  }
}

function nameIn(claims: Claims, { name_claim: key }: OidcSettings): string {
  const name = claims[key];
  if (typeof name !== 'string')
    throw new SignInError(
      'unusable_claims',
      `The claim ${key} is missing, or is not text. Check name_claim and scopes. There are: ${Object.keys(claims).join(', ')}.`,
    );
  if (!isPersonName(name))
    throw new SignInError(
      'unusable_claims',
      `The claim ${key} of the subject ${claims.sub} cannot be an actor's name.`,
    );
  if (key === 'email' && String(claims.email_verified) === 'false')
    throw new SignInError(
      'unusable_claims',
      `The email address of the subject ${claims.sub} is not verified.`,
    );
  return name;
}

/** Providers leave the claim out for someone with no groups, and some write a lone group without a list. */
function groupsIn(claims: Claims, { groups_claim: key }: OidcSettings): string[] {
  const groups = [claims[key] ?? []].flat();
  if (groups.every(isGroupName)) return [...new Set(groups)];
  throw new SignInError(
    'unusable_claims',
    `The claim ${key} of the subject ${claims.sub} is not a list of names.`,
  );
}

function isGroupName(group: unknown): group is string {
  return typeof group === 'string' && /^[^\p{Cc}\p{Cs}]+$/u.test(group);
}

/** Someone who may no longer sign in keeps nothing that an earlier sign-in gave them. */
async function shutOut(db: Db, account: Account): Promise<void> {
  const person = await findPersonOf(db, account);
  if (!person) return;
  await inTransaction(db, async (transaction) => {
    const sessions = await deletePassesOf(transaction, person);
    const tokens = await revokeTokensOf(transaction, person);
    const entries = revocationEntries('the runtime', tokens, sessions > 0 ? person : undefined);
    if (entries.length > 0) await appendAudit(transaction, ...entries);
  });
}
