// Lays out the export of a run. Nothing from the run reaches the document except through `text`, `code` or `fenced`.
import type { Excerpt, SubrunRow } from '../../persistence/runs/read-record.js';
import type { RunDetail } from '../../protocol/api.js';
import type { Prompt } from '../../protocol/events.js';
import { callToApprove } from '../../protocol/investigation.js';
import { stringifyJson, type JsonObject } from '../../protocol/json.js';
import { signerText } from '../../protocol/signature.js';
import { hasEnded } from '../../protocol/states.js';
import { WHY_LEFT } from '../../protocol/why-left.js';
import { formatDuration } from '../../spec/duration.js';
import { code, cut, fenced, table, text } from '../../util/markdown.js';
import { splitReport } from '../../util/split-report.js';
import { errorOf, FEW, LONGEST, outcomeOf, subjectOf, type Attempt, type RunRecord } from './run-record.js';

const MOST_LISTED = 200;
const LONGEST_BLOCK = 64 * 1024;

const NO_EVENTS =
  "> This run's events have been deleted under `runtime.event_retention`. What follows is what its rows hold: the " +
  'answers, and the last attempt of each step, with the output that its result kept (stdout, then stderr). Earlier ' +
  'attempts, pauses and the time of a cancel are gone.';

export function writeDocument(
  run: RunDetail,
  record: RunRecord,
  subruns: Excerpt<SubrunRow>,
  now: Date,
): string {
  const { title, hasEvents, moments, decisions, attempts } = record;
  const leftOut = ({ items, total }: Excerpt<unknown>, few: number, isExact = hasEvents): string[] => {
    if (total === items.length) return [];
    const count = `${isExact ? '' : 'at least '}${total - items.length}`;
    const shown = `the first, the last, and up to ${few} between them where something failed, was undone or was decided`;
    return [`Left out: ${count} of these. Shown are ${shown}.`];
  };
  const report = splitReport(run);
  const blocks = [
    `# ${text(cut(title ?? run.playbook, LONGEST.question))}: ${run.state.replace('_', ' ')}`,
    `Exported at ${clock(now.toISOString())}. All times are UTC, and known secrets are masked.`,
    ...(hasEnded(run.state) ? [] : ['> The run has not ended. This is its record so far.']),
    ...(hasEvents ? [] : [NO_EVENTS]),
    ...section('Summary', [table(['Run', code(run.run_id)], summaryRows(run))]),
    ...section(
      'Error',
      run.error ? [fenced(cut(`${run.error.code}: ${run.error.message}`, LONGEST.value))] : [],
    ),
    ...report.breaches.flatMap(({ heading, lines }) =>
      section(heading, [lines.map((line) => `- ${text(line)}`).join('\n')]),
    ),
    ...section('Inputs', valueBlocks(run.inputs)),
    ...section(
      'Open questions',
      listed(['Step', 'Question'], run.awaiting, (prompt) => [
        stepCell(prompt.step_id, prompt.name),
        text(subjectOf(prompt)),
      ]),
    ),
    ...section(
      'Calls that wait for approval',
      run.awaiting.slice(0, MOST_LISTED).flatMap((prompt) => {
        const call = callToApprove(prompt);
        return call ? [`### ${code(prompt.step_id)}`, fenced(prompt.question), ...callBlocks(call)] : [];
      }),
    ),
    ...section('People', peopleBlocks(run, record)),
    ...section('Timeline', [
      ...leftOut(moments, hasEvents ? FEW.moments : FEW.attempts),
      ...tableOf(['Time', 'Step', 'What happened'], moments.items, ({ at, step, name, what }) => [
        clock(at),
        stepCell(step, name),
        text(what),
      ]),
    ]),
    ...section('Decisions', [
      ...leftOut(decisions, FEW.decisions),
      ...tableOf(['Time', 'Who', 'Step', 'About', 'Decision', 'Comment'], decisions.items, (decision) => [
        decision.at ? clock(decision.at) : 'unknown',
        text(decision.actor),
        stepCell(decision.step),
        ...[decision.about, decision.choice, decision.comment ?? ''].map(text),
      ]),
    ]),
    ...section(
      'Calls that were approved or rejected',
      decisions.items.flatMap(({ step, actor, choice, call }) =>
        call ? [`### ${code(step)}: ${text(choice)}, by ${text(actor)}`, ...callBlocks(call)] : [],
      ),
    ),
    ...section('Consequences that were shown', shownBlocks(run, record)),
    ...section(
      'Undone',
      listed(['Step, the latest first'], run.undone, (step) => [code(step)]),
    ),
    ...section(
      'Left as it was',
      listed(['Step', 'Why'], run.left, ({ step_id, reason }) => [code(step_id), WHY_LEFT[reason]]),
    ),
    ...section('Commands and output', [
      ...leftOut(attempts, FEW.attempts),
      ...attempts.items.flatMap(attemptBlocks),
    ]),
    ...section('Sub-runs', [
      ...leftOut(subruns, FEW.subruns, true),
      ...tableOf(['Step', 'Playbook', 'Run', 'State', 'Error'], subruns.items, (subrun) => [
        ...[subrun.prefix.slice(0, -1), subrun.playbook, subrun.id].map(code),
        subrun.state.replace('_', ' '),
        text(errorOf(subrun.error) ?? ''),
      ]),
    ]),
    ...section('Outputs', valueBlocks(run.outputs)),
    // A report holds what hosts printed, so it is quoted as written and never set as a part of this document.
    ...section('Report', report.own ? [fenced(cut(report.own, LONGEST_BLOCK), 'markdown')] : []),
  ];
  return `${blocks.join('\n\n')}\n`;
}

function summaryRows(run: RunDetail): string[][] {
  const { trigger, started_at: startedAt, finished_at: finishedAt } = run;
  const fields = {
    Playbook: code(run.playbook),
    Version: code(run.playbook_version),
    'Signed by': run.signer && text(signerText(run.signer)),
    'Started by': text(run.actor),
    Trigger: trigger && text(cut(`${trigger.id} (${trigger.type}): ${trigger.cause}`, LONGEST.question)),
    'Sub-run of': run.parent_run_id && code(run.parent_run_id),
    'Rerun of': run.rerun_of && code(run.rerun_of),
    Limit: run.limit && text(cut(run.limit, LONGEST.question)),
    Guided: run.guided && 'yes: a step that fails holds the run',
    Requested: clock(run.created_at),
    Began: startedAt && clock(startedAt),
    Ended:
      finishedAt && clock(finishedAt) + (startedAt ? `, after ${timeBetween(startedAt, finishedAt)}` : ''),
    [finishedAt ? 'Outcome' : 'State']: run.state.replace('_', ' '),
    'Paused by': run.pause_requested_by && text(run.pause_requested_by),
    'Waits for the lock of': run.blocked_by && code(run.blocked_by),
  };
  return Object.entries(fields).flatMap(([label, value]) => (value ? [[label, value]] : []));
}

function peopleBlocks(run: RunDetail, { decisions }: RunRecord): string[] {
  const parts = new Map([[run.actor, ['started the run']]]);
  const add = (actor: string, part: string): void =>
    void parts.set(actor, [...(parts.get(actor) ?? []), part]);
  if (run.trigger?.sender) add(run.trigger.sender, 'sent the alert');
  for (const actor of new Set(decisions.items.map((decision) => decision.actor))) {
    const count = decisions.items.filter((decision) => decision.actor === actor).length;
    add(actor, `made ${count} of the decisions below`);
  }
  return tableOf(['Who', 'Part'], [...parts], ([actor, did]) => [text(actor), did.join(', ')]);
}

function shownBlocks({ run_id }: RunDetail, { decisions }: RunRecord): string[] {
  const informed = decisions.items.filter((decision) => decision.consequences_hash !== undefined);
  if (informed.length === 0) return [];
  return [
    `To read what one of these answers was given for: \`playbook consequences ${run_id} --hash HASH\``,
    ...tableOf(
      ['Who', 'Step', 'Decision', 'Hash'],
      informed,
      ({ actor, step, choice, consequences_hash }) => [
        text(actor),
        stepCell(step),
        text(choice),
        code(consequences_hash ?? ''),
      ],
    ),
  ];
}

function callBlocks({
  type,
  target,
  omits_target,
  destructive,
  command,
}: NonNullable<Prompt['next_step']>): string[] {
  return [
    `It would run as ${code(type)}${omits_target ? '' : ` on ${code(target)}`}${destructive ? ', and is destructive' : ''}.`,
    ...commandBlocks(command),
  ];
}

function commandBlocks(command: Attempt['command']): string[] {
  return Object.entries(command).flatMap(([key, value]) => [`${code(key)}:`, fenced(value)]);
}

function turnBlocks({ said, calls, tokens }: NonNullable<Attempt['turn']>): string[] {
  return [
    ...(said.trim() ? ['The model said, and nothing has checked it:', fenced(said)] : []),
    ...(calls.length > 0 ? ['Its calls:', fenced(calls.join('\n'))] : []),
    ...(tokens ? [`This turn used ${tokens}.`] : []),
  ];
}

function attemptBlocks(attempt: Attempt): string[] {
  const { step, name, description, startedAt, endedAt, error, command, lastLines, lineCount } = attempt;
  const bound = attempt.outcome.startsWith(outcomeOf('failed:interrupted')) ? 'up to ' : '';
  const time = endedAt ? `, after ${bound}${timeBetween(startedAt, endedAt)}` : '';
  const extent = lineCount > lastLines.length ? `, the last ${lastLines.length} of ${lineCount} lines` : '';
  return [
    `### ${stepCell(step, name)}${attempt.attempt > 1 ? `, attempt ${attempt.attempt}` : ''}`,
    ...(description ? [`Description: ${text(description)}`] : []),
    `Started at ${clock(startedAt)} (${code(attempt.type)} on ${code(attempt.target)}). ` +
      `Outcome${time}: ${text(attempt.outcome)}.${error ? ` ${text(error)}` : ''}`,
    ...commandBlocks(command),
    ...(attempt.turn
      ? turnBlocks(attempt.turn)
      : lineCount > 0
        ? [`Output${extent}:`, fenced(lastLines.join('\n'))]
        : []),
  ];
}

function valueBlocks(values: JsonObject): string[] {
  if (Object.keys(values).length === 0) return [];
  const lines = Object.entries(values).map(
    ([name, value]) => `${name}: ${cut(stringifyJson(value), LONGEST.value)}`,
  );
  return [fenced(cut(lines.join('\n'), LONGEST_BLOCK), 'yaml')];
}

function section(heading: string, blocks: readonly string[]): string[] {
  return blocks.length > 0 ? [`## ${heading}`, ...blocks] : [];
}

function tableOf<Item>(heading: string[], items: readonly Item[], cells: (item: Item) => string[]): string[] {
  return items.length > 0 ? [table(heading, items.map(cells))] : [];
}

/** A table of the start of a list that the run itself has in full. */
function listed<Item>(heading: string[], items: readonly Item[], cells: (item: Item) => string[]): string[] {
  const more = items.length - MOST_LISTED;
  return [
    ...tableOf(heading, items.slice(0, MOST_LISTED), cells),
    ...(more > 0 ? [`Left out: ${more} more, which \`playbook show\` lists.`] : []),
  ];
}

function stepCell(step: string, name?: string): string {
  return code(step) + (name ? ` ${text(name)}` : '');
}

function clock(timestamp: string): string {
  return timestamp.slice(0, 19).replace('T', ' ');
}

function timeBetween(from: string, to: string): string {
  const ms = Math.max(0, Date.parse(to) - Date.parse(from));
  return formatDuration(ms < 1000 ? ms : Math.round(ms / 1000) * 1000);
}
