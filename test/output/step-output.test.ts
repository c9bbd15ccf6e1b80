import fc from 'fast-check';
import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import { StepOutput } from '../../src/actors/output/step-output.js';
import { createContext, runShell } from '../executors/harness.js';

const KIB = 1024;

function createOutput(mode = { mode: 'full' }, onStore = async () => {}) {
  const calls = [];
  const output = new StepOutput({ mode, store: (batches) => (calls.push(batches), onStore()) });
  const events = () =>
    calls.flat().flatMap(({ stream, lines, partial }) => lines.map((line) => ({ stream, line, partial })));
  const lines = () => events().flatMap(({ line, partial }) => (partial ? [] : [line]));
  return { output, calls, events, lines };
}

async function linesOf(chunks, mode?) {
  const { output, lines } = createOutput(mode);
  for (const chunk of chunks) await output.write('stdout', chunk);
  await output.end();
  return lines();
}

describe('lines', () => {
  it.each([
    ['a\n\nb', ['a', '', 'b']],
    ['a\r\n\r\nb\r\r\n', ['a', '', 'b']],
    ['10%\r50%\r100%\r\ndone\r', ['100%', 'done']],
    ['é€😀\n', ['é€😀']],
    ['', []],
    [Buffer.from([0x61, 0, 0x62, 0xff, 0x0a, 0xe2, 0x82]), ['a\uFFFDb\uFFFD', '\uFFFD']],
  ])('of %j are the same whole and a byte at a time', async (text, lines) => {
    expect(await linesOf([text])).toEqual(lines);
    expect(await linesOf(Array.from(Buffer.from(text), (byte) => Uint8Array.of(byte)))).toEqual(lines);
  });

  it('hold no lone surrogate', async () => {
    expect(await linesOf(['a\uD83D'])).toEqual(['a\uFFFD']);
  });

  it('are split past 64 KiB, between characters', async () => {
    const full = 'x'.repeat(64 * KIB);
    expect(await linesOf([full, '\r\n'])).toEqual([full]);
    expect(await linesOf([`${full.slice(2)}😀y`])).toEqual([full.slice(2), '😀y']);
  });

  it('do not depend on where chunks end', async () => {
    const piece = fc.constantFrom('a', '\n', '\r', '\0', '😀', '€'.repeat(15_000));
    const property = fc.asyncProperty(fc.array(piece), fc.array(fc.nat()), async (pieces, cuts) => {
      const bytes = Buffer.from(pieces.join(''));
      const ends = [...cuts.map((cut) => cut % (bytes.length + 1)).sort((a, b) => a - b), bytes.length];
      expect(await linesOf(ends.map((end, at) => bytes.subarray(ends[at - 1] ?? 0, end)))).toEqual(
        await linesOf([bytes]),
      );
    });
    await fc.assert(property, { seed: 68 });
  });
});

describe('storing', () => {
  it('takes a lone line at once, and then all that came meanwhile, in order', async () => {
    const { output, calls } = createOutput();
    void output.write('stdout', 'a\n');
    expect(calls).toHaveLength(1);
    void output.write('stdout', 'b\n');
    void output.write('stdout', 'c\n');
    void output.write('stderr', 'd\n');
    void output.write('stdout', 'e\n');
    await output.end();
    expect(calls[1].map(({ stream, lines }) => [stream, ...lines])).toEqual([
      ['stdout', 'b', 'c'],
      ['stderr', 'd'],
      ['stdout', 'e'],
    ]);
  });

  it.each([
    ['lines', 'x\n', 256],
    ['bytes', `${'x'.repeat(64 * KIB)}\n`, 16],
  ])('holds the writer back while too many %s are unstored', async (_, line, full) => {
    let release;
    const stored = new Promise((resolve) => (release = resolve));
    const { output, calls, lines } = createOutput(undefined, () => stored);
    for (let count = 1; count < full; count++) await output.write('stdout', line);
    const last = output.write('stdout', line);
    expect(await Promise.race([last, new Promise((resolve) => setImmediate(resolve, 'held'))])).toBe('held');
    expect(calls).toHaveLength(1);
    release();
    await last;
    await output.end();
    expect(lines()).toHaveLength(full);
  });

  it('fails every later call once the store has failed', async () => {
    const { output, calls } = createOutput(undefined, () => Promise.reject(new Error('No database.')));
    await expect(output.write('stdout', 'x\n'.repeat(300))).rejects.toThrow('No database.');
    await expect(output.write('stderr', 'y')).rejects.toThrow('No database.');
    await expect(output.end()).rejects.toThrow('No database.');
    expect(calls).toHaveLength(1);
  });

  it('drops what is written after the end', async () => {
    const { output, lines } = createOutput();
    await output.end();
    await output.write('stdout', 'late\n');
    await output.end();
    expect(lines()).toEqual([]);
  });

  it('passes on a million lines from bash, each once, in bounded batches', async () => {
    const seen = { next: 1, largestBatch: 0 };
    const store = async (batches) => {
      for (const { lines, partial } of batches) {
        seen.largestBatch = Math.max(seen.largestBatch, lines.length);
        if (!partial)
          for (const line of lines) seen.next = Number(line) === seen.next ? seen.next + 1 : Number.NaN;
      }
    };
    const output = new StepOutput({ mode: { mode: 'full' }, store });
    await runShell('seq 1000000', createContext({ write: (stream, chunk) => output.write(stream, chunk) }));
    await output.end();
    expect(seen).toEqual({ next: 1_000_001, largestBatch: 500 });
  });
});

describe('an unfinished line', () => {
  beforeEach(() => void vi.useFakeTimers());
  afterEach(() => void vi.useRealTimers());

  it('is shown once while it sits there, and then ends', async () => {
    const { output, events } = createOutput();
    await output.write('stderr', 'Password: ');
    await vi.advanceTimersByTimeAsync(60_000);
    await output.end();
    await vi.advanceTimersByTimeAsync(60_000);
    expect(events()).toEqual([
      { stream: 'stderr', line: 'Password: ', partial: true },
      { stream: 'stderr', line: 'Password: ' },
    ]);
  });

  it('is updated four times a second by 10,000 progress updates', async () => {
    const { output, events, lines } = createOutput();
    for (let update = 1; update <= 10_000; update++) {
      await output.write('stdout', `${update}\r`);
      if (update % 10 === 0) vi.advanceTimersByTime(10);
    }
    await output.end();
    expect(events().filter(({ partial }) => partial)).toHaveLength(40);
    expect(events()[0].line).toBe('250');
    expect(lines()).toEqual(['10000']);
  });

  it('is not shown in summary or tail mode', async () => {
    const { output, calls } = createOutput({ mode: 'tail', lines: 1 });
    await output.write('stdout', 'a\nb');
    await vi.advanceTimersByTimeAsync(60_000);
    expect(calls).toEqual([]);
  });
});

describe('output_mode', () => {
  it('tail keeps the last lines of both streams', async () => {
    const { output, events } = createOutput({ mode: 'tail', lines: 3 });
    for (let count = 0; count < 100; count++) await output.write('stdout', `x\ny\nz\n${count}\n`);
    await output.write('stderr', 'oops\n');
    await output.write('stdout', 'last');
    await output.end();
    expect(events()).toEqual([
      { stream: 'stdout', line: '99' },
      { stream: 'stderr', line: 'oops' },
      { stream: 'stdout', line: 'last' },
    ]);
  });

  it('tail holds a bounded amount, however many lines it is asked for', async () => {
    const chunks = Array.from({ length: 300 }, () => `${'x'.repeat(64 * KIB - 1)}\n`);
    expect((await linesOf(chunks, { mode: 'tail', lines: 1_000_000 })).length).toBe(256);
  });

  it('summary is one line', async () => {
    const { output, lines } = createOutput({ mode: 'summary' });
    await output.write('stderr', 'slow link\n');
    await output.write('stdout', 'a\nsent 3 files\n\n');
    await output.end();
    expect(lines()).toEqual(['4 lines of output (1 on stderr), ending: sent 3 files']);
    expect(await linesOf([], { mode: 'summary' })).toEqual(['0 lines of output']);
  });
});
