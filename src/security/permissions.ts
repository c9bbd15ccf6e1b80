import type { Actor } from '../protocol/actor.js';
import { ApiError } from '../protocol/errors.js';
import { repeatingChoice, type Prompt, type PromptReason } from '../protocol/events.js';
import type { Freeze } from '../protocol/freeze.js';
import type { ApprovalRules } from '../protocol/step-type.js';

const OPERATING_ROLES = ['operator', 'agent', 'admin'];

/** Whether the actor passes each of these `permissions.read`. Being allowed to run or approve does not count. */
export function mayRead(actor: Actor, readGroups: readonly (readonly string[])[]): boolean {
  return actor.role === 'admin' || readGroups.every((allowed) => isInAny(actor, allowed));
}

export function mayOperate(actor: Actor, runGroups: readonly (readonly string[])[]): boolean {
  const isInGroups = actor.role === 'admin' || runGroups.every((allowed) => isInAny(actor, allowed));
  return isInGroups && OPERATING_ROLES.includes(actor.role);
}

/** Throws unless the actor may start, answer and cancel under the `permissions.run` of each of these playbooks. */
export function requireMayOperate(actor: Actor, runGroups: readonly (readonly string[])[]): void {
  if (mayOperate(actor, runGroups)) return;
  if (!mayOperate(actor, [])) refuse(`${actor.name} is a ${actor.role}, and may only read.`);
  const groups = runGroups.find((allowed) => !isInAny(actor, allowed)) ?? [];
  refuse(`Only members of ${groups.join(', ')} may start, answer or cancel this playbook.`);
}

const FOR_PEOPLE: Partial<Record<PromptReason, string>> = {
  approval: 'an approval',
  manual: 'a manual step',
  recovery: 'a recovery prompt',
  failure: 'the question about a failure',
  paused: 'the question of a paused run',
  undo: 'the question whether to undo a step',
  confirm: 'the question whether to run a step',
  freeze: 'the question of a run in a freeze',
};

export function isForPeople(reason: PromptReason): boolean {
  return FOR_PEOPLE[reason] !== undefined;
}

/** Throws unless the actor may answer this prompt. An admin is bound by an approval's rules like anyone else. */
export function requireMayAnswer(
  actor: Actor,
  prompt: {
    readonly reason: PromptReason;
    readonly approval: ApprovalRules | null;
    /** Whether the actor may be whoever started the run. */
    readonly isInitiator: boolean;
  },
): void {
  const { reason, approval, isInitiator } = prompt;
  if (actor.role === 'agent' && FOR_PEOPLE[reason])
    refuse(`An agent may not answer ${FOR_PEOPLE[reason]}. Ask a person.`);
  if (approval && !isInAny(actor, approval.approvers)) {
    refuse(`Only members of ${approval.approvers.join(', ')} may answer this approval.`);
  }
  if (approval && !approval.allowSelf && isInitiator) {
    refuse(
      `${actor.name} started this run, and the step has allow_self: false. Someone else must answer, or cancel the run.`,
    );
  }
}

/** Running a destructive step again takes someone who could have approved it. */
export function requireMayRepeat(actor: Actor, prompt: Prompt, isInitiator: boolean): void {
  const rules = prompt.retry_approval;
  const rule = `Destructive work could be repeated, so only someone who could have approved it may ${repeatingChoice(prompt)} the step`;
  if (rules && !isInAny(actor, rules.approvers))
    refuse(`${rule}: a member of ${rules.approvers.join(', ')}.`);
  if (rules && !rules.allow_self && isInitiator)
    refuse(`${rule}. ${actor.name} started this run, and the approval has allow_self: false.`);
}

/** An edit can run anything on the step's target, so not even an admin's token has it unless the playbook says so. */
export function requireMayEdit(actor: Actor, editors: readonly string[]): void {
  if (actor.isLocal || (editors.length > 0 && isInAny(actor, editors))) return;
  refuse(
    editors.length > 0
      ? `Only members of ${editors.join(', ')} may edit this playbook's scripts.`
      : 'Nobody may edit a script through a server unless the playbook has `permissions: { edit: [GROUP] }`.',
  );
}

/** As with an approval, it takes a person, and an admin is bound like anyone else. */
export function requireMayOverride(actor: Actor, freeze: Freeze): void {
  if (actor.role === 'agent') refuse('An agent may not override a freeze. Ask a person.');
  if (!mayOverride(actor, freeze))
    refuse(`Only members of ${freeze.override_groups.join(', ')} may override the freeze "${freeze.name}".`);
}

export function mayOverride(actor: Actor, { override_groups: groups }: Freeze): boolean {
  return actor.role !== 'agent' && groups.length > 0 && isInAny(actor, groups);
}

/** Giving up a clean-up leaves hosts half changed, so like an approval it is for a person to decide. */
export function requireMayAbandon({ role }: Actor): void {
  if (role === 'agent') refuse("An agent may not abandon a run's clean-up. Ask a person.");
}

export function requireAdmin({ name, role }: Actor): void {
  if (role !== 'admin')
    refuse(
      `${name} has the role ${role}. Only an admin may manage tokens and secrets, or read the audit log.`,
    );
}

/** A personal token that could make another would never have to expire. */
export function requireMayCreateTokens({ person }: Actor): void {
  if (person?.via === 'personal_token')
    refuse(
      'A personal token cannot make tokens. Sign in to the console with single sign-on, and make one there.',
    );
}

/** The same actor, acting through a program: it may do no more than before, and never approve. */
export function asAgent<Who extends Actor>(actor: Who): Who {
  return ['operator', 'admin'].includes(actor.role) ? { ...actor, role: 'agent' } : actor;
}

function isInAny(actor: Actor, groups: readonly string[]): boolean {
  return groups.length === 0 || groups.some((group) => actor.groups?.includes(group));
}

function refuse(message: string): never {
  throw new ApiError('forbidden', message);
}
