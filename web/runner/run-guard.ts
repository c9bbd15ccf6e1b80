import { ApiError } from '#protocol/errors';

/** Wraps a client, so that the page hears of it if one of its requests finds the run gone. The request still fails. */
export type RunGuard = <Client extends object>(client: Client) => Client;

/** A run is gone once it has been deleted or closed to this actor. Any request may be the first to be told. */
export function createRunGuard(runId: string, ongone: (message: string) => void): RunGuard {
  function notice(error: unknown): never {
    const isMissing = error instanceof ApiError && error.code === 'run_not_found';
    // A request may be about another run too.
    if (isMissing && error.message.toLowerCase().includes(runId.toLowerCase())) ongone(error.message);
    throw error;
  }

  return (client) =>
    new Proxy(client, {
      get(target, key) {
        const member: unknown = Reflect.get(target, key);
        if (typeof member !== 'function') return member;
        return (...args: unknown[]): unknown => {
          const result: unknown = member.apply(target, args);
          return result instanceof Promise ? result.catch(notice) : result;
        };
      },
    });
}
