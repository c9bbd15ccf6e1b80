import { afterEach, expect, it, vi } from 'vitest';
import { StepOutput } from '../../src/actors/output/step-output.js';
import { MASK, redactorOf } from '../security/masking.js';

const SECRET = 'hünter😀\r\ntwo';

function createOutput(mode = { mode: 'full' }) {
  const batches = [];
  const store = async (more) => void batches.push(...more);
  const output = new StepOutput({ mode, store, redactor: redactorOf(SECRET) });
  return { output, batches, lines: () => batches.flatMap(({ lines }) => lines) };
}

afterEach(() => vi.useRealTimers());

it.each([
  [{ mode: 'full' }, ['first', `a ${MASK} b hün`]],
  [{ mode: 'tail', lines: 1 }, [`a ${MASK} b hün`]],
  [{ mode: 'summary' }, [`2 lines of output, ending: a ${MASK} b hün`]],
])('masks a secret in %j, whole and a byte at a time', async (mode, expected) => {
  const bytes = Buffer.from(`first\na ${SECRET} b hün`);
  for (const chunks of [[bytes], Array.from(bytes, (byte) => Uint8Array.of(byte))]) {
    const { output, lines } = createOutput(mode);
    for (const chunk of chunks) await output.write('stdout', chunk);
    await output.end();
    expect(lines()).toEqual(expected);
  }
});

it('keeps half a secret out of the unfinished line during a pause', async () => {
  vi.useFakeTimers();
  const { output, batches } = createOutput();
  await output.write('stdout', 'key: hünter');
  await vi.runAllTimersAsync();
  await output.write('stderr', 'meanwhile\n');
  await output.write('stdout', '😀\r\ntwo\n');
  await output.end();
  expect(batches).toMatchObject([
    { lines: ['key: '], partial: true },
    { lines: ['meanwhile'] },
    { lines: [`key: ${MASK}`] },
  ]);
});

it('masks a secret that lies across the place where a long line is split', async () => {
  const { output, lines } = createOutput();
  await output.write('stdout', 'x'.repeat(64 * 1024 - 3) + SECRET);
  await output.end();
  expect(lines().map((line) => line.replaceAll('x', ''))).toEqual([MASK.slice(0, 1), MASK.slice(1)]);
});
