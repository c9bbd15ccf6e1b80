import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { shell } from '../../src/executors/shell/shell.js';
import { StepError } from '../../src/protocol/errors.js';

/** Splits a script at each `§`, and puts the next of `fillers` there. */
export function partsOf(script: string, fillers: readonly object[]) {
  return script
    .split('§')
    .flatMap((text, at) => (at === 0 ? [{ text }] : [fillers[(at - 1) % fillers.length], { text }]));
}

export function scratchDir() {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), 'playbook-step-')));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }));
  return dir;
}

/** A step's context, with what a test needs to watch its output and to cancel it. */
export function createContext(overrides = {}) {
  const controller = new AbortController();
  const printed = { stdout: '', stderr: '' };
  let wake = () => {};
  const kept = new Map();
  const context = {
    runId: 'run',
    stepId: 'step',
    attempt: 1,
    target: { kind: 'local' },
    with: {},
    env: {},
    workDir: tmpdir(),
    signal: controller.signal,
    lease: { quietMs: 60_000, onRenewed: () => () => {} },
    shared(key, create) {
      if (!kept.has(key)) {
        kept.set(key, create());
        onTestFinished(() => kept.get(key).close());
      }
      return kept.get(key);
    },
    async write(stream, chunk) {
      printed[stream] += Buffer.from(chunk).toString();
      wake();
    },
    ...overrides,
  };
  /** Waits for that many whole lines of stdout. */
  async function lines(count: number) {
    while (printed.stdout.split('\n').length <= count) await new Promise<void>((resolve) => (wake = resolve));
    return printed.stdout.split('\n').slice(0, count);
  }
  return { context, printed, lines, cancel: () => controller.abort() };
}

/** Runs a shell step. Each `§` in the script is the next of `values`. */
export function runShell(script: string, { values = [], context = createContext().context, ...config } = {}) {
  const run = partsOf(
    script,
    values.map((value) => ({ value })),
  );
  return shell.execute({ ...context, config: { run, ...config } });
}

export async function failureOf(work: Promise<unknown>): Promise<StepError> {
  const outcome = await work.catch((error) => error);
  if (outcome instanceof StepError) return outcome;
  throw new Error(`Expected a StepError, and got ${JSON.stringify(outcome)}`, { cause: outcome });
}

/** What validation finds in a script whose every `§` is a value of this type. */
export function findingsOf(script: string, type = 'string') {
  const run = partsOf(script, [{ expression: 'inputs.x', type }]);
  return shell.validate({ id: 'step', target: 'local', config: { run: script }, parts: { run } });
}
