import { setImmediate as nextTurn } from 'node:timers/promises';
import { planPlaybook, withFreezeWarning } from '../../analysis/plan.js';
import { unknown } from '../../analysis/unknown.js';
import { hostsForRun } from '../../inventory/hosts-for-run.js';
import { actorsIn, Replay } from '../../machines/replay.js';
import { readAliases } from '../../persistence/access/people.js';
import { findRunIds } from '../../persistence/access/readerships.js';
import { rootOf, runIdOf } from '../../persistence/runs/lineage.js';
import { readHistory } from '../../persistence/runs/load-run.js';
import {
  initiatorOf,
  promptSeenFrom,
  readAskedPrompts,
  type AskedPrompt,
  type Audience,
} from '../../persistence/runs/prompts.js';
import type { Actor } from '../../protocol/actor.js';
import type {
  Inbox,
  InboxItem,
  Plan,
  PlaybookAccess,
  RunAccess,
  RunDeadlines,
  RunGuide,
  RunReplay,
} from '../../protocol/console.js';
import { ApiError } from '../../protocol/errors.js';
import type { Flow } from '../../protocol/flow.js';
import { isShortRunId, requireRunId, runNotFound } from '../../protocol/identifiers.js';
import type { JsonObject } from '../../protocol/json.js';
import type { Overview } from '../../protocol/overview.js';
import { requireMayAnswer, requireMayOperate } from '../../security/permissions.js';
import { mayBeSame, type Aliases } from '../../security/same-person.js';
import { describeFlow } from '../../spec/describe-flow.js';
import type { Procedure } from '../../spec/playbook.js';
import { checkValue, schemaOfInput, withHostChoices } from '../../spec/value-schema.js';
import { playbookAccess, runAccess } from './describe-access.js';
import { getOverview } from './get-overview.js';
import { getGuide } from './get-source.js';
import { listDeadlines } from './list-deadlines.js';
import type { ReaderServices, RequestServices } from './services.js';

const INBOX_ITEMS = 1_000;
const COMMITS_REPLAYED = 2_000;
const EVENTS_PER_TURN = 50;

/** What only the console asks for. */
export interface ConsoleApi {
  inbox(): Promise<Inbox>;
  overview(): Promise<Overview>;
  flow(ref: string): Promise<Flow>;
  replay(runId: string): Promise<RunReplay>;
  /** The present alone, which costs the same however long the run has been. */
  actors(runId: string): Promise<Pick<RunReplay, 'live'>>;
  playbookAccess(ref: string): Promise<PlaybookAccess>;
  runAccess(runId: string): Promise<RunAccess>;
  runGuide(runId: string): Promise<RunGuide>;
  runDeadlines(runId: string): Promise<RunDeadlines>;
  /** The one run that this actor may read whose id begins with `start`. */
  findRunId(start: string): Promise<{ run_id: string }>;
  /** Inputs that do not fit are left unknown, since the form may be half filled in. */
  plan(ref: string, inputs: JsonObject, limit?: string): Promise<Plan>;
}

export function consoleApiFor(actor: Actor, services: ReaderServices): ConsoleApi {
  return {
    inbox: () => readInbox(services, actor),
    overview: () => getOverview(services, () => readInbox(services, actor)),
    async flow(ref) {
      await services.config.refresh();
      return describeFlow((await services.catalogue.find(ref)).runtime);
    },
    async plan(ref, inputs, limit) {
      await services.config.refresh();
      const playbook = await services.catalogue.find(ref);
      if (!playbook.runtime)
        throw new ApiError('not_runnable', `${playbook.ref} is a guide, so it has nothing to run.`);
      const hosts = await hostsForRun(services, playbook, { reading: 'recent', limit, inputs });
      const fitting = playbook.runtime.inputs.flatMap((input) => {
        const { name } = input;
        const schema = schemaOfInput(input);
        const value = Object.hasOwn(inputs, name) ? inputs[name] : undefined;
        return value === undefined
          ? []
          : [[name, checkValue(withHostChoices(schema, hosts), value) ? unknown(`inputs.${name}`) : value]];
      });
      return withFreezeWarning(
        planPlaybook(playbook, Object.fromEntries(fitting), hosts),
        services.project,
        playbook,
      );
    },
    replay: (runId) => replay(services, requireRunId(runId), COMMITS_REPLAYED),
    actors: async (runId) => ({ live: (await replay(services, requireRunId(runId), 0)).live }),
    playbookAccess: (ref) => playbookAccess(services, actor, ref),
    runAccess: (runId) => runAccess(services, actor, runId),
    runGuide: (runId) => getGuide(services, runId),
    runDeadlines: (runId) => listDeadlines(services, requireRunId(runId)),
    async findRunId(start) {
      const wanted = isShortRunId(start) ? start : requireRunId(start);
      const [run_id, other] = await findRunIds(services.db, wanted, await services.reader.readableIds());
      if (run_id === undefined) throw runNotFound(start);
      if (other === undefined) return { run_id };
      throw new ApiError('invalid_request', `More than one run's id begins with ${start}. Give more of it.`);
    },
  };
}

async function readInbox({ db, reader }: ReaderServices, actor: Actor): Promise<Inbox> {
  const items: InboxItem[] = [];
  const aliases = await readAliases(db, actor);
  const readerships = await reader.readableIds();
  for await (const asked of readAskedPrompts(db, (audience) => mayAnswer(actor, audience), readerships)) {
    if (!awaitsAnswerFrom(actor, aliases, asked)) continue;
    if (items.length === INBOX_ITEMS) return { items, is_cut: true };
    items.push(itemOf(asked));
  }
  return { items, is_cut: false };
}

/** Without `isInitiator`, the run is assumed to have been started by someone else. */
function mayAnswer(actor: Actor, { runGroups, reason, approval }: Audience, isInitiator = false): boolean {
  try {
    requireMayOperate(actor, runGroups);
    requireMayAnswer(actor, { reason, approval, isInitiator });
    return true;
  } catch {
    return false;
  }
}

function awaitsAnswerFrom(actor: Actor, aliases: Aliases, asked: AskedPrompt): boolean {
  return (
    mayAnswer(actor, asked, mayBeSame(aliases, initiatorOf(asked))) &&
    !asked.replies.some((reply) => mayBeSame(aliases, reply))
  );
}

function itemOf({ lineage, playbook, actor, askedAt, expiresAt, ...asked }: AskedPrompt): InboxItem {
  return {
    run_id: rootOf(lineage),
    playbook,
    actor,
    asked_at: askedAt.toISOString(),
    expires_at: expiresAt?.toISOString() ?? null,
    prompt: promptSeenFrom(rootOf(lineage), runIdOf(lineage), asked),
  };
}

async function replay(
  { db, playbooks }: RequestServices,
  runId: string,
  commits: number,
): Promise<RunReplay> {
  const history = await readHistory(db, runId, commits);
  if (!history) throw runNotFound(runId);
  const procedure = (await playbooks.get(history.version)).runtime as Procedure;
  const player = new Replay(procedure, history.createdAt.getTime());
  for (const [index, event] of history.machineEvents.entries()) {
    if (index % EVENTS_PER_TURN === 0) await nextTurn();
    player.play(event);
  }
  return { frames: player.frames, isCut: history.isCut, live: actorsIn(procedure, history.snapshot) };
}
