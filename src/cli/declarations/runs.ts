import { Option, type Command } from 'commander';
import { PROMPT_REASONS } from '../../protocol/events.js';
import { LIMITS } from '../../protocol/limits.js';
import { RUN_STATES } from '../../protocol/states.js';
import { MAX_STATS_DAYS } from '../../protocol/stats.js';
import {
  collect,
  filterOption,
  limitOption,
  sinceOption,
  targetOption,
  untilOption,
  wholeNumber,
} from './flag-values.js';

const JSON_IF_HERE = 'print one event per line, if the run goes on here';
const YES = "do not ask, even if one of the playbook's rules warns of it";
const FREEZE_REASON = 'why it must start in a freeze window; audited';
const GUIDED = 'when a step with no on_error fails, hold the run and ask what to do';
const STEP = 'start paused, and ask before each step';

/** The commands about runs that have been started. */
export function declareRunCommands(program: Command): void {
  const onOneRun = (name: string, description: string): Command =>
    program.command(name).description(description).argument('<run>', "a run's id, or its start or end");

  program
    .command('runs')
    .description('list runs, newest first')
    .addOption(filterOption('--status <state>', 'only runs in this state', RUN_STATES))
    .addOption(filterOption('--playbook <kind:id>', 'only runs of this playbook'))
    .addOption(filterOption('--kind <kind>', 'only runs of this kind'))
    .addOption(filterOption('--actor <name>', 'only runs that this person or token started'))
    .addOption(filterOption('--trigger <id>', 'only runs that this trigger started'))
    .addOption(sinceOption())
    .addOption(untilOption())
    .addOption(
      filterOption(
        '--search <words>',
        'only runs with all these words in their playbook, actor, inputs or id',
      ),
    )
    .addOption(
      new Option('--refused', 'list instead the starts by triggers that were refused').conflicts([
        'status',
        'kind',
        'actor',
        'trigger',
        'since',
        'until',
        'search',
      ]),
    )
    .option('--limit <number>', 'how many to list', wholeNumber(1, LIMITS.runsPerPage), 20)
    .option('--cursor <cursor>', 'go on from an earlier page')
    .option('--json', 'print JSON');

  program
    .command('stats')
    .description("show a playbook's success rate and durations, by day")
    .argument('<kind:id>', 'the playbook')
    .option('--days <number>', 'how many days, up to today', wholeNumber(1, MAX_STATS_DAYS), 30)
    .option('--json', 'print JSON');

  onOneRun('show', "show a run's state, steps, commands, answers and report")
    .option('--source', 'print instead the playbook as it was when the run started')
    .option('--json', 'print JSON');

  onOneRun('export', "print a run's record as Markdown, for a postmortem");

  onOneRun('artifacts', "list a run's files, or write one to stdout")
    .argument('[name]', "a file's name, or its id")
    .option('--json', 'print the list as JSON');

  onOneRun('logs', "print a run's output")
    .option('-f, --follow', 'go on until the run ends')
    .option('-t, --timestamps', 'put the local time before each line')
    .option('--json', 'print one event per line');

  onOneRun('attach', 'follow a run and answer its questions').option('--json', 'print one event per line');

  onOneRun('consequences', 'show what each answer to a question would set off, or a cancel')
    .argument('[step]', 'the step that asks (default: each one that does)')
    .option('--cancel', 'show what cancel and abandon would do, as when no question is open')
    .option('--all', 'list every step, and the whole of each script')
    .option('--hash <hash>', 'show again what an answer was given for')
    .option('--json', 'print JSON');

  onOneRun('answer', 'answer a question that a run waits on')
    .argument('<step>', 'the step that asks')
    .argument('[value]', 'left out, the default is taken, or a terminal asks')
    .option('--comment <text>', "kept with the answer; a manual step's note")
    .option('--value <name=text>', "with fill: a placeholder's or a variable's value; repeatable", collect)
    .option('--script <file>', 'with edit: the new script, or - for stdin')
    .option('--section <heading>', 'with skip_section: a section further out than the innermost')
    .option('--prompt <id>', 'answer only if this is still the open question')
    .option('--if-consequences <hash>', 'answer only if what would follow still has this hash')
    .option('-y, --yes', YES)
    .addOption(
      new Option('--reason <reason>', 'answer only if the open question is of this kind').choices(
        PROMPT_REASONS,
      ),
    )
    .option('--json', JSON_IF_HERE);

  onOneRun('pause', 'let the executing steps end, and have the run ask before its next one');

  onOneRun('cancel', 'stop a run and its processes, and run its undo and finally steps')
    .option('-y, --yes', YES)
    .option('--json', JSON_IF_HERE);

  onOneRun('abandon', 'stop a run, and give up its undo and finally steps')
    .option('-y, --yes', YES)
    .option('--json', JSON_IF_HERE);

  onOneRun('rerun', "run again, keeping the results of an ended run's earlier steps")
    .option('--from <step>', 'the first step to run again (default: where the run stopped)')
    .option('--plan', 'show what would be kept and what would execute, and start nothing')
    .option('--if-version <hash>', 'start only if the playbook still has the version that --plan printed')
    .option('--force', 'even if the earlier results may no longer hold, as after finally steps ran')
    .option('--guided', `${GUIDED} (default: as the earlier run)`)
    .option('--freeze-reason <text>', FREEZE_REASON)
    .option('--no-guided', 'let a failure end the run, though the earlier run was guided')
    .option('--step', STEP)
    .option('--answer <step=value>', "answer a step's question; repeatable", collect)
    .option('--value <name=text>', "give a placeholder's value; repeatable", collect)
    .option('--defaults', 'take the default of each question that has one')
    .option('--json', 'print one event per line');
}

export function declareStartCommands(program: Command): void {
  program
    .command('run')
    .description('run a playbook, showing its output and asking its questions')
    .argument('<playbook>', 'a file, or KIND:ID from the catalogue')
    .addOption(targetOption())
    .option('--input <name=value>', 'give an input; repeatable', collect)
    .option('--answer <step=value>', "answer a step's question; repeatable", collect)
    .option('--value <name=text>', "give a placeholder's value; repeatable", collect)
    .option('--defaults', 'take the default of each question that has one')
    .addOption(noInputOption().conflicts('step'))
    .addOption(limitOption())
    .option('--guided', GUIDED)
    .option('--freeze-reason <text>', FREEZE_REASON)
    .option('--step', STEP)
    .option('--at <time>', 'start later, as in 90m or 2031-03-01T02:30, and return at once')
    .option('--detach', "print the run's id and return at once")
    .option('--if-version <hash>', 'start only if the playbook still has the version that `plan` printed')
    .option('--if-inventory <hash>', 'start only if its hosts and variables are still those of that plan')
    .option('--idempotency-key <key>', 'a repeat within five minutes follows the first run')
    .option('--json', 'print one event per line');

  program
    .command('serve')
    .description('serve the API and the console, and work on runs')
    .option('--host <address>', 'the address to listen on', '127.0.0.1')
    .option('--port <number>', 'the port; 0 picks a free one', wholeNumber(0, 65_535), 8080);
}

/** Left to itself, commander would read this flag as the negation of `--input`. */
function noInputOption(): Option {
  const option = new Option('--no-input', 'never ask; refuse to start if a question would be left open');
  option.negate = false;
  return option;
}
