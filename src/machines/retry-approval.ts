// An approval is for one go at the work that it guards. An answer that would repeat that work takes someone who could have given it.
import type { RetryApproval } from '../protocol/events.js';
import type { ApprovalRules } from '../protocol/step-type.js';
import { allSteps, changesNothing, type Procedure, type Step } from '../spec/playbook.js';
import { stepsAfter, type Place } from './outline.js';

/** The part of a run's facts that says which approvals guard its steps. */
export interface ApprovalFacts {
  readonly procedure: Procedure;
  readonly parent?: { readonly retryApproval?: RetryApproval | undefined };
}

/** Who may have this step run again. Undefined if any operator may. */
export function retryApprovalAt(facts: ApprovalFacts, place: Place): RetryApproval | undefined {
  const { step } = place;
  const steps = [step, ...(step.group ? allSteps(step.group) : [])];
  const own = givenBefore(steps).at(-1) ?? steps.findLast((each) => each.approvedUnder)?.approvedUnder;
  if (own) return asShown(own);
  return changesNothing(step) ? undefined : inheritedAt(facts, place);
}

/** After a restore, `resume` also lets the later steps run unasked, and any of them may have run since the backup. */
export function restoreApprovalAt(facts: ApprovalFacts, place: Place): RetryApproval | undefined {
  const own = retryApprovalAt(facts, place);
  if (own) return own;
  for (let at: Place | undefined = place; at; at = at.parent) {
    // The next item of a loop also runs the steps that are written before this one.
    if (at !== place && at.role !== 'loop') continue;
    const later = stepsAfter(facts.procedure, at).flatMap(({ step, inUndo }) => (inUndo ? [] : step));
    const [rules] = givenBefore(later);
    if (rules) return asShown(rules);
  }
  return undefined;
}

/** The rules of the approvals that guard these steps and are not among them, and so would not be asked again. */
function givenBefore(steps: readonly Step[]): ApprovalRules[] {
  const asked = new Set(steps.map(({ asks }) => asks?.approval));
  return steps.flatMap(({ approvedUnder: rules }) => (rules && !asked.has(rules) ? rules : []));
}

/** The steps of a destructive group or sub-run do its work. What takes a step back does not. */
function inheritedAt(facts: ApprovalFacts, { undoes, parent }: Place): RetryApproval | undefined {
  if (undoes) return undefined;
  if (!parent) return facts.parent?.retryApproval;
  return parent.step.approvedUnder ? asShown(parent.step.approvedUnder) : inheritedAt(facts, parent);
}

function asShown({ approvers, allowSelf }: ApprovalRules): RetryApproval {
  return { approvers, allow_self: allowSelf };
}
