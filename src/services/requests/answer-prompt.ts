import type { WarmRun } from '../../actors/driver/warm-runs.js';
import {
  concealAmendment,
  concealReply,
  isOffered,
  learnRotatedSecrets,
  type AnsweredRun,
  type ReplyServices,
} from '../../actors/secrets/replies.js';
import type { ClaimRun } from '../../actors/worker/run-claimer.js';
import { hashOfShown } from '../../analysis/forecast/consequences.js';
import type { Mail, ReviewChoice, StoredReply } from '../../machines/decision.js';
import { attemptOf } from '../../machines/effects.js';
import { staysPaused, type Choice } from '../../machines/operator-questions.js';
import { placeAt, type Place } from '../../machines/outline.js';
import { readAliases } from '../../persistence/access/people.js';
import { appendAudit } from '../../persistence/access/audit.js';
import { holdArtifacts } from '../../persistence/artifacts/run-artifacts.js';
import type { Db } from '../../persistence/database.js';
import { postCancelIfNew, readUnreadCancels } from '../../persistence/runs/cancel-requests.js';
import { saveShown } from '../../persistence/runs/consequences.js';
import { auditEntryOfOverride, insertOverride, type FreezeOverride } from '../../persistence/runs/freezes.js';
import { announceMail } from '../../persistence/runs/inbox.js';
import { rootOf } from '../../persistence/runs/lineage.js';
import { lockRuns, lockWithRoot, peekAtRun, type LockedRun } from '../../persistence/runs/locked-run.js';
import { readPromptsOfTree, setPauseIfNew } from '../../persistence/runs/pauses.js';
import {
  initiatorOf,
  readAwaiting,
  readInitiator,
  readOpenPrompts,
  recordAnswer,
  type Answer,
  type OpenPrompt,
  type Question,
} from '../../persistence/runs/prompts.js';
import { findInSubruns } from '../../persistence/runs/steps.js';
import { retryOnDeadlock } from '../../persistence/transaction.js';
import type { Actor, Party } from '../../protocol/actor.js';
import type { AnswerRequest } from '../../protocol/api.js';
import { artifactsIn } from '../../protocol/artifact.js';
import { ApiError } from '../../protocol/errors.js';
import { abortCancels, isRuntimeQuestion, repeatingChoice } from '../../protocol/events.js';
import { requireRunId, runNotFound } from '../../protocol/identifiers.js';
import { stringifyJson } from '../../protocol/json.js';
import { LIMITS } from '../../protocol/limits.js';
import { hasEnded } from '../../protocol/states.js';
import { splitStepId } from '../../protocol/step-path.js';
import type { Reply } from '../../protocol/step-type.js';
import { requireMayAnswer, requireMayOperate, requireMayRepeat } from '../../security/permissions.js';
import { mayBeSame, type Aliases } from '../../security/same-person.js';
import { takesFiles } from '../../spec/short-forms.js';
import { checkSecret, checkValue } from '../../spec/value-schema.js';
import { amendmentOf, notOffered, refuseUnsignedEdit } from './amendments.js';
import { holdingsFor } from './artifacts.js';
import { freezesOfRun, overrideOf } from './freezes.js';
import { consequencesChanged, requireShown, type Shown } from './get-consequences.js';
import type { RequestServices } from './services.js';

/** Returns once the answer is stored. */
export async function answerPrompt(
  services: RequestServices,
  actor: Actor,
  runId: string,
  request: AnswerRequest,
): Promise<void> {
  const { server } = services.workers;
  const addressed = requireRunId(runId);
  await refuseUnsignedEdit(services, request);
  const shown =
    request.consequences_hash === undefined ? undefined : await requireShown(services, addressed, request);
  const answerInRows = (claim?: ClaimRun): Promise<void> =>
    answerUnderLock(services, actor, addressed, request, { claim, shown }).catch(async (error: unknown) => {
      // The step may be named as `logs` and `export` name it. A step of the run itself with that path comes first.
      const isUnknown = error instanceof ApiError && error.code === 'not_waiting';
      const found = isUnknown && (await findInSubruns(services.db, addressed, request.step_id));
      if (!found) throw error;
      const step_id = `${found.subrunId}/${found.ownId}`;
      return answerUnderLock(services, actor, addressed, { ...request, step_id }, { claim, shown });
    });
  if (!server) return retryOnDeadlock(answerInRows);
  // What the worker remembers may be out of date, so only the rows can refuse an answer.
  const check = (warm: WarmRun): Promise<Answer | undefined> =>
    answerFromMemory(services, actor, warm, request).catch(() => undefined);
  if (!shown && (await server.answerIfWarm(addressed, check))) return;
  // A claim is rolled back with its transaction, so each try makes its own.
  await retryOnDeadlock(() => server.withDirectClaim(answerInRows));
}

/** Accepts an answer under the run's row lock, so of two at once the second finds the prompt closed. */
async function answerUnderLock(
  services: RequestServices,
  actor: Actor,
  addressed: string,
  given: AnswerRequest,
  { claim, shown }: { claim?: ClaimRun | undefined; shown?: Shown | undefined } = {},
): Promise<void> {
  const { subrunId, ownId } = splitStepId(given.step_id);
  const request = { ...given, step_id: ownId };
  const runId = subrunId ?? addressed;
  if (services.project.secretCommand) await askStoreIfFreeText(services, actor, runId, request);
  const others = await services.db.transaction().execute(async (db) => {
    // An abort before a step cancels the root, and runs are locked in one order.
    const { run, root } =
      request.value === 'abort' ? await lockWithRoot(db, runId) : { run: (await lockRuns(db, [runId]))[0] };
    if (!run?.lineage.includes(addressed)) {
      throw subrunId ? notWaiting(`Run ${addressed} has no sub-run ${subrunId}.`) : runNotFound(addressed);
    }
    requireMayOperate(actor, run.run_groups);
    const open = await findPrompt(db, run, request);
    if (await isAboutToClose({ ...services, db }, run, open)) throw notWaiting('The run is being cancelled.');
    const initiator =
      open.approval || open.prompt.retry_approval ? await readInitiator(db, run.lineage) : undefined;
    const answer = await answerTo({ ...services, db }, { run, open, initiator, shown }, actor, request);
    if (shown) await keepShown(db, run, shown);
    const goesOnInFreeze = open.prompt.reason === 'freeze' && request.value !== 'abort';
    const override = goesOnInFreeze && (await liftFreezes({ ...services, db }, run, actor, request, answer));
    if (takesFiles(open.prompt.schema)) {
      const rules = { rootRunId: rootOf(run.lineage), code: 'invalid_answer' } as const;
      const holdings = await holdingsFor(db, actor, artifactsIn(request.value), rules);
      await holdArtifacts(db, { runId, stepId: ownId }, holdings);
    }
    if (answer.mail && !(run.worker_id === null && (await claim?.(db, run.id)))) await announceMail(db, run);
    await recordAnswer(db, run.lineage, answer);
    if (override) await appendAudit(db, auditEntryOfOverride(actor.name, run.id, override));
    if (goesOnInFreeze) return readPromptsOfTree(db, rootOf(run.lineage), 'freeze');
    if (root && abortCancels(open.prompt))
      await postCancelIfNew(db, root, { actor: actor.name, abandon: false });
    if (open.prompt.reason !== 'paused') return [];
    await setPauseIfNew(
      db,
      rootOf(run.lineage),
      staysPaused(open.prompt, request.value as Choice),
      actor.name,
    );
    return request.value === 'continue' ? readPromptsOfTree(db, rootOf(run.lineage), 'paused') : [];
  });
  // The whole tree goes on. A question that has closed meanwhile, or that this actor may not answer, is left as it is.
  for (const { runId: other, prompt } of others) {
    const same = {
      ...given,
      consequences_hash: undefined,
      step_id: prompt.step_id,
      prompt_id: prompt.prompt_id,
    };
    await retryOnDeadlock(() => answerUnderLock(services, actor, other, same)).catch((error: unknown) => {
      if (!(error instanceof ApiError)) throw error;
    });
  }
}

/** Free text may hold a secret's new value, which only the store knows. Its command must not run under the run's lock. */
async function askStoreIfFreeText(
  services: RequestServices,
  actor: Actor,
  runId: string,
  { step_id, value, comment, script, values }: AnswerRequest,
): Promise<void> {
  const run = await peekAtRun(services.db, runId);
  if (!run?.uses_secrets) return;
  const prompts = await readOpenPrompts(services.db, run.lineage);
  const prompt = prompts.find((open) => open.prompt.step_id === step_id)?.prompt;
  // The answer to a secret prompt is sealed whole, and its comment is dropped.
  if (!prompt || prompt.reason === 'secret') return;
  if (!comment && !script && !values && (value === undefined || isOffered(prompt, value))) return;
  requireMayOperate(actor, run.run_groups);
  await learnRotatedSecrets(services, run);
}

/** `continue` is refused while a freeze holds the run. `override` lifts those that do, with its comment as the reason. */
async function liftFreezes(
  services: Pick<RequestServices, 'db' | 'project'>,
  { lineage }: LockedRun,
  actor: Actor,
  { value, comment }: AnswerRequest,
  { received }: Answer,
): Promise<FreezeOverride | undefined> {
  const override = overrideOf(await freezesOfRun(services, rootOf(lineage)), {
    actor,
    reason: value === 'override' ? comment : undefined,
    how:
      value === 'override'
        ? 'This `override` has no comment. Answer again, with the reason as the comment.'
        : 'Answer `override`, with the reason as the comment.',
  });
  if (override) await insertOverride(services.db, rootOf(lineage), override);
  return override && { ...override, reason: received.comment ?? '' };
}

/** Another question's answer may have come since the consequences were worked out, and would have changed them. */
async function keepShown(db: Db, { id, lineage }: LockedRun, shown: Shown): Promise<void> {
  const open = new Set((await readAwaiting(db, [rootOf(lineage)])).map(({ prompt_id }) => prompt_id));
  if (!shown.openPromptIds.every((each) => open.has(each))) throw consequencesChanged();
  await saveShown(db, id, shown.hash, shown.consequences);
}

/** The answer, if it would close a prompt of this run that has had no reply. The commit checks that it has had none. */
async function answerFromMemory(
  services: ReplyServices,
  actor: Actor,
  { run: { stored }, prompts }: WarmRun,
  request: AnswerRequest,
): Promise<Answer | undefined> {
  requireMayOperate(actor, stored.runGroups);
  const asked = prompts.find(
    ({ prompt }) =>
      prompt.step_id === request.step_id && prompt.prompt_id === (request.prompt_id ?? prompt.prompt_id),
  );
  // Sealing a secret needs the run's lock, and so do changing a pause, lifting a freeze and taking a file.
  if (
    !asked ||
    ['secret', 'paused', 'confirm', 'freeze'].includes(asked.prompt.reason) ||
    takesFiles(asked.prompt.schema)
  )
    return undefined;
  const run = { id: stored.id, lineage: [stored.id], uses_secrets: false, environment: stored.environment };
  const question = { run, open: { replies: [], answers: [], ...asked }, initiator: initiatorOf(stored) };
  const answer = await answerTo(services, question, actor, request);
  return answer.mail && answer;
}

/** Throws unless the question takes this value from this actor. With no value, only the rules for every answer apply. */
export function requireMayReply(
  actor: Actor,
  { prompt, approval, replies }: Pick<Question, 'prompt' | 'approval' | 'replies'>,
  {
    value,
    initiator,
    aliases,
  }: { value?: unknown; initiator: Party | undefined; aliases: Aliases | undefined },
): void {
  const isActor = (party: Party | undefined): boolean =>
    Boolean(aliases && party && mayBeSame(aliases, party));
  requireMayAnswer(actor, { reason: prompt.reason, approval, isInitiator: isActor(initiator) });
  if (value === repeatingChoice(prompt)) requireMayRepeat(actor, prompt, isActor(initiator));
  // Someone who has approved may still think again and reject.
  const earlier = value === 'approve' ? replies.find(isActor) : undefined;
  if (earlier) throw alreadyApproved(actor, earlier);
}

/** Checks that the actor may give this reply, and works out all that is to be stored for it. */
async function answerTo(
  services: ReplyServices,
  {
    run,
    open,
    initiator,
    ...seen
  }: { run: AnsweredRun; open: Question; initiator: Party | undefined; shown?: Shown | undefined },
  actor: Actor,
  request: AnswerRequest,
): Promise<Answer> {
  const { prompt_id, step_id, reason } = open.prompt;
  const aliases = needsSomeoneElse(open) ? await readAliases(services.db, actor) : undefined;
  const value = request.value === undefined ? open.prompt.default : request.value;
  requireMayReply(actor, open, { value, initiator, aliases });
  const given = replyTo(open, actor, request);
  const amendment = amendmentOf(open.prompt, actor, request);
  const amended = amendment && (await concealAmendment(services, run, open.prompt, amendment));
  const { stored: reply, shown: masked } = await concealReply(services, run, open, given);
  const shown = amended ? { ...masked, detail: amended.detail } : masked;
  const replies = [
    ...open.replies,
    open.approval && actor.person ? { personId: actor.person.id, ...reply } : reply,
  ];
  const needed = open.approval && reply.value === 'approve' ? open.approval.minApprovals - replies.length : 0;
  const mail =
    needed <= 0
      ? mailOf(open, replies, { slot: amended?.slot, note: reason === 'confirm' ? shown.comment : undefined })
      : undefined;
  // Audit entries are never deleted, so they hold no free text, which might be a secret.
  const isChoice = reason !== 'prompt' && reason !== 'secret';
  const consequences_hash = seen.shown?.hash;
  const detail = {
    step_id,
    prompt_id,
    reason,
    ...(isChoice && { value: reply.value }),
    ...((reason === 'approval' || seen.shown) && {
      shown: seen.shown ? 'consequences' : 'question',
      shown_hash: consequences_hash ?? hashOfShown(open.prompt),
    }),
  };
  const action =
    reason !== 'approval' ? 'run.answered' : reply.value === 'approve' ? 'run.approved' : 'run.rejected';
  return {
    replies,
    mail,
    recorded: [
      ...open.answers,
      { reason, actor: actor.name, ...shown, consequences_hash, at: new Date().toISOString() },
    ],
    received: {
      event: 'input_received',
      step_id,
      prompt_id,
      actor: actor.name,
      ...shown,
      consequences_hash,
      approvals_needed: mail ? undefined : needed,
    },
    auditEntry: { actor: actor.name, action, run_id: run.id, detail },
  };
}

async function findPrompt(db: Db, run: LockedRun, request: AnswerRequest): Promise<OpenPrompt> {
  if (hasEnded(run.state)) throw notWaiting(`The run has ended as ${run.state}.`);
  const prompts = await readOpenPrompts(db, run.lineage);
  const open = prompts.find(({ prompt }) => prompt.step_id === request.step_id);
  if (!open) {
    const waiting = prompts.map(({ prompt }) => prompt.step_id).join(', ');
    throw notWaiting(
      `Step ${request.step_id} is not waiting for an answer.${waiting && ` The run waits at: ${waiting}.`}`,
    );
  }
  if (request.prompt_id !== undefined && request.prompt_id !== open.prompt.prompt_id) {
    throw new ApiError(
      'stale_prompt',
      `That prompt has closed, and step ${request.step_id} now asks another. Read the run again.`,
    );
  }
  if (open.overdue) throw notWaiting(`The question of step ${request.step_id} has timed out.`);
  return open;
}

/** Whether a cancel that is on its way will close the question. One in a clean-up stays open, unless that is abandoned. */
async function isAboutToClose(
  { db, playbooks }: ReplyServices,
  run: LockedRun,
  open: OpenPrompt,
): Promise<boolean> {
  let position: string | null = open.position;
  let isCleanUp = false;
  for (const { version, callerPosition, unread } of open.hasUnreadCancel
    ? await readUnreadCancels(db, run.lineage)
    : []) {
    const { runtime } = await playbooks.getThrough(db, version);
    const place: Place | undefined = position && runtime ? placeAt(runtime, position) : undefined;
    isCleanUp ||= place !== undefined && (place.inFinally || place.inUndo);
    if (unread.some(({ abandon }) => abandon !== false || !isCleanUp)) return true;
    position = callerPosition;
  }
  return false;
}

/** Whether the question may be closed to someone because they started the run, or have answered it already. */
function needsSomeoneElse({ approval, prompt, replies }: Question): boolean {
  return replies.length > 0 || approval?.allowSelf === false || prompt.retry_approval?.allow_self === false;
}

function alreadyApproved({ name }: Actor, earlier: Party): ApiError {
  const as = earlier.actor === name ? '' : `, as ${earlier.actor}`;
  return new ApiError(
    'already_approved',
    `${name} has already approved${as}. The step needs someone else's approval.`,
  );
}

function replyTo({ prompt }: Question, actor: Actor, request: AnswerRequest): Reply {
  const value = request.value === undefined ? prompt.default : request.value;
  if (value === undefined)
    throw new ApiError('invalid_answer', `Step ${prompt.step_id} has no default. Give a value.`);
  const bytes = Buffer.byteLength(stringifyJson(value)) + Buffer.byteLength(request.comment ?? '');
  if (bytes > LIMITS.answerBytes) {
    throw new ApiError('too_large', `An answer may be ${LIMITS.answerBytes / 2 ** 20} MiB at most.`);
  }
  if (prompt.confirm && !Object.hasOwn(prompt.effects ?? {}, String(value))) throw notOffered(prompt, value);
  const problem = (prompt.reason === 'secret' ? checkSecret : checkValue)(prompt.schema, value);
  if (problem)
    throw new ApiError('invalid_answer', `The answer does not fit step ${prompt.step_id}: it ${problem}.`);
  return { actor: actor.name, value, comment: request.comment };
}

function mailOf(
  open: Question,
  replies: readonly StoredReply[],
  more: { slot?: string | undefined; note?: string | undefined },
): Mail {
  const [{ reason }, [{ value, actor } = { value: null, actor: '' }]] = [open.prompt, replies];
  if (reason === 'rerun') return { type: 'review', choice: value as ReviewChoice };
  return isRuntimeQuestion(open.prompt)
    ? { type: 'recovery', ...attemptOf(open), choice: value as Choice, reason, actor, ...more }
    : { type: 'answer', ...attemptOf(open), replies };
}

function notWaiting(message: string): ApiError {
  return new ApiError('not_waiting', message);
}
