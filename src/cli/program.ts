import { Argument, Command, InvalidArgumentError, Option } from 'commander';
import { LIMITS } from '../protocol/limits.js';
import { RUN_STATES } from '../protocol/states.js';
import { addAuditCommands, addTokenCommands } from './access-commands.js';
import { addHostCommands } from './host-commands.js';
import { addSecretCommands } from './secret-commands.js';
import { VERSION } from './version.js';

export interface GlobalOptions {
  readonly config?: string | undefined;
}

const RUN = "a run's id, or the start or end of a recent one's";

const HELP_FOOTER = `
Exit codes: 0 completed, 1 failed, 2 refused, 3 waiting for an answer, 130 cancelled.
With PLAYBOOK_URL and PLAYBOOK_TOKEN set, commands talk to that server.
Otherwise they use DATABASE_URL, or else a private Postgres.`;

export function createProgram(): Command {
  const program = new Command('playbook')
    .description('Runs YAML playbooks durably, with live output and typed questions.')
    .version(VERSION)
    .option('--config <file>', 'the project config (default: playbook.config.yaml)')
    .configureHelp({ showGlobalOptions: true })
    .addHelpText('after', HELP_FOOTER)
    .exitOverride();

  program
    .command('run')
    .description('run a playbook, showing its output and asking its questions')
    .argument('<playbook>', 'a file, or KIND:ID from the catalogue')
    .option('--input <name=value>', 'give an input; repeatable', collect)
    .option('--answer <step=value>', "answer a step's question; repeatable", collect)
    .option('--defaults', 'take the default of each question that has one')
    .addOption(noInputOption())
    .option('--detach', "print the run's id and return at once")
    .option('--idempotency-key <key>', 'a repeat within five minutes follows the first run')
    .option('--json', 'print one event per line');

  program
    .command('serve')
    .description('serve the API and the console, and work on runs')
    .option('--host <address>', 'the address to listen on', '127.0.0.1')
    .option('--port <number>', 'the port; 0 picks a free one', wholeNumber(0, 65_535), 8080);

  program
    .command('validate')
    .description('check playbooks and report every error')
    .argument('[paths...]', "files and folders (default: the project's playbooks)")
    .option('--json', 'print JSON');

  program
    .command('plan')
    .description('show what would run where, and run nothing')
    .argument('<playbook>', 'a file, or KIND:ID from the catalogue')
    .option('--input <name=value>', 'give an input; repeatable', collect)
    .option('--mermaid', 'print a Mermaid flowchart')
    .option('--json', 'print JSON');

  program
    .command('test')
    .description('run the cases in *.test.yaml, on a virtual clock')
    .argument('[paths...]', "files and folders (default: the project's playbooks)")
    .option('--junit <file>', 'also write the results there as JUnit XML');

  program
    .command('check')
    .description('explore every branch, failure and interruption')
    .argument('[paths...]', "files and folders (default: the project's playbooks)")
    .option(
      '--budget <moves>',
      'how many moves to explore in each playbook (default: 50000)',
      wholeNumber(1, 1e9),
    )
    .option('--write-tests', "save each fault's path as a case in NAME.test.yaml")
    .option('--json', 'print JSON');

  program
    .command('init')
    .description('create a project folder with a first playbook')
    .argument('[folder]', 'where to create it', '.');

  program.command('list').description('list the catalogue').option('--json', 'print JSON');

  program.command('schema').description('print the JSON Schema of a playbook');

  program
    .command('statechart')
    .description('print one of the machines, as JSON for the Stately editor')
    .addArgument(new Argument('[machine]').choices(['run', 'block', 'step']).default('run'))
    .option('--mermaid', 'print a Mermaid diagram');

  program
    .command('runs')
    .description('list runs, newest first')
    .addOption(new Option('--status <state>', 'only runs in this state').choices(RUN_STATES))
    .option('--playbook <kind:id>', 'only runs of this playbook')
    .option('--kind <kind>', 'only runs of this kind')
    .option('--limit <number>', 'how many to list', wholeNumber(1, LIMITS.runsPerPage), 20)
    .option('--cursor <cursor>', 'go on from an earlier page')
    .option('--json', 'print JSON');

  program
    .command('show')
    .description("show a run's state, steps, questions and report")
    .argument('<run>', RUN)
    .option('--json', 'print JSON');

  program
    .command('logs')
    .description("print a run's output")
    .argument('<run>', RUN)
    .option('-f, --follow', 'go on until the run ends')
    .option('--json', 'print one event per line');

  program
    .command('attach')
    .description('follow a run and answer its questions')
    .argument('<run>', RUN)
    .option('--json', 'print one event per line');

  program
    .command('answer')
    .description('answer a question that a run waits on')
    .argument('<run>', RUN)
    .argument('<step>', 'the step that asks')
    .argument('[value]', 'left out, the default is taken, or a terminal asks')
    .option('--comment <text>', 'kept with an approval')
    .option('--json', 'print one event per line, if the run goes on here');

  program
    .command('cancel')
    .description('stop a run and its processes')
    .argument('<run>', RUN)
    .option('--json', 'print one event per line, if the run goes on here');

  program
    .command('rerun')
    .description("run again, keeping the results of an ended run's earlier steps")
    .argument('<run>', RUN)
    .option('--from <step>', 'the first step to run again (default: where the run stopped)')
    .option('--force', 'even if finally steps ran or the playbook has changed')
    .option('--answer <step=value>', "answer a step's question; repeatable", collect)
    .option('--defaults', 'take the default of each question that has one')
    .option('--json', 'print one event per line');

  program
    .command('mcp')
    .description('serve an AI agent over the Model Context Protocol, on stdin and stdout');

  for (const command of program.commands) command.action(loaderOf(command.name()));

  program
    .command('db')
    .description('manage the private Postgres')
    .command('stop')
    .description('stop it; the next command that needs it starts it again')
    .action(loaderOf('db-stop'));

  for (const command of addHostCommands(program)) command.action(loaderOf(`host-${command.name()}`));
  for (const command of addTokenCommands(program)) command.action(loaderOf(`token-${command.name()}`));
  for (const command of addAuditCommands(program)) command.action(loaderOf(`audit-${command.name()}`));
  for (const command of addSecretCommands(program)) command.action(loaderOf(`secret-${command.name()}`));

  return program;
}

/**
 * Each file in commands/ exports one function, from the arguments and then the options to an exit code.
 * It is loaded only when it is called, so that no command pays for another's imports.
 */
function loaderOf(file: string): (this: Command) => Promise<void> {
  return async function () {
    const loaded = (await import(`./commands/${file}.js`)) as {
      default(...args: unknown[]): Promise<number>;
    };
    process.exitCode = await loaded.default(...this.processedArgs, this.optsWithGlobals());
  };
}

/** Left to itself, commander would read this flag as the negation of `--input`. */
function noInputOption(): Option {
  const option = new Option('--no-input', 'never ask; refuse to start if a question would be left open');
  option.negate = false;
  return option;
}

function collect(value: string, earlier: readonly string[] = []): string[] {
  return [...earlier, value];
}

function wholeNumber(min: number, max: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from ${min} to ${max}.`);
  };
}
