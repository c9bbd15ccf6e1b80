import { showsConsequences } from '../../client/consequence-notes.js';
import { withAllSteps } from '../../client/run-view.js';
import type { RunDetail, StepDetail } from '../../protocol/api.js';
import type { Prompt } from '../../protocol/events.js';
import { conversationsIn, usageNote, type InConversation } from '../../protocol/investigation.js';
import { signerText } from '../../protocol/signature.js';
import { hasEnded } from '../../protocol/states.js';
import { truncatedFieldsOf } from '../../protocol/truncation.js';
import { splitReport } from '../../util/split-report.js';
import { withConnection, type Connection } from '../connection.js';
import { consequenceLines } from '../display/consequence-text.js';
import { argumentsSuffix, callResultLines, refusalLines, saidRows } from '../display/model-text.js';
import { stallText } from '../display/no-worker.js';
import { openQuestionText } from '../display/open-question.js';
import { reportText } from '../display/report.js';
import { plainLine, plainText } from '../display/safe-text.js';
import { screen } from '../display/screen.js';
import {
  answerText,
  breachLines,
  commandLines,
  descriptionLines,
  nameText,
  undoLines,
} from '../display/step-text.js';
import { table } from '../display/table.js';
import {
  bold,
  dim,
  durationBound,
  elapsed,
  inColourOf,
  indented,
  localTime,
  runStateText,
  valueLines,
} from '../display/wording.js';
import { EXIT } from '../exit-codes.js';
import { findRunId } from '../find-run.js';
import type { JsonOptions } from '../program.js';
import { readConsequences } from '../read-consequences.js';

/** Each item of a loop may hold a failure, and the consequences of each take a simulation of the run. */
const MOST_WITH_CONSEQUENCES = 5;

interface ShowOptions extends JsonOptions {
  readonly source?: boolean;
}

export default function show(typed: string, options: ShowOptions): Promise<number> {
  return withConnection(options, async (connection) => {
    const runId = await findRunId(connection.api, typed);
    if (options.source) return showSource(connection, runId, options);
    const run = await withAllSteps(connection.api, runId);
    if (options.json) {
      screen.printJson(run);
    } else {
      screen.print(linesOf(run).join('\n'));
      const foreseen = run.awaiting.filter(showsConsequences);
      for (const prompt of run.awaiting) {
        const type = run.steps.find(({ step_id }) => step_id === prompt.step_id)?.type;
        screen.print(openQuestionText(connection, run.run_id, prompt, type));
        const at = foreseen.indexOf(prompt);
        if (at >= MOST_WITH_CONSEQUENCES) {
          const command = connection.command('consequences', run.run_id, prompt.step_id);
          screen.print(dim(`For what follows each answer: ${plainLine(command)}`));
        } else if (at >= 0) await printConsequences(connection, run.run_id, prompt);
      }
      const stall = hasEnded(run.state) ? undefined : await stallText(connection, run);
      if (stall) screen.print(`\n${stall}`);
    }
    return EXIT.completed;
  });
}

async function printConsequences(
  { api, command, signals }: Connection,
  runId: string,
  prompt: Prompt,
): Promise<void> {
  const { choices, fault } = await readConsequences(api, runId, { prompt, signal: signals.either });
  if (fault) screen.note(fault);
  const commandForAll = command('consequences', runId, prompt.step_id, '--all');
  if (choices.length > 0)
    screen.print(['', ...consequenceLines(choices, { commandForAll, withHashes: true })].join('\n'));
}

/** Stdout has the one playbook and nothing else, so that it can be saved or compared. */
async function showSource(
  { api, command }: Connection,
  runId: string,
  { json }: ShowOptions,
): Promise<number> {
  const source = await api.getSource(runId);
  if (json) {
    screen.printJson(source);
    return EXIT.completed;
  }
  screen.printExactly(source.text);
  const others = [
    ...source.called.map(({ playbook }) => playbook),
    ...source.side_files.map(({ path }) => path),
  ];
  if (others.length > 0) {
    screen.note(
      `Pinned with it: ${plainLine(others.join(', '))}.\n` +
        `  For the text of those playbooks and the hashes of those files: ${command('show', runId, '--source', '--json')}`,
    );
  }
  return EXIT.completed;
}

function linesOf(run: RunDetail): string[] {
  const time = run.started_at ? dim(` (${elapsed(run.started_at, run.finished_at)})`) : '';
  const { cancel_requested_by: canceller, abandon_requested_by: abandoner } = run;
  const fields = [
    ['run', run.run_id],
    [run.start_at ? 'asked' : 'started', `${localTime(run.created_at)} by ${plainLine(run.actor)}`],
    ['start at', run.start_at && `${localTime(run.start_at)} (${run.start_at})`],
    ['ended', run.finished_at && localTime(run.finished_at)],
    ['limit', run.limit && plainLine(run.limit)],
    ['guided', run.guided && 'a step that fails holds the run'],
    ['cancel', canceller && `asked by ${plainLine(canceller)}`],
    ['abandon', abandoner && `asked by ${plainLine(abandoner)}`],
    ['parent', run.parent_run_id],
    ['rerun of', run.rerun_of],
    ['waits', run.blocked_by && `for the lock that run ${run.blocked_by} holds`],
    ['home', run.home_host && plainLine(run.home_host)],
    ['version', run.playbook_version],
    ['signer', run.signer && plainLine(signerText(run.signer))],
    ['error', run.error && `${run.error.code}: ${plainText(run.error.message)}`],
  ] as const;
  const report = splitReport(run);
  const conversations = conversationsIn(run.steps);
  return [
    `${bold(plainLine(run.playbook))} ${runStateText(run)}${time}`,
    ...fields.flatMap(([label, text]) => (text ? dim(label) + ' '.repeat(9 - label.length) + text : [])),
    ...breachLines(report),
    ...valueLines('Inputs', run.inputs),
    ...(run.steps.length > 0
      ? [
          '',
          table(
            ['STEP', 'TYPE', 'TARGET', 'STATE', 'STARTED', 'TIME', ''],
            run.steps.map((step) => rowOf(step, run)),
          ),
        ]
      : []),
    ...run.steps.flatMap((step) => recordLines(step, conversations.get(step.step_id))),
    ...undoLines(run),
    ...(report.own ? ['', reportText(report.own)] : []),
    ...valueLines('Outputs', run.outputs),
  ];
}

/** What the step's last attempt executed, and who answered what about it. In a step with tools, also what was said and seen. */
function recordLines(
  { step_id, name, description, command, answers, outputs, usage }: StepDetail,
  { part, args, turn, made }: InConversation = {},
): string[] {
  const used = part || made ? usageNote(usage, made) : undefined;
  const lines = [
    ...descriptionLines(description),
    ...commandLines(command ?? {}),
    ...(turn?.text.trim() ? turn.text.trimEnd().split('\n').flatMap(saidRows) : []),
    ...refusalLines(turn?.calls ?? []),
    ...(part === 'call' ? callResultLines(outputs) : []),
    ...answers.map(answerText),
    ...(used ? [dim(used)] : []),
  ];
  if (lines.length === 0) return [];
  return [
    '',
    bold(plainLine(step_id)) + argumentsSuffix(args) + nameText(name),
    ...lines.map((line) => indented(line)),
  ];
}

function rowOf(step: StepDetail, run: RunDetail): string[] {
  const firstDay = localTime(run.created_at).slice(0, 'YYYY-MM-DD '.length);
  return [
    plainLine(step.step_id) + nameText(step.name),
    plainLine(step.type),
    plainLine(step.target),
    inColourOf(step.state) +
      (step.attempt > 1 ? dim(` (attempt ${step.attempt})`) : '') +
      (truncatedFieldsOf(step.outputs) ? dim(' (output truncated)') : ''),
    step.started_at ? localTime(step.started_at).replace(firstDay, '') : '-',
    step.started_at ? durationBound(step) + elapsed(step.started_at, step.finished_at) : '-',
    plainLine(step.error?.message ?? (step.subrun_id ? `sub-run ${step.subrun_id}` : '')),
  ];
}
