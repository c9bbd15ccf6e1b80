// Every method that acts for someone passes through here. A method that has no row in a table below does not compile,
// and is not there to be called.
import type { AdminApi } from '../../protocol/admin-api.js';
import type { PlaybookApi, WatchOptions } from '../../protocol/api.js';
import type { PersonalTokenApi } from '../../protocol/sign-in.js';
import type { ConsoleApi } from '../requests/console-api-for.js';
import { withCursorsOpened, withCursorsSealed } from './cursors.js';
import type { Reader } from './reader.js';

/** How a method is kept from showing what `permissions.read` hides. */
export type ReadCheck =
  /** Its first argument is a run's id. It is called only if the actor may read that run. */
  | 'run'
  /** The same for a stream, which also ends when the actor no longer may. */
  | 'stream'
  /** It finds playbooks only through `services.catalogue`, which has only those that the actor may read. */
  | 'catalogue'
  /** It reads the rows of many runs or playbooks, and filters them by `services.reader`. */
  | 'filter'
  /** It shows nothing of any playbook or run, or it is only for admins. */
  | 'none';

export type ReadChecks<Api> = { readonly [Method in keyof Api]-?: ReadCheck };

export const API_CHECKS: ReadChecks<PlaybookApi & AdminApi & PersonalTokenApi> = {
  startRun: 'catalogue',
  getRun: 'run',
  exportRun: 'run',
  exportLog: 'run',
  getSource: 'run',
  uploadArtifact: 'none',
  listArtifacts: 'run',
  readArtifact: 'run',
  listRuns: 'filter',
  listRefusals: 'filter',
  listTriggers: 'catalogue',
  pauseTrigger: 'catalogue',
  resumeTrigger: 'catalogue',
  getConsequences: 'run',
  answer: 'run',
  cancel: 'run',
  abandon: 'run',
  pause: 'run',
  rerun: 'run',
  planRerun: 'run',
  watch: 'stream',
  listPlaybooks: 'catalogue',
  getPlaybook: 'catalogue',
  getPlaybookStats: 'filter',
  createToken: 'none',
  listTokens: 'none',
  revokeTokens: 'none',
  setSecret: 'none',
  listSecrets: 'none',
  removeSecret: 'none',
  readAudit: 'none',
  listAudit: 'none',
  createPersonalToken: 'none',
  listPersonalTokens: 'none',
  revokePersonalToken: 'none',
};

export const CONSOLE_CHECKS: ReadChecks<ConsoleApi> = {
  inbox: 'filter',
  overview: 'filter',
  flow: 'catalogue',
  plan: 'catalogue',
  replay: 'run',
  actors: 'run',
  playbookAccess: 'catalogue',
  runAccess: 'run',
  runGuide: 'run',
  runDeadlines: 'run',
  findRunId: 'filter',
};

type Method = (...args: unknown[]) => unknown;

/** The methods in `checks`, each behind its check. For each call, `apiOf` makes the API from what the actor may read. */
export function guard<Api>(
  checks: ReadChecks<Api>,
  readerOf: () => Promise<Reader>,
  apiOf: (reader: Reader) => NoInfer<Api>,
): Api {
  const methodOf = (reader: Reader, name: string): Method => apiOf(reader)[name as keyof Api] as Method;

  async function call(name: string, check: ReadCheck, args: readonly unknown[]): Promise<unknown> {
    const reader = await readerOf();
    if (check === 'run') await reader.requireRun(args[0] as string);
    const opened = await Promise.all(args.map((argument) => withCursorsOpened(reader, argument)));
    return withCursorsSealed(reader, await methodOf(reader, name)(...opened));
  }

  async function* stream(name: string, runId: string, options: WatchOptions = {}): AsyncIterable<unknown> {
    const reader = await readerOf();
    const open = (signal: AbortSignal | undefined): AsyncIterable<unknown> =>
      methodOf(reader, name)(runId, { ...options, signal }) as AsyncIterable<unknown>;
    yield* (await reader.openStream(runId, options.signal, open)) ?? [];
  }

  const methods = Object.entries<ReadCheck>(checks).map(([name, check]) => [
    name,
    check === 'stream'
      ? (runId: string, options?: WatchOptions) => stream(name, runId, options)
      : (...args: unknown[]) => call(name, check, args),
  ]);
  return Object.fromEntries(methods) as Api;
}
