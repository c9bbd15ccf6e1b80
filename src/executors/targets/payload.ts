import { StepError } from '../../protocol/errors.js';

/** A script, and all that it needs. None of it appears in any process's arguments. */
export interface Command {
  readonly script: string;
  /** Shell variables, which the script's own children do not inherit. */
  readonly variables?: ReadonlyMap<string, string>;
  readonly env?: Readonly<Record<string, string>>;
  readonly cwd?: string;
  readonly stdin?: string;
  readonly sudo?: boolean;
  /** A script that the guard runs however the first one ends, with the same variables. Its output is dropped. */
  readonly cleanup?: string;
}

/** Linux refuses to start a program if one `NAME=value` of its environment is this long. */
const ENV_ENTRY_BYTES = 128 * 1024;

/** The shell's `read` costs a system call for each byte, so past this size it is cheaper to start `head`. */
const READ_BYTES = 2048;

/** What the supervisor reads first: a header line, then shell text that only defines things. */
export function payloadOf(command: Command, guard: { mark: string; quietMs: number }): string {
  const { script, variables = [], env = {}, cwd, stdin = '', cleanup = '' } = command;
  const setup = [
    ...(cwd === undefined ? [] : [`cd -- ${folder(cwd)} >/dev/null`]),
    ...Object.entries(env).map(([name, value]) => exported(name, value)),
  ];
  // The braces make a payload that was cut short a syntax error, so that half a script never runs.
  const body = [
    '{',
    ...Array.from(variables, ([name, value]) => assignment(name, value, 'A value in `run`')),
    assignment('_pb_script', script, '`run`'),
    assignment('_pb_stdin', stdin, '`stdin`'),
    assignment('_pb_setup', setup.join('; '), '`env`'),
    assignment('_pb_cleanup', cleanup, 'The clean-up'),
    '}\n',
  ].join('\n');
  const bytes = Buffer.byteLength(body);
  const lines = bytes > READ_BYTES ? 0 : body.split('\n').length - 1;
  const quiet = Math.max(guard.quietMs, 1) / 1000;
  const sizes = [lines, bytes, stdin.length, cleanup.length];
  const header = [guard.mark, quiet.toFixed(3), Math.max(1, Math.floor(quiet)), ...sizes];
  return `${header.join(' ')}\n${body}`;
}

function folder(path: string): string {
  const home = /^~(?:\/|$)/.exec(path)?.[0] ?? '';
  // With `./` before it, a folder named `-` is not the previous one.
  const start = home === '' ? (path.startsWith('/') ? '' : './') : '~/';
  if (path === '') throw new StepError('expression', '`cwd` is empty. Give a folder, or leave the key out.');
  return start + shellQuote(path.slice(home.length), '`cwd`');
}

export function problemWithVariable(name: string): { message: string; fix: string } | undefined {
  if (/^[A-Za-z_]\w*$/.test(name)) return undefined;
  return {
    message: `"${name}" cannot be the name of an environment variable.`,
    fix: 'Use letters, digits and `_`, and do not start with a digit.',
  };
}

function exported(name: string, value: string): string {
  const problem = problemWithVariable(name);
  if (problem) throw new StepError('expression', `${problem.message} ${problem.fix}`);
  if (Buffer.byteLength(`${name}=${value}`) >= ENV_ENTRY_BYTES) {
    const fix = 'Pass it in `stdin`, or as a {{ value }} in `run`.';
    throw new StepError('limit', `The environment variable ${name} is over the limit of 128 KiB. ${fix}`);
  }
  return `${assignment(name, value, `The environment variable ${name}`)}; export ${name}`;
}

/** In a UTF-8 locale bash takes quadratic time over one word with many quotes, so such a value goes in pieces. */
function assignment(name: string, value: string, what: string): string {
  const pieces = value.includes("'") ? (value.match(/.{1,4096}/gsu) ?? []) : [];
  if (pieces.length <= 1) return `${name}=${shellQuote(value, what)}`;
  const parts = pieces.map((piece, at) => `_pb_piece${at}=${shellQuote(piece, what)}; `);
  return `${parts.join('')}${name}=${pieces.map((_, at) => `$_pb_piece${at}`).join('')}`;
}

export function shellQuote(text: string, what: string): string {
  if (text.includes('\0')) {
    const fix = 'Pass it through base64(), and decode it in the script.';
    throw new StepError('expression', `${what} holds a NUL character, which a shell cannot carry. ${fix}`);
  }
  return `'${text.replaceAll("'", `'\\''`)}'`;
}
