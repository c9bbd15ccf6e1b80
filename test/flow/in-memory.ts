import { z } from 'zod';
import { answerFor, choiceFor, plainKeeper, SimulatedRun } from '../../src/analysis/simulated-run.js';
import { createStepTypes } from '../../src/executors/registry.js';
import { outputsOf } from '../../src/machines/step-records.js';
import { defineExecutor } from '../../src/protocol/define-step-type.js';
import { isRuntimeQuestion } from '../../src/protocol/events.js';
import { parseSource } from '../../src/spec/parse-source.js';
import { playbookText } from '../support/runs.js';

const stepTypes = createStepTypes([
  defineExecutor({
    type: 'work',
    description: 'Is never executed: `runInMemory` ends it as its keys say.',
    keys: z.object({
      note: z.string().optional(),
      exit: z.unknown().optional(),
      failsBefore: z.number().optional(),
      hangs: z.boolean().optional(),
      loses: z.unknown().optional(),
    }),
    modes: { note: 'text', exit: 'value', loses: 'value' },
    targets: ['local'],
    execute: () => Promise.reject(new Error('It was executed.')),
  }),
]);

/** A step that adds its `note` to the ledger, gives its attempt as `stdout`, and ends with the code `exit`. With `loses` it is interrupted. */
export const work = (id: string, more: object = {}) => ({ id, type: 'work', target: 'local', ...more });

/** A run with no Postgres and a clock of its own, in the shape that the API gives. It stops at a question or at its end. */
export function runInMemory(
  runtime: object,
  inputs = {},
  { isGuided = false, isPaused = false, restoredAt = undefined } = {},
) {
  const { playbook, diagnostics } = parseSource(
    { file: 'flow.yaml', text: playbookText('flow', runtime) },
    { stepTypes },
  );
  if (!playbook) throw new Error(JSON.stringify(diagnostics));
  const facts = { playbook, procedure: playbook.runtime, inputs, hosts: new Map(), secrets: plainKeeper({}) };
  const [ledger, events] = [[], []];
  const run = new (class extends SimulatedRun {
    decide(...args) {
      const decision = super.decide(...args);
      events.push(...decision.changes.events.map((event) => ({ at: this.now, ...event })));
      ledger.push(...decision.launches.flatMap(({ resolved }) => resolved.config.note ?? []));
      return decision;
    }
  })({ ...facts, isGuided, restoredAt, run: { id: 'run', url: '', actor: 'operator' } });
  run.isPaused = isPaused;

  function goOn() {
    while (!run.ending) {
      const pending = [...run.pending.values()];
      const next = pending.find(({ launch }) => launch && !launch.resolved.config.hangs);
      if (!next && (run.deadline === null || pending.some(({ asked }) => asked))) break;
      if (!next) run.now = run.deadline;
      run.tell(next ? [outcomeOf(next)] : []);
    }
    const steps = Array.from(run.rows.values(), (row) => ({
      ...row,
      step_id: row.stepId,
      outputs: outputsOf(row),
    }));
    const awaiting = [...run.pending.values()].filter(({ asked }) => asked);
    // A run that waits is only rows, so it is restored from them.
    run.rest();
    /** With `meetsPause`, the worker learns of a pause from the commit that starts the step, and postpones it. */
    function answer(stepId: string, value, { meetsPause = false } = {}) {
      const open = awaiting.find(({ place }) => place.path === stepId);
      const isChoice = isRuntimeQuestion(open.asked.prompt);
      run.tell(isChoice ? choiceFor(open, 'operator', value) : [answerFor(open, 'operator', value)]);
      if (meetsPause) {
        const { position, attempt } = run.pending.get(open.position);
        run.isPaused = true;
        run.decide({ postponed: [{ position, attempt }] });
      }
      return goOn();
    }
    function wait(ms: number) {
      run.now += ms;
      run.tell([]);
      return goOn();
    }
    return {
      state: run.state,
      ...run.ending,
      steps,
      ledger,
      events,
      awaiting: awaiting.map(({ asked }) => asked.prompt),
      answer,
      wait,
    };
  }
  run.start();
  return goOn();
}

function outcomeOf({ launch, position, attempt }) {
  const { failsBefore = 0, exit = attempt < failsBefore ? 1 : 0 } = launch.resolved.config;
  if (launch.resolved.config.loses)
    return {
      type: 'outcome',
      position,
      attempt,
      failure: { code: 'interrupted', message: 'The link dropped.' },
    };
  const failure = exit === 0 ? null : { code: 'exit_code', message: `It exited with ${exit}.` };
  const { resultKey } = launch.step.type;
  const result = resultKey ? launch.resolved.config[resultKey] : { stdout: String(attempt) };
  return { type: 'outcome', position, attempt, result, failure };
}
