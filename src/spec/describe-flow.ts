import type { Flow, FlowStep } from '../protocol/flow.js';
import { scanTemplate } from './expression/scan-template.js';
import {
  allSteps,
  toleratesFailure,
  withSubplaybooks,
  type Block,
  type Loop,
  type Step,
} from './playbook.js';

/** Nothing is evaluated, so a loop appears once and both sides of each condition are there. */
export function describeFlow(block: Block | undefined): Flow {
  return { steps: block?.steps.map(flowStepOf) ?? [], finally: block?.finally.map(flowStepOf) ?? [] };
}

function flowStepOf(step: Step): FlowStep {
  const { group, agent, loop, undo, target } = step;
  return {
    id: step.id,
    name: step.name && withUnknownsMarked(step.name.written),
    type: step.type.type,
    target: target.kind === 'local' ? undefined : withUnknownsMarked(target.written),
    branches: agent ? 'tools' : group?.parallel ? 'parallel' : undefined,
    asks: asksOf(step),
    destructive: step.destructive,
    when: (step.when ?? loop?.when)?.source.trim(),
    loop: loop && loopText(loop),
    calls: step.subplaybook?.ref,
    notes: notesOf(step),
    undo: undo && flowStepOf(undo),
    // A model's turn and the approvals of its calls are steps too, but its author did not write them.
    ...describeFlow(agent && group ? { ...group, steps: group.steps.filter(({ tool }) => tool) } : group),
  };
}

/** A plan writes what is not known yet in the same way. */
function withUnknownsMarked(template: string): string {
  return scanTemplate(template)
    .map((part) => (part.kind === 'expression' ? `⟨${part.text.trim()}⟩` : part.text))
    .join('');
}

function asksOf({ asks, tool, type, confirm }: Step): FlowStep['asks'] {
  if (asks?.approval || tool?.needsApproval) return 'approval';
  return 'ask' in type || confirm ? 'answer' : undefined;
}

function loopText({ items: { form }, as = 'item', concurrency, maxFailures }: Loop): string {
  const count = form?.kind === 'list' ? form.items.length : undefined;
  const list = form?.kind === 'value' ? form.source.trim() : count ? `a list of ${count}` : 'a list';
  return [
    `${as} in ${list}`,
    concurrency > 1 && `${concurrency} at a time`,
    maxFailures > 0 && `${maxFailures} may fail`,
  ]
    .filter(Boolean)
    .join(', ');
}

function notesOf(step: Step & { readonly evenIfFailed?: boolean }): string[] {
  const { asks, confirm, poll, retry, onError, subplaybook, tool } = step;
  const { approvers = [], minApprovals = 1 } = asks?.approval ?? {};
  const called = subplaybook ? withSubplaybooks(subplaybook) : [];
  const notes = [
    minApprovals > 1 && `${minApprovals} people`,
    approvers.length > 0 && `from ${approvers.join(' or ')}`,
    tool?.needsApproval && 'each call is approved first',
    confirm && !('ask' in step.type) && 'asks first',
    poll && `until ${poll.until.source.trim()}`,
    retry && `up to ${retry.attempts} attempts`,
    onError.action === 'ask' && 'asks if it fails',
    toleratesFailure(onError) && !tool && 'may fail',
    step.evenIfFailed && 'even if its step fails',
    called.some(({ runtime }) => runtime && allSteps(runtime).some(({ destructive }) => destructive)) &&
      'has destructive steps',
  ];
  return notes.filter((note) => typeof note === 'string');
}
