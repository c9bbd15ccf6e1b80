import type { Role } from './actor.js';
import type { PeriodQuery } from './api.js';
import type { JsonObject } from './json.js';

export interface TokenRequest {
  /** The actor that the token's bearer acts as. */
  readonly name: string;
  readonly role: Role;
  readonly groups?: readonly string[] | undefined;
  /** A duration such as `90d`. Left out, the token does not expire. */
  readonly expires?: string | undefined;
}

/** A personal token has the name, role and groups with which it would act now. */
export interface TokenSummary {
  readonly id: string;
  readonly name: string;
  readonly role: Role;
  readonly groups: readonly string[];
  readonly created_by: string;
  readonly created_at: string;
  readonly expires_at: string | null;
  readonly revoked_at: string | null;
  /** Whose personal token it is. Null for a token that an admin made. */
  readonly owner: { readonly issuer: string; readonly subject: string } | null;
  /** What its owner says that it is for. */
  readonly label: string | null;
}

export interface SecretSummary {
  readonly name: string;
  readonly created_at: string;
  readonly updated_at: string;
}

export const AUDIT_ACTIONS = [
  'run.started',
  'run.answered',
  'run.approved',
  'run.rejected',
  'run.paused',
  'run.cancelled',
  'run.abandoned',
  'freeze.overridden',
  'artifact.downloaded',
  'trigger.paused',
  'trigger.resumed',
  'session.started',
  'session.revoked',
  'token.created',
  'token.revoked',
  'secret.set',
  'secret.removed',
  'vault.rotated',
  'database.restored',
] as const;

export type AuditAction = (typeof AUDIT_ACTIONS)[number];

export interface AuditEntry {
  /** From 1, with no gaps. */
  readonly seq: number;
  readonly ts: string;
  readonly actor: string;
  readonly action: string;
  readonly run_id: string | null;
  readonly detail: JsonObject;
  /** Of this entry and the hash of the one before. */
  readonly hash: string;
}

export interface AuditPage {
  /** Oldest first. There are none once the last has been read. */
  readonly entries: readonly AuditEntry[];
  /** Where the chain ends, as of this page. */
  readonly head: Pick<AuditEntry, 'seq' | 'hash'>;
}

/** Which entries to list. An entry must match every filter that is given. */
export interface AuditQuery extends PeriodQuery {
  /** The exact name that they had then. */
  readonly actor?: string | undefined;
  readonly action?: AuditAction | undefined;
  /** 50 by default. */
  readonly limit?: number | undefined;
  readonly cursor?: string | undefined;
}

export interface AuditListing {
  /** Newest first. `playbook` is that of the entry's run or trigger, and is no part of what is hashed. */
  readonly entries: readonly (AuditEntry & { readonly playbook: string | null })[];
  readonly next_cursor: string | null;
}

/**
 * What only the role `admin` may do.
 *
 * @example
 * const { token } = await api.createToken({ name: 'ci', role: 'operator', expires: '90d' });
 */
export interface AdminApi {
  /** `token` is given this once, and is not stored. */
  createToken(request: TokenRequest): Promise<TokenSummary & { readonly token: string }>;
  listTokens(): Promise<{ readonly tokens: readonly TokenSummary[] }>;
  /** Revokes the token with this id, or all those with this name, and their sessions. A person's name, or a former one, also signs them out. */
  revokeTokens(nameOrId: string): Promise<{
    readonly tokens: readonly TokenSummary[];
    /** The person whom the name meant, under their name of today. */
    readonly person: { readonly name: string; readonly was_signed_in: boolean } | null;
  }>;
  setSecret(name: string, value: string): Promise<{ readonly replaced: boolean }>;
  listSecrets(): Promise<{ readonly secrets: readonly SecretSummary[] }>;
  removeSecret(name: string): Promise<void>;
  /** The whole chain, oldest first, to export it or to check it. */
  readAudit(page?: { readonly after?: number | undefined }): Promise<AuditPage>;
  listAudit(query?: AuditQuery): Promise<AuditListing>;
}
