import pg from 'pg';

/** Postgres's code for a write in a read-only transaction. */
export const READ_ONLY = '25006';

/** A statement that was prepared before its tables were made anew, as `pg_restore --clean` does, fails for good. */
export function isStalePlan({ code, routine, message }: pg.DatabaseError): boolean {
  return code === '0A000'
    ? routine === 'RevalidateCachedQuery'
    : code === 'XX000' && message.startsWith('cache lookup failed');
}

const outages = new WeakSet<Error>();

/** Whether a query failed because the database or the way to it was lost, even if it is back by now. */
export function isOutage(error: unknown): boolean {
  return error instanceof Error && outages.has(error);
}

/** Marks a query's error for `isOutage`. pg reports a lost connection as a plain `Error`, which could be any bug. */
export function noteIfOutage(error: unknown): unknown {
  const isLoss =
    error instanceof pg.DatabaseError
      ? // A broken connection, no room for one, a shutdown or restart, a transaction that idled too long, a standby.
        /^(08|53300|57P|25P03|25006)/.test(error.code ?? '') || isStalePlan(error)
      : !(error instanceof TypeError || error instanceof RangeError);
  if (isLoss && error instanceof Error) outages.add(error);
  return error;
}

/** Whether Postgres has as many connections as it allows, in all or for this user or database. */
export function isOutOfConnections(error: unknown): boolean {
  if (error instanceof AggregateError) return error.errors.some(isOutOfConnections);
  return error instanceof pg.DatabaseError && error.code === '53300';
}

/** Whether Postgres refused the statement itself, so that sending it again cannot help. */
export function isBadStatement(error: unknown): boolean {
  // Bad data, a broken constraint, a bad statement, a program limit.
  return error instanceof pg.DatabaseError && /^(22|23|42|54)/.test(error.code ?? '');
}

/** Whether Postgres rolled the transaction back to end a deadlock. Nothing of it was kept, and a second try is likely to pass. */
export function isDeadlock(error: unknown): boolean {
  return error instanceof pg.DatabaseError && error.code === '40P01';
}
