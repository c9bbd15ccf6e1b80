import { isDeepStrictEqual } from 'node:util';
import { appendAudit } from '../persistence/access/audit.js';
import {
  findPerson,
  findPersonOf,
  savePerson,
  type Account,
  type Person,
} from '../persistence/access/people.js';
import {
  deletePass,
  findActorIfTokenLive,
  findPassIfLive,
  hasHadUsers,
  insertPass,
  isSignedIn,
} from '../persistence/access/tokens.js';
import type { Db } from '../persistence/database.js';
import type { PassKind } from '../persistence/tables.js';
import { inTransaction } from '../persistence/transaction.js';
import type { Actor } from '../protocol/actor.js';
import type { JsonObject } from '../protocol/json.js';
import { hashOf, isSameSecret, newCredential, TOKEN_PREFIX } from '../security/credentials.js';

const MINUTE_MS = 60_000;
const LIFE_MS: Readonly<Record<PassKind, number>> = {
  session: 12 * 60 * MINUTE_MS,
  link: 60 * MINUTE_MS,
  stream: 5 * MINUTE_MS,
};

const ADMIN: Actor = { name: 'admin', role: 'admin' };

/** An actor, and the hash of the token that authenticated it, if a token of this runtime did. */
export interface Identity extends Actor {
  readonly tokenHash?: string | undefined;
}

export interface IssuedPass {
  readonly token: string;
  readonly expires_at: string;
}

/** Resolves a token or a pass to an actor. Nothing is cached, so a revocation takes effect at once on every replica. */
export class Identities {
  readonly #db: Db;
  #adminHash: string | undefined;

  constructor(db: Db) {
    this.#db = db;
  }

  acceptAsAdmin(token: string): void {
    this.#adminHash = hashOf(token);
  }

  async ofToken(token: string): Promise<Identity | undefined> {
    const tokenHash = hashOf(token);
    if (this.#isAdmin(tokenHash)) return { ...ADMIN, tokenHash };
    const actor = token.startsWith(TOKEN_PREFIX)
      ? await findActorIfTokenLive(this.#db, tokenHash)
      : undefined;
    return actor && { ...actor, tokenHash };
  }

  /** A sign-in link works once, so looking it up deletes it. */
  async ofPass(kind: PassKind, token: string, runId: string | null = null): Promise<Identity | undefined> {
    const pass = await findPassIfLive(this.#db, kind, hashOf(token));
    if (!pass || pass.run_id !== runId || (kind === 'link' && !(await deletePass(this.#db, pass.hash))))
      return undefined;
    if (pass.person_id !== null) {
      const person = await findPerson(this.#db, pass.person_id);
      return person && identityOfPerson(person);
    }
    const identity = { ...pass.actor, tokenHash: pass.token_hash ?? undefined };
    if (pass.token_hash === null || this.#isAdmin(pass.token_hash)) return identity;
    // A pass from a personal token follows the token's owner, as the token does.
    const bearer = await findActorIfTokenLive(this.#db, pass.token_hash);
    return bearer && (bearer.person ? { ...bearer, tokenHash: pass.token_hash } : identity);
  }

  /** The person whom a trusted proxy names. The role and groups are the proxy's, and are not stored. */
  async ofProxied(actor: Actor, account: Account): Promise<Identity | undefined> {
    if (!isPersonName(actor.name)) return undefined;
    const { id, name } =
      (await findPersonOf(this.#db, account, actor.name)) ??
      (await inTransaction(this.#db, (transaction) => savePerson(transaction, account, actor.name)));
    return { ...actor, name, person: { id, via: 'proxy' } };
  }

  /** Whether what let this actor in still holds. It does not for a person whose groups have changed since, or who has stopped being an admin. */
  async isLive({ tokenHash, person, role, groups = [] }: Identity): Promise<boolean> {
    const isUnchanged = (now: Pick<Actor, 'role' | 'groups'> | undefined): boolean =>
      now !== undefined &&
      (!person || (isDeepStrictEqual(now.groups, groups) && (role !== 'admin' || now.role === 'admin')));
    if (person?.via === 'sign_in')
      return (await isSignedIn(this.#db, person)) && isUnchanged(await findPerson(this.#db, person.id));
    if (tokenHash === undefined || this.#isAdmin(tokenHash)) return true;
    return isUnchanged(await findActorIfTokenLive(this.#db, tokenHash));
  }

  issue(kind: PassKind, identity: Identity, runId: string | null = null): Promise<IssuedPass> {
    return inTransaction(this.#db, (transaction) => issuePass(transaction, kind, identity, { runId }));
  }

  async end(token: string): Promise<void> {
    await deletePass(this.#db, hashOf(token));
  }

  /** A one-time sign-in code for the administrator. Undefined once anyone has signed in or been given a token. */
  async firstLink(): Promise<string | undefined> {
    if (await hasHadUsers(this.#db)) return undefined;
    return (await this.issue('link', { ...ADMIN, tokenHash: this.#adminHash })).token;
  }

  #isAdmin(tokenHash: string): boolean {
    return this.#adminHash !== undefined && isSameSecret(tokenHash, this.#adminHash);
  }
}

/** Call it last in a transaction. `detail` is for the audit log, which records each session. */
export async function issuePass(
  db: Db,
  kind: PassKind,
  { name, role, groups, tokenHash, person }: Identity,
  { runId = null, detail = {} }: { runId?: string | null; detail?: JsonObject },
): Promise<IssuedPass> {
  const token = newCredential();
  const pass = {
    hash: hashOf(token),
    kind,
    actor: { name, role, groups },
    token_hash: tokenHash ?? null,
    person_id: person?.via === 'sign_in' ? person.id : null,
    run_id: runId,
  };
  const expiry = await insertPass(db, pass, LIFE_MS[kind]);
  if (kind === 'session') await appendAudit(db, { actor: name, action: 'session.started', detail });
  return { token, expires_at: expiry.toISOString() };
}

export function identityOfPerson({ id, name, role, groups }: Person): Identity {
  return { name, role, groups, person: { id, via: 'sign_in' } };
}

/** The config and an ID token may differ in a slash after the host, so the issuer is stored as the URL parser writes it. */
export function accountOf(issuer: string, subject: string): Account {
  return { issuer: new URL(issuer).href, subject };
}

/** A name must not pass for a trigger's, or for someone else's by characters that cannot be seen. */
export function isPersonName(name: string): boolean {
  return /^(?!trigger:)[^\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]{1,200}$/iu.test(name) && name === name.trim();
}
