import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { inject, vi, type TestContext } from 'vitest';
import { CLI, cleanEnv, NODE_FLAGS } from './cli.js';
import { needProgram } from './needs.js';

/**
 * The built command on a real pseudo-terminal, inside a tmux server of its own that ends with the test.
 * tmux interprets the escape sequences, so `text()` is what a person would see, scrollback included.
 */
export async function openTerminal(
  context: TestContext,
  args: readonly string[],
  { cwd, env }: { cwd: string; env?: Record<string, string> },
) {
  const program = needProgram(context, 'tmux');
  const socket = join(inject('suiteDir'), `tmux-${randomUUID().slice(0, 8)}`);
  const tmux = async (...words: string[]) => {
    const options = { cwd, env: cleanEnv(cwd, env) };
    return (await promisify(execFile)(program, ['-u', '-f', '/dev/null', '-S', socket, ...words], options))
      .stdout;
  };
  // The shell outlives the command, to say how it ended and to keep the screen.
  const script = 'trap : INT; "$@"; echo "[exit $?]"; exec cat';
  await tmux(
    'new-session',
    '-d',
    '-x',
    '120',
    '-y',
    '40',
    'sh',
    '-c',
    script,
    'sh',
    process.execPath,
    ...NODE_FLAGS,
    CLI,
    ...args,
  );
  context.onTestFinished(async () => void (await tmux('kill-server')));

  const text = (...flags: string[]) => tmux('capture-pane', '-p', '-J', '-S', '-', ...flags);
  const waitFor = (expected: string | RegExp, unless?: string) =>
    vi.waitFor(
      async () => {
        const seen = await text();
        const isShown = typeof expected === 'string' ? seen.includes(expected) : expected.test(seen);
        if (isShown && !(unless && seen.includes(unless))) return seen;
        throw new Error(`The terminal never showed ${expected}:\n${seen}`);
      },
      { timeout: 45_000, interval: 50 },
    );
  /** Keys by tmux's names: `Enter`, `Down`, `C-c`. */
  const press = (...keys: string[]) => tmux('send-keys', ...keys);
  /** Waits for a question, and until it takes keys. */
  const read = async (question: string | RegExp) => {
    await waitFor(question);
    // A second look, since the note below a question is written just after it.
    await waitFor(question, 'Read this first');
  };

  return {
    text: () => text(),
    textWithColours: () => text('-e'),
    title: async () => (await tmux('display-message', '-p', '#{pane_title}')).trim(),
    waitFor,
    read,
    press,
    /** Waits for a question, types a line and enters it. */
    async answer(question: string | RegExp, line: string) {
      await read(question);
      await tmux('send-keys', '-l', '--', line);
      await press('Enter');
    },
    exitCode: async () => Number(/\[exit (\d+)\]/.exec(await waitFor(/\[exit \d+\]/))![1]),
  };
}
