import type { Failure } from '../protocol/errors.js';
import { RERUN_QUESTION_ID, type Command, type EventBody, type Prompt } from '../protocol/events.js';
import type { Freeze } from '../protocol/freeze.js';
import { limitOf } from '../protocol/host.js';
import { isJsonObject, stringifyJson, type JsonObject } from '../protocol/json.js';
import type { RunOutcome, StepOutcome } from '../protocol/states.js';
import type { ApprovalRules } from '../protocol/step-type.js';
import { formatTarget } from '../protocol/target.js';
import { yieldsSecret, type Procedure } from '../spec/playbook.js';
import type { Scope } from '../spec/scope.js';
import { commandOf, itemsText, omitsTarget } from './about-step.js';
import { confirmQuestion } from './confirmation.js';
import { emptyDecision, type Changes, type Decision, type PromptRecord, type RunEnding } from './decision.js';
import { attemptOf, type Attempt, type Effect, type RunFailure } from './effects.js';
import type { Conclusion, Evaluator } from './evaluator.js';
import {
  failureQuestion,
  freezeQuestion,
  pauseQuestion,
  recoveryQuestion,
  restoreQuestion,
  undoQuestion,
  withRulesAtRisk,
  type OperatorQuestion,
} from './operator-questions.js';
import { holdsBlock, stepsAfter, typeAt, type Place } from './outline.js';
import { stepAt } from './page-steps.js';
import type { PreparedStep } from './prepare-step.js';
import {
  keptChecksBefore,
  keptValuesIn,
  reviewQuestion,
  withKeptNotes,
  type KeptQuestion,
} from './rerun/kept-questions.js';
import { keptSecretsIn } from './rerun/kept-steps.js';
import { retryApprovalAt } from './retry-approval.js';
import { outputsOf, type StepRecord } from './step-records.js';
import { timeoutsAfter, timeoutsAround, type Clocks } from './written-timeouts.js';

/** Turns the charts' effects, which name steps only by position, into one decision's rows, events, launches and stops. */
export class Recorder {
  readonly decision: Decision;
  readonly now: number;
  /** The steps that began in this decision, by position. */
  readonly prepared = new Map<string, PreparedStep>();
  /** The end of the output of each attempt that ended in this decision, by position. */
  readonly lastLines = new Map<string, readonly string[]>();
  conclusion: Conclusion | undefined;
  /** Those that hold the run in this decision. */
  freezes: readonly Freeze[] = [];
  readonly #evaluator: Evaluator;
  readonly #clocks: Clocks;
  readonly #newId: () => string;
  readonly #changes: Changes;
  /** Where each step is in `changes.steps`, by position. A step that changes twice is written once. */
  readonly #rowIndexes = new Map<string, number>();

  constructor(evaluator: Evaluator, clocks: Clocks, newId: () => string, now: number) {
    this.decision = emptyDecision(now);
    this.now = now;
    this.#evaluator = evaluator;
    this.#clocks = clocks;
    this.#newId = newId;
    this.#changes = this.decision.changes;
  }

  record(effect: Exclude<Effect, { type: `evaluate.${string}` }>): void {
    const evaluator = this.#evaluator;
    const { facts, scopes, records, kept } = evaluator;
    const changes = this.#changes;
    switch (effect.type) {
      case 'run.started':
        return void changes.events.push({
          event: 'run_started',
          playbook: facts.playbook.ref,
          actor: facts.run.actor,
          title: facts.playbook.title,
          step_count: facts.procedure.steps.length,
          parent_run_id: facts.parent?.runId,
          parent_step_id: facts.parent?.stepId,
        });
      case 'run.overdue':
        return void changes.events.push({ event: 'run_overdue' });
      case 'askReview':
        // The question belongs to the run itself, so it has no position.
        return this.#openPrompt(
          { position: '', attempt: 1, stepId: RERUN_QUESTION_ID },
          reviewQuestion(kept.doubted, facts.secrets, this.now),
        );
      case 'run.ended': {
        const { outputs = {}, report = null } = this.conclusion ?? {};
        const { code, rejected, retryAt } = effect.failure ?? {};
        // An abort at a pause cancels the root, so the parent needs no other word of it.
        const fatal = effect.failure?.fatal === true && code !== 'cancelled';
        if (facts.procedure.lock) changes.lock = { action: 'release' };
        return endRun(changes, effect.outcome, {
          outputs,
          report,
          error: this.#explain(effect.failure),
          fatal: fatal || evaluator.unknownOutcomeFailure(records.within('')) !== null,
          rejected,
          retryAt,
          stopsUndoing: evaluator.hasStoppedUndoing || undefined,
        });
      }
      case 'finally.started':
        return scopes.setOutcome(
          effect.owner === '' ? undefined : evaluator.placeAt(effect.owner),
          effect.outcome,
        );
      case 'block.ended': {
        // The run's own outcome is known only as it concludes, and a loop's items have each ended as a block.
        const group = evaluator.rules && effect.owner !== '' ? evaluator.placeAt(effect.owner) : undefined;
        if (!group || group.role === 'loop') return undefined;
        return evaluator.rules?.blockEnded(group, effect.outcome, () => scopes.atEnd(group, effect.outcome));
      }
      case 'askPaused':
      case 'askUndo':
      case 'askConfirm':
      case 'askFreeze':
        return this.#askBefore(effect, evaluator.placeAt(effect.position));
      case 'withdraw':
        if (records.find(effect.position)?.state !== 'awaiting_input')
          changes.events.push({ event: 'input_withdrawn', step_id: evaluator.placeAt(effect.position).path });
        return void changes.withdrawPrompts.push(attemptOf(effect));
      case 'step.dropped':
      case 'step.declined':
        return this.#endUnbegun(effect, evaluator.placeAt(effect.position));
      default:
        return this.#recordForStep(effect, records.at(effect), evaluator.placeAt(effect.position));
    }
  }

  #recordForStep(effect: Extract<Effect, Attempt>, record: StepRecord, place: Place): void {
    const { step } = place;
    const attempt = attemptOf(effect);
    switch (effect.type) {
      case 'step.started':
        return this.#start(record, place);
      case 'step.postponed':
        this.#evaluator.rules?.postponed(place, attempt);
        return void this.#changes.events.push({ event: 'step_postponed', step_id: record.stepId });
      case 'step.waits': {
        const { deadline, failure } = effect;
        this.#changes.events.push({
          event: 'step_waiting',
          step_id: record.stepId,
          reason: failure ? (step.poll ? 'until' : 'retry') : 'sleep',
          wake_at: new Date(deadline ?? this.now).toISOString(),
          error: failure ?? undefined,
        });
        // The result of an attempt that will be repeated is not the step's result.
        return this.#write({
          ...record,
          state: 'running',
          error: failure,
          result: undefined,
          shown: undefined,
        });
      }
      case 'step.ended':
        return this.#end(effect, record, place);
      case 'ask':
        return this.#ask(record, place, effect.deadline);
      case 'askRecovery':
      case 'askRestore': {
        // The step's row stays `failed:interrupted` while this question is open.
        const questionOf = effect.type === 'askRestore' ? restoreQuestion : recoveryQuestion;
        return this.#openPrompt(record, questionOf(this.#evaluator.facts, place, record.error));
      }
      case 'askFailure': {
        // So does its row stay failed.
        const failed = {
          error: record.error as Failure,
          lastLines: this.lastLines.get(place.position) ?? [],
        };
        return this.#openPrompt(record, failureQuestion(this.#evaluator.facts, place, failed));
      }
      case 'startSubrun':
        return this.#startSubrun(record, place);
      case 'expire':
        return void this.#changes.expirePrompts.push(attempt);
      case 'execute': {
        const resolved = this.#preparedFor(record, 'resolved');
        return void this.decision.launches.push({ step, ...attempt, startedAt: record.startedAt, resolved });
      }
      case 'stop':
      case 'abandon': {
        const terms = { abandon: effect.type === 'abandon', timedOut: effect.timedOut };
        if (record.subrunId === null) this.decision.stops.push(attempt);
        else this.#changes.cancelSubruns.push({ id: record.subrunId, ...terms });
      }
    }
  }

  #start(record: StepRecord, place: Place): void {
    const { position, stepId, index, type, target, attempt, about } = record;
    const { event } = this.prepared.get(position) ?? {};
    if (event?.type === 'ENTER' && attempt > 1) this.#changes.clearWithin.push(position);
    if (event?.type === 'FINISH') this.#evaluator.rules?.tried(place, attempt);
    else this.#evaluator.rules?.started(place, record);
    this.#changes.events.push({
      event: 'step_started',
      step_id: stepId,
      step_index: index,
      type,
      target,
      attempt,
      item: this.#shownItem(place),
      step_count: event?.type === 'ENTER' && !event.block.converses ? event.block.size : undefined,
      name: about?.name,
      description: about?.description,
      command: about?.command,
    });
    this.#write({ ...record, state: 'running', startedAt: record.startedAt ?? this.now });
  }

  #shownItem(place: Place): string | number | bigint | boolean | undefined {
    const item = place.role === 'item' ? this.#evaluator.scopes.itemAt(place) : undefined;
    return typeof item === 'object' ? undefined : item;
  }

  /** Asks about a step that has not begun, and shows it as it would run. */
  #askBefore(
    effect: Attempt & { readonly type: 'askPaused' | 'askUndo' | 'askConfirm' | 'askFreeze' },
    place: Place,
  ): void {
    const evaluator = this.#evaluator;
    const { facts } = evaluator;
    const step = stepAt(place, evaluator.page);
    const prepared = evaluator.preview(effect, this.now);
    const { event, resolved, question: own } = prepared;
    const shell = resolved?.carried ?? evaluator.page.shellOf(step.target.written);
    const fault = (event.type === 'FINISH' && event.failure) || undefined;
    const question = {
      askPaused: () => pauseQuestion(facts.procedure, place, fault),
      askFreeze: () => freezeQuestion(facts.procedure, place, this.freezes),
      askUndo: () => undoQuestion(place, { isKept: evaluator.doubtAbout(place) === 'kept', fault }),
      askConfirm: () => confirmQuestion(evaluator, place, { fault, shell, instructions: own?.question }),
    }[effect.type]();
    const next_step = this.#asItWouldRun(place, prepared);
    // A manual step's instructions are in the question.
    const shown = own && effect.type === 'askConfirm' ? { ...next_step, command: {} } : next_step;
    this.#openPrompt({ ...attemptOf(effect), stepId: place.path }, { ...question, next_step: shown });
  }

  #asItWouldRun(place: Place, { resolved, command, items }: PreparedStep): NonNullable<Prompt['next_step']> {
    const evaluator = this.#evaluator;
    const [{ facts }, step] = [evaluator, stepAt(place, evaluator.page)];
    const scope = (values: JsonObject): Scope => evaluator.scopes.at(place).with(values);
    const target = resolved ? formatTarget(resolved.target) : step.target.written;
    const keys = (): Command => {
      if (items) return { items: itemsText(facts, step, items) };
      if (step.script && !resolved)
        return { [step.type.scriptKey ?? '']: facts.secrets.redact(step.script.written).trimEnd() };
      return resolved && !facts.oracle ? commandOf(facts, step, resolved, scope(resolved.with)) : {};
    };
    return {
      type: typeAt(place),
      target,
      ...(omitsTarget(place, target) && { omits_target: true as const }),
      command: command ?? keys(),
      destructive: step.destructive && place.role !== 'loop',
      is_clean_up: place.inUndo || place.inFinally,
    };
  }

  /** A step that the operator declines gets a row, with the failure of its last attempt. One that is dropped has one only from an earlier attempt. */
  #endUnbegun(effect: Extract<Effect, { type: 'step.dropped' | 'step.declined' }>, place: Place): void {
    const { records } = this.#evaluator;
    const earlier = records.find(place.position);
    if (effect.type === 'step.declined') this.#evaluator.open(effect);
    else if (earlier?.state !== 'running') return;
    const record = records.at(place);
    if (effect.failure)
      return this.#end({ state: 'failed:cancelled', failure: effect.failure }, record, place);
    // Its start time tells it from a step that its `when` skipped, which a rerun may run.
    this.#end(
      { state: 'skipped', failure: earlier?.error ?? null },
      { ...record, startedAt: this.now },
      place,
    );
  }

  #end(
    { state, failure }: { state: StepOutcome; failure: RunFailure | null },
    last: StepRecord,
    place: Place,
  ): void {
    // A step that is skipped after it has failed has no result.
    const isVoid = state === 'skipped' && last.result !== undefined;
    const open = isVoid ? { ...last, result: undefined, shown: undefined, secretId: null } : last;
    const { result } = open;
    const { kept } = this.prepared.get(place.position) ?? {};
    const code = place.step.type.startsProcess && isJsonObject(result) ? result.exit_code : undefined;
    const tolerated = open.tolerated || (kept !== undefined && failure !== null);
    const record = endStep(
      this.#changes,
      { ...this.#withSecretId(open, place), tolerated },
      { state, error: this.#explain(failure) },
      {
        name: open.about?.name,
        item: kept && this.#shownItem(place),
        kept: kept && true,
        kept_from: kept?.finishedAt ? new Date(kept.finishedAt).toISOString() : undefined,
        exit_code: typeof code === 'number' ? code : undefined,
      },
    );
    this.#write(record);
    if (result !== undefined && !holdsBlock(place))
      this.#evaluator.resultBytes += Buffer.byteLength(stringifyJson(result));
    this.#evaluator.scopes.remember(place, record);
    this.#evaluator.settleCarried(record);
    const { rules } = this.#evaluator;
    if (kept) rules?.kept(place, this.#evaluator.kept.from(place));
    else if (state === 'completed' && place.role !== 'loop') rules?.completed(place);
  }

  #ask(record: StepRecord, place: Place, expiresAt: number | null): void {
    const { facts, kept } = this.#evaluator;
    const question = this.#preparedFor(record, 'question');
    const shown = keptValuesIn(facts.procedure, kept, place, place.step.configReads);
    const checks = question.approval ? keptChecksBefore(facts.procedure, kept, place) : [];
    const secretNames = question.reason === 'secret' ? place.step.names : [];
    const { called } = this.prepared.get(record.position) ?? {};
    const ofCall = called && { next_step: this.#asItWouldRun(called.place, called) };
    this.#openPrompt(
      record,
      { ...withKeptNotes(question, { shown, checks }, this.now), ...ofCall },
      {
        expiresAt,
        secretNames,
      },
    );
    this.#write({ ...record, state: 'awaiting_input' });
  }

  /** What an approver is shown beside the question: the rules, the destructive steps to come, the timeouts and the limit. */
  #approvalAt(position: string, rules: ApprovalRules): NonNullable<Prompt['approval']> {
    const place = this.#evaluator.placeAt(position);
    const { facts } = this.#evaluator;
    const around = timeoutsAround(facts, place.parent, this.#clocks, this.now);
    const timeouts = [...around, ...timeoutsAfter(facts, place)];
    const limit = limitOf(facts.hosts);
    return {
      approvers: rules.approvers,
      min_approvals: rules.minApprovals,
      allow_self: rules.allowSelf,
      destructive_steps: stepsAfter(facts.procedure, place).flatMap(({ path, step }) =>
        step.destructive ? path : [],
      ),
      ...(timeouts.length > 0 && { timeouts }),
      ...(limit && { limit }),
    };
  }

  #openPrompt(
    step: Attempt & { readonly stepId: string },
    { approval, ...question }: KeptQuestion | OperatorQuestion,
    { expiresAt = null, secretNames = [] }: Partial<PromptRecord> = {},
  ): void {
    const forApprover = approval && { approval: this.#approvalAt(step.position, approval) };
    const place = step.position === '' ? undefined : this.#evaluator.placeAt(step.position);
    const labels = place && this.#evaluator.labelsAt(place);
    const risked = (place && this.#evaluator.rules?.riskedBySkipping(place)) ?? [];
    const asked = withRulesAtRisk(question, risked);
    const prompt = { step_id: step.stepId, prompt_id: this.#newId(), ...labels, ...asked, ...forApprover };
    this.#changes.events.push({ event: 'awaiting_input', ...prompt });
    this.#changes.openPrompts.push({
      ...attemptOf(step),
      prompt,
      approval: approval ?? null,
      expiresAt,
      secretNames,
    });
  }

  #startSubrun(record: StepRecord, place: Place): void {
    const { facts, unsettledRestore: restoredAt } = this.#evaluator;
    const { playbook, inputs } = this.#preparedFor(record, 'subrun');
    const keptInputs = [...place.step.withReads]
      .map(
        ([name, reads]) => [name, keptValuesIn(facts.procedure, this.#evaluator.kept, place, reads)] as const,
      )
      .filter(([, values]) => values.length > 0);
    const kept = this.#evaluator.kept.forSubrun(
      place,
      Object.fromEntries(keptInputs),
      this.#evaluator.rules?.takeCarried(place),
    );
    const keptSecrets = keptSecretsIn(playbook.runtime as Procedure, kept ?? []).map((secret) => ({
      ...secret,
      value: facts.secrets.byId(secret.id) ?? null,
    }));
    const [id, { stepId, startedAt }] = [this.#newId(), record];
    const timeouts = timeoutsAround(facts, place, this.#clocks, this.now);
    const retryApproval = retryApprovalAt(facts, place);
    const caller = { ...attemptOf(record), stepId, startedAt, timeouts, restoredAt, retryApproval };
    const isGuided = this.#evaluator.guidesSubrun(place);
    this.#changes.startSubruns.push({ id, playbook, inputs, kept, keptSecrets, caller, isGuided });
    this.#write({ ...record, subrunId: id });
  }

  #write(record: StepRecord): void {
    const { steps } = this.#changes;
    const index = this.#rowIndexes.get(record.position) ?? steps.length;
    this.#rowIndexes.set(record.position, index);
    const about = steps[index]?.about;
    steps[index] = about && !record.about ? { ...record, about } : record;
    this.#evaluator.records.put(record.about ? { ...record, about: undefined } : record);
  }

  #preparedFor<Key extends keyof PreparedStep>(
    { position }: Attempt,
    key: Key,
  ): NonNullable<PreparedStep[Key]> {
    const value = this.prepared.get(position)?.[key];
    if (!value) throw new Error(`Step ${position} was prepared with no ${key}.`);
    return value;
  }

  /** Names the step in which a failure began, if it has come up from further in. */
  #explain(failure: RunFailure | null): Failure | null {
    if (!failure) return null;
    const { position, code, message } = failure;
    const source =
      position === undefined || (failure.fatal && code === 'cancelled')
        ? ''
        : `Step ${this.#evaluator.placeAt(position).path} failed: `;
    return { code, message: source + message };
  }

  #withSecretId(record: StepRecord, { step, role }: Place): StepRecord {
    const { secrets } = this.#evaluator.facts;
    const { result } = record;
    if (result === undefined || role === 'loop') return record;
    // A secret answer was sealed when it was accepted. A `default_to` in its place was not.
    if (yieldsSecret(step.type)) {
      const secretId =
        typeof result === 'string' && secrets.byId(result) !== undefined ? result : secrets.keep(result);
      return { ...record, result: secretId, secretId };
    }
    return step.sensitive ? { ...record, secretId: secrets.keep(result) } : record;
  }
}

/** Adds the step's `step_completed` event, and returns the row that goes with it. */
export function endStep(
  { events, now }: Changes,
  step: StepRecord,
  { state, error }: { state: StepOutcome; error: Failure | null },
  more: Pick<
    Extract<EventBody, { event: 'step_completed' }>,
    'name' | 'item' | 'exit_code' | 'kept' | 'kept_from'
  > = {},
): StepRecord {
  const [outputs, usage] = [outputsOf(step), step.usage ?? undefined];
  events.push({
    event: 'step_completed',
    step_id: step.stepId,
    state,
    outputs,
    by_hand: step.isByHand || undefined,
    usage,
    error: error ?? undefined,
    ...more,
  });
  return { ...step, state, error, finishedAt: now };
}

export function endRun(changes: Changes, state: RunOutcome, ending: RunEnding): void {
  const { outputs, error, report } = ending;
  Object.assign(changes, { state, ending });
  changes.events.push({
    event: 'run_completed',
    state,
    outputs,
    error: error ?? undefined,
    report: report ?? undefined,
  });
}
