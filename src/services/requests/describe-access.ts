// Tells the console what not to offer. There are no rules here: each answer comes from calling the check that the
// request itself would meet, and keeping the words of its refusal.
import { readAliases } from '../../persistence/access/people.js';
import { readLatestRerun, readRerunSubject } from '../../persistence/runs/load-run.js';
import { peekAtRun, type LockedRun } from '../../persistence/runs/locked-run.js';
import { readAwaitingWithRules, readInitiator } from '../../persistence/runs/prompts.js';
import { readToleratedSteps } from '../../persistence/runs/steps.js';
import type { Actor } from '../../protocol/actor.js';
import type { PlaybookAccess, QuestionAccess, Refusal, RunAccess } from '../../protocol/console.js';
import { ApiError } from '../../protocol/errors.js';
import { asksAboutFailure } from '../../protocol/events.js';
import { requireRunId, runNotFound } from '../../protocol/identifiers.js';
import { hasEnded } from '../../protocol/states.js';
import { requireMayOperate } from '../../security/permissions.js';
import { requireMayReply } from './answer-prompt.js';
import { requireMayCancel } from './cancel-run.js';
import { requireMayPauseTriggers } from './pause-trigger.js';
import { requireMayRerun } from './rerun.js';
import type { ReaderServices } from './services.js';
import { requireMayStart } from './start-run.js';

/** The answers that have rules of their own. */
const GUARDED_CHOICES = ['approve', 'retry', 'resume'];

type Check = (actor: Actor) => unknown;

export async function playbookAccess(
  services: ReaderServices,
  actor: Actor,
  ref: string,
): Promise<PlaybookAccess> {
  await services.config.refresh();
  const playbook = await services.catalogue.find(ref);
  return {
    start: await refusalOf(actor, (who) => requireMayStart(who, playbook)),
    triggers: await refusalOf(actor, (who) => requireMayPauseTriggers(who, playbook)),
  };
}

export async function runAccess(services: ReaderServices, actor: Actor, runId: string): Promise<RunAccess> {
  const { db, reader } = services;
  const run = await peekAtRun(db, requireRunId(runId));
  if (!run) throw runNotFound(runId);
  if (!hasEnded(run.state)) {
    const questions = await readAwaitingWithRules(db, run.lineage);
    const holdsFailure = questions.some(({ prompt }) => asksAboutFailure(prompt));
    return {
      stop: await refusalOf(actor, (who) => requireMayCancel(who, run)),
      abandon: await refusalOf(actor, (who) => requireMayCancel(who, run, { abandon: true })),
      questions: await questionsAccess(services, actor, run, questions),
      tolerated_steps: holdsFailure ? await readToleratedSteps(db, run.id) : undefined,
    };
  }

  const [subject, latest] = await Promise.all([readRerunSubject(db, run.id), readLatestRerun(db, run.id)]);
  const rerun = await refusalOf(actor, async (who) => {
    requireMayRerun(who, subject, services.home);
    const { ref } = await services.playbooks.get(subject.version);
    await services.config.refresh();
    requireMayStart(who, await services.catalogue.find(ref));
  });
  const isShown = latest && (await reader.mayReadRun(latest.id));
  return {
    rerun,
    questions: {},
    latest_rerun: isShown ? { run_id: latest.id, state: latest.state } : undefined,
    tolerated_steps: await readToleratedSteps(db, run.id),
  };
}

async function questionsAccess(
  { db }: ReaderServices,
  actor: Actor,
  { lineage }: LockedRun,
  questions: Awaited<ReturnType<typeof readAwaitingWithRules>>,
): Promise<RunAccess['questions']> {
  if (questions.length === 0) return {};
  const [initiator, aliases] = await Promise.all([readInitiator(db, lineage), readAliases(db, actor)]);
  const access: Record<string, QuestionAccess> = {};
  for (const question of questions) {
    const refusalOfValue = (value?: string): Promise<Refusal> =>
      refusalOf(actor, (who) => {
        requireMayOperate(who, question.runGroups);
        requireMayReply(who, question, { value, initiator, aliases });
      });
    const any = await refusalOfValue();
    const choices: Record<string, Refusal> = {};
    if (!any) for (const value of GUARDED_CHOICES) choices[value] = await refusalOfValue(value);
    access[question.prompt.prompt_id] = { any, choices };
  }
  return access;
}

/** A viewer's own refusal does not say who may, so a viewer is told what would stop them as an operator too. */
async function refusalOf(actor: Actor, check: Check): Promise<Refusal> {
  const refusal = await messageIfRefused(actor, check);
  if (refusal === undefined || actor.role !== 'viewer') return refusal;
  const further = await messageIfRefused({ ...actor, role: 'operator' }, check);
  return `Your role may only read. ${further ?? 'An operator can do this.'}`;
}

async function messageIfRefused(actor: Actor, check: Check): Promise<Refusal> {
  try {
    await check(actor);
    return undefined;
  } catch (error) {
    if (error instanceof ApiError && error.status < 500) return error.message;
    throw error;
  }
}
