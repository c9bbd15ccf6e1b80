import type { Key } from 'node:readline';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { screen } from '../display/screen.js';

/** Time for the terminal to hand over what it holds. */
const DRAIN_MS = 25;

/** A question ended with no answer: by Ctrl-C, by the user's leaving it open, or from outside. */
export class Dismissed extends Error {
  override readonly name = 'Dismissed';
  readonly how: 'interrupted' | 'postponed' | 'withdrawn';

  constructor(how: Dismissed['how']) {
    super('No answer was given, so nothing was done.');
    this.how = how;
  }
}

export function canAsk(): boolean {
  return screen.isTerminal && process.stdin.isTTY === true;
}

/** Gives the terminal to `ask`, which must stop when its signal aborts. Ctrl-D postpones the question. */
export async function withKeyboard<Result>(
  withdrawn: AbortSignal | undefined,
  ask: (signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  const stop = new AbortController();
  const withdraw = (): void => stop.abort(new Dismissed('withdrawn'));
  const onKey = (_text: string, key: Key): void => {
    if (key.ctrl && key.name === 'd') stop.abort(new Dismissed('postponed'));
  };
  await screen.written(withdrawn);
  await discardTypeAhead();
  if (withdrawn?.aborted) withdraw();
  withdrawn?.addEventListener('abort', withdraw);
  process.stdin.on('keypress', onKey);
  try {
    return await ask(stop.signal);
  } finally {
    process.stdin.off('keypress', onKey);
    withdrawn?.removeEventListener('abort', withdraw);
  }
}

/** An Enter pressed during a long step must not answer a question that nobody has read. */
async function discardTypeAhead(): Promise<void> {
  let interrupted = false;
  const discard = (chunk: Buffer): void => void (interrupted ||= chunk.includes('\x03'));
  process.stdin.setRawMode(true).on('data', discard).resume();
  await sleep(DRAIN_MS);
  // On a busy machine the timer can be due before the loop has once polled the terminal. An immediate follows a poll.
  await nextTurn();
  process.stdin.off('data', discard).pause().setRawMode(false);
  if (interrupted) throw new Dismissed('interrupted');
}
