import type { ASTNode } from '@marcbachmann/cel-js';
import { omitsTarget, showKeys } from '../machines/about-step.js';
import { isLaterTurn, ownerOf, placeAt, type Place } from '../machines/outline.js';
import type { KeptStep } from '../machines/rerun/kept-steps.js';
import type { RunFacts } from '../machines/run-facts.js';
import type { Plan, PlannedStep } from '../protocol/console.js';
import { limitOf, type Hosts } from '../protocol/host.js';
import type { StepLabels } from '../protocol/events.js';
import { freezeText } from '../protocol/freeze.js';
import { textOf, type Json, type JsonObject } from '../protocol/json.js';
import { withPlainPlaceholders } from '../protocol/page.js';
import { breachWarnings } from '../protocol/rules.js';
import { formatDuration } from '../spec/duration.js';
import { environment } from '../spec/expression/environment.js';
import { childrenOf, sourceOf, uncheckedBy } from '../spec/expression/syntax-tree.js';
import { freezesOfStart } from '../spec/freeze-windows.js';
import { inventoryVersion } from '../spec/hosts/used-part.js';
import { usesHosts } from '../spec/hosts/uses.js';
import { isManual, type Playbook, type Procedure, type Step } from '../spec/playbook.js';
import type { Project } from '../spec/project.js';
import type { Scope } from '../spec/scope.js';
import { Planner } from './planner.js';
import { choiceFor, SimulatedRun, type Pending } from './simulated-run.js';
import { factsForAnalysis, successOf } from './stand-ins.js';
import { isUnknown, resultName, unknown, UNKNOWN_VALUE, withVisibleMarks } from './unknown.js';

const MOST_STEPS = 2_000;

/** What is counted over a run and its sub-runs: the steps that may still be planned, and the rules that would break. */
interface Tally {
  steps: number;
  readonly warnings: string[];
}

/**
 * What would run if every step succeeded. An input that is not given is unknown, and so is every secret. With `kept`
 * it is the plan of a rerun.
 */
export function planPlaybook(
  playbook: Playbook,
  inputs: JsonObject,
  hosts: Hosts,
  kept?: readonly KeptStep[],
): Plan {
  const budget: Tally = { steps: MOST_STEPS, warnings: [] };
  const steps = walk(playbook, { given: inputs, kept }, hosts, budget);
  const { timeoutMs, finallyTimeoutMs, rules } = playbook.runtime as Procedure;
  const timeouts = [
    ...(timeoutMs === undefined ? [] : [`The run is stopped after ${formatDuration(timeoutMs)} of work.`]),
    ...(finallyTimeoutMs === undefined
      ? []
      : [`\`finally\` is stopped after ${formatDuration(finallyTimeoutMs)} of work.`]),
  ];
  const usesInventory = usesHosts(playbook.inventory) || playbook.inventory.vars.size > 0;
  const limit = limitOf(hosts);
  return {
    playbook: playbook.ref,
    version: playbook.version,
    ...(usesInventory && { inventory_version: inventoryVersion(hosts) }),
    ...(limit && { limit }),
    timeouts,
    rules: rules.map(({ written, unless }) => (unless ? `${written}, unless ${unless.source}` : written)),
    warnings: budget.warnings.map(withVisibleMarks),
    steps,
    is_cut: budget.steps <= 0,
  };
}

/** The plan of a start that would be made now, which says so if that falls in a freeze window. */
export function withFreezeWarning(plan: Plan, { freezeWindows }: Project, playbook: Playbook): Plan {
  const freezes = freezesOfStart(freezeWindows, playbook, Date.now());
  return freezes.length > 0 ? { ...plan, warnings: [freezeText(freezes), ...plan.warnings] } : plan;
}

function walk(
  playbook: Playbook,
  { given, kept }: { given: JsonObject; kept: readonly KeptStep[] | undefined },
  hosts: Hosts,
  budget: Tally,
): PlannedStep[] {
  const procedure = playbook.runtime as Procedure;
  const inputs = procedure.inputs.flatMap(({ name, default: fallback, sensitive }) => {
    const value = Object.hasOwn(given, name) ? given[name] : fallback;
    return value === undefined || sensitive ? [] : [[name, value]];
  });
  const planner = new Planner();
  const facts = { ...factsForAnalysis(playbook, Object.fromEntries(inputs), hosts, planner), kept };
  return walkRun(facts, procedure, { planner, budget, around: '' });
}

/** What is known of a step only as it begins. */
interface Begun {
  readonly pending: Pending | undefined;
  readonly isConditional: boolean;
  readonly evaluated: string[];
  readonly keptInside: KeptStep[] | undefined;
  readonly labels: StepLabels | undefined;
  readonly undo: PlannedStep | undefined;
}

/** `procedure` is the written form of that in `facts`, and `around` is what comes before its steps' paths. */
function walkRun(
  facts: RunFacts,
  procedure: Procedure,
  { planner, budget, around }: { planner: Planner; budget: Tally; around: string },
): PlannedStep[] {
  const { playbook, hosts } = facts;
  const simulation = new SimulatedRun(facts);
  const seen = new Map<string, Begun>();

  /** An undo is planned as a run of its own, which sees what its step does, and a result that is unknown. */
  function planUndo(position: string, scope: Scope): PlannedStep | undefined {
    const alone = (whole: Procedure): Procedure => {
      const steps = [placeAt(whole, position).step.undo as Step];
      return { ...whole, steps, finally: [], hasUndo: false, rules: [], outputs: [], report: undefined };
    };
    const { path } = placeAt(procedure, position);
    const own = {
      procedure: alone(facts.procedure),
      kept: [],
      scope: scope.withResult(unknown(resultName(path))),
    };
    return walkRun({ ...facts, ...own }, alone(procedure), {
      planner,
      budget,
      around: `${around}${path}/`,
    })[0];
  }

  // Steps begin one at a time, so that any condition which the planner assumes belongs to that step.
  simulation.start(0);
  while (!simulation.ending && budget.steps-- > 0) {
    const known = simulation.rows.size;
    planner.hasAssumed = false;
    planner.evaluated.clear();
    // The scope is taken first, since a step that ends as it begins may take its group with it.
    const [ready] = simulation.decider.readyPositions;
    const isUndone =
      ready !== undefined && placeAt(procedure, ready).role !== 'loop' && placeAt(procedure, ready).step.undo;
    const scope = isUndone && simulation.decider.scopeAt(ready);
    simulation.tell([], 1);
    const [position = ''] = simulation.rows.size > known ? [...simulation.rows.keys()].slice(known) : [];
    const pending = simulation.pending.get(position);
    const keptInside = pending?.place.step.subplaybook && simulation.decider.keptForSubrunAt(position);
    const [evaluated, isConditional, row] = [
      [...planner.evaluated],
      planner.hasAssumed,
      simulation.rows.get(position),
    ];
    if (isConditional && row) planner.doubts.add(placeAt(procedure, position));
    const undo = scope && row?.state !== 'skipped' ? planUndo(position, scope) : undefined;
    seen.set(position, { pending, isConditional, evaluated, keptInside, labels: row?.about, undo });
    if (pending && !isHeld(pending)) simulation.tell([successOf(pending)], 0);
    for (const held of [...simulation.pending.values()].filter(isHeld))
      simulation.tell(choiceFor(held, 'the plan', 'abort'), 0);
  }

  // A run that fails is planned without its undos, which its rules may count on.
  const { left_undone, broken_rules } = simulation.ending?.undo ?? {};
  budget.warnings.push(
    ...breachWarnings({ broken_rules, ...(simulation.state === 'completed' && { left_undone }) }),
  );

  const rowsByOwner = new Map<string, string[]>();
  for (const position of simulation.rows.keys())
    if (!rowsByOwner.get(ownerOf(position))?.push(position)) rowsByOwner.set(ownerOf(position), [position]);
  function describe(position: string): PlannedStep {
    const place = placeAt(procedure, position);
    const { step, role, parent } = place;
    const row = simulation.rows.get(position);
    const { type = '', target = '', state, error, inputs: values = {}, items } = row ?? {};
    const { pending, isConditional, evaluated = [], keptInside, labels, undo } = seen.get(position) ?? {};
    const keptFrom = state === 'skipped' ? undefined : simulation.keptFrom.get(place.path);
    const isKept = keptFrom !== undefined;
    // Only a step that the operator skipped has no `when` to say why.
    const isStillSkipped = state === 'skipped' && simulation.keptFrom.has(place.path) && !step.when;
    const question = pending && !isHeld(pending) ? pending.asked?.prompt.question : undefined;
    const config: Readonly<Record<string, unknown>> =
      pending?.launch?.resolved.config ??
      (question === undefined ? {} : { [isManual(step.type) ? 'instructions' : 'question']: question });
    const details = isLaterTurn(place)
      ? []
      : Object.entries(showKeys(step, { config, with: values }, UNKNOWN_VALUE));
    const isChosen = place.call !== undefined && place.index + place.call > 0;
    const callee =
      type !== 'for_each' && step.subplaybook ? playbook.linked.get(String(config.playbook)) : undefined;
    const item = role === 'item' ? simulation.rows.get(ownerOf(position))?.items?.[place.index] : undefined;
    return {
      step_id: around + place.path,
      ...(labels?.name && { name: withVisibleMarks(labels.name) }),
      ...(labels?.description && { description: withVisibleMarks(labels.description) }),
      type,
      target: withVisibleMarks(target),
      ...(omitsTarget(place, target) && { omits_target: true }),
      ...(role !== 'loop' && 'ask' in step.type && { asks: true }),
      runs: state === 'skipped' || isKept ? 'no' : isConditional || isChosen ? 'maybe' : 'yes',
      ...(isKept && { kept: { finished_at: keptFrom } }),
      notes: [
        ...(item === undefined ? [] : [`item ${textOf(item)}`]),
        ...(isKept ? [] : isStillSkipped ? ['as in the earlier run'] : notesOf(place, items)),
        ...(error && !isKept && state !== 'skipped' ? [`would fail: ${error.message}`] : []),
      ].map(withVisibleMarks),
      details: Object.fromEntries(details.map(([key, text]) => [key, withVisibleMarks(text)])),
      unchecked:
        role === 'loop'
          ? uncheckedIn(evaluated)
          : uncheckedIn([...evaluated, ...step.reads.flatMap(({ expression }) => expression ?? [])]),
      destructive: step.destructive && role !== 'loop',
      in_finally: place.inFinally && parent?.inFinally !== true,
      parallel: role === 'loop' ? (step.loop?.concurrency ?? 1) > 1 : step.group?.parallel === true,
      steps: callee
        ? walk(callee, { given: values, kept: keptInside }, hosts, budget)
        : (rowsByOwner.get(position) ?? []).map(describe),
      ...(undo && { undo: step.undo?.evenIfFailed ? { ...undo, even_if_failed: true } : undo }),
    };
  }
  return (rowsByOwner.get('') ?? []).map(describe);
}

/** The step has failed on its values, and asks what to do. */
function isHeld({ asked }: Pending): boolean {
  return asked?.prompt.reason === 'failure';
}

/** What these expressions pass to `unchecked()`, as written. */
function uncheckedIn(expressions: readonly string[]): string[] {
  const within = (node: ASTNode): string[] => {
    const inner = uncheckedBy(node);
    return inner ? [sourceOf(inner).replace(/\s+/g, ' ')] : childrenOf(node).flatMap(within);
  };
  const candidates = expressions.filter((source) => source.includes('unchecked'));
  return [...new Set(candidates.flatMap((source) => within(environment.parse(source).ast)))];
}

function notesOf({ step, role, call }: Place, items: readonly Json[] | null | undefined): string[] {
  const { when, loop, poll, retry, subplaybook } = step;
  if (role === 'loop') {
    if (items?.some(isUnknown)) return [];
    return [items?.length === 1 ? '1 item' : `${items?.length ?? 0} items, ${loop?.concurrency} at a time`];
  }
  const calleeMs = subplaybook?.runtime?.timeoutMs;
  const notes = [
    when && `when ${when.source}`,
    step.agent && `the model calls its tools in any order, for up to ${step.agent.maxTurns} turns`,
    step.tool && (step.tool.needsApproval ? 'each call is approved first' : 'read-only, so nobody is asked'),
    step.confirm && !isManual(step.type) && 'asks first',
    ...(step.script?.faults.map((fault) => `cannot run as it is: ${withPlainPlaceholders(fault)}`) ?? []),
    step.confirm && step.script?.interactive && `\`${step.script.interactive.command}\` needs a terminal`,
    poll && `until ${poll.until.source}`,
    poll?.failWhen && `fails when ${poll.failWhen.source}`,
    retry && `up to ${retry.attempts} attempts`,
    (!call || step.tool) && timeoutNote(step),
    step.onError.action === 'ask' && 'asks if it fails',
    calleeMs !== undefined && `its run is stopped after ${formatDuration(calleeMs)} of work`,
  ];
  return notes.filter((note) => typeof note === 'string');
}

function timeoutNote({ timeoutMs, poll, type }: Step): string | undefined {
  if (timeoutMs === undefined) return undefined;
  const duration = formatDuration(timeoutMs);
  if (poll?.isTimed) return `for up to ${duration}`;
  if (timeoutMs === type.defaultTimeoutMs) return undefined;
  return 'ask' in type ? `waits for up to ${duration}` : `stopped after ${duration}`;
}
