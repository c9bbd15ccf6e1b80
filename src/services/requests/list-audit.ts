import { readAuditListing } from '../../persistence/access/audit.js';
import type { Db } from '../../persistence/database.js';
import { AUDIT_ACTIONS, type AuditListing, type AuditQuery } from '../../protocol/admin-api.js';
import { ApiError } from '../../protocol/errors.js';
import { parsePeriod } from '../../spec/written-time.js';
import { readCursor, readLimit, readName } from './list-runs.js';

export function listAudit(db: Db, query: AuditQuery): Promise<AuditListing> {
  const { action } = query;
  if (action && !AUDIT_ACTIONS.includes(action))
    throw new ApiError('invalid_request', `The action is one of ${AUDIT_ACTIONS.join(', ')}.`);
  return readAuditListing(db, {
    actor: readName('actor', query.actor),
    action,
    period: parsePeriod(query),
    before: readCursor(query.cursor),
    limit: readLimit(query.limit),
  });
}
