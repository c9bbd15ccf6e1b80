import { HOLD_CLAIMS } from './check-holds.js';
import { UNDO_CLAIMS } from './check-undo.js';
import type { Evidence } from './evidence.js';
import { answersIn, executionsIn, indexBy, isWithin, startsIn, stepOf, type Claims } from './look-ups.js';
import type { Errand } from './operator.js';
import { GATE_OF, HANGING, LINES_PRINTED, REPEATABLE, STEPS_OF } from './workload.js';

const ENDED = ['completed', 'failed', 'cancelled'];

/** An `abort` withdraws the questions of the steps beside it, and a `continue` answers those of the pause. */
const mayHaveClosed = (answers: Errand['answers'], at: number) =>
  answers
    .slice(0, at)
    .some(
      ({ value }) => value === 'abort' || (value === 'continue' && answers[at].prompt.reason === 'paused'),
    );

/** The states that a run may end in, given what happened in its tree. */
function endingsDue(run, { kind, tree, rows, answers }): string[] {
  if (kind in HANGING) return ['cancelled'];
  // No run here is more than one below its root.
  const isRoot = run.id === run.root_run_id;
  const isInside = ({ run_id }) => isRoot || run_id === run.id;
  const aborts = answers.filter(({ value }) => value === 'abort');
  const hasFailed =
    aborts.some((abort) => abort.reason !== 'paused' && isInside(abort)) ||
    answers.some(({ value }) => value === 'failed') ||
    tree
      .flatMap(({ id }) => rows(id))
      .some((row) => isInside(row) && row.step_id.endsWith('boom') && row.state === 'failed:exit_code');
  const isCancelled = aborts.some((abort) => abort.reason === 'paused' || !isInside(abort));
  // A sub-run may have ended before the abort of another run reached it.
  const mayComplete = !hasFailed && !aborts.some(isInside);
  return [hasFailed && 'failed', isCancelled && 'cancelled', mayComplete && 'completed'].filter(Boolean);
}

const CLAIMS: Claims = {
  *'run lost or doubled'({ errands, runs }) {
    const roots = indexBy(
      runs.filter((run) => run.id === run.root_run_id),
      (run) => run.n,
    );
    for (const { n, runId, refusals, answers } of errands) {
      const ids = roots(n).map(({ id }) => id);
      if (ids.length !== 1 || ids[0] !== runId)
        yield `${runId} was accepted as ${n}, whose rows are [${ids}]`;
      const wasWithdrawn = answers.some(({ accepted }, at) => !accepted && mayHaveClosed(answers, at));
      for (const refusal of refusals)
        if (!(wasWithdrawn && /^(not_waiting|stale_prompt)/.test(refusal))) yield `${runId} met ${refusal}`;
    }
  },

  *'run stuck'({ runs, leftovers }) {
    for (const run of runs) if (!ENDED.includes(run.state)) yield JSON.stringify(run);
    for (const { what, run_id } of leftovers) yield `${run_id} has ${what}`;
  },

  *'wrong ending'({ errands, runs, steps, events }) {
    const [trees, rows] = [indexBy(runs, (run) => run.root_run_id), indexBy(steps, (step) => step.run_id)];
    const answers = indexBy(answersIn(events), (answer) => answer.log_id);
    for (const { runId, kind } of errands) {
      for (const run of trees(runId)) {
        const { id, state, error, playbook_id } = run;
        const due = endingsDue(run, { kind, tree: trees(runId), rows, answers: answers(runId) });
        if (!due.includes(state))
          yield `${id} (${playbook_id}) is ${state}, not ${due.join(' or ')}: ${error?.message}`;
        const done = rows(id).filter((step) => ['completed', 'skipped'].includes(step.state));
        const ids = done.map(({ step_id }) => step_id).sort();
        const skipped = done.filter((step) => step.state === 'skipped');
        const all = STEPS_OF[playbook_id]?.filter(
          (path) => !skipped.some(({ step_id }) => isWithin(path, step_id)),
        );
        if (state === 'completed' && `${ids}` !== `${all?.toSorted()}`) yield `${id} did only [${ids}]`;
      }
    }
  },

  *'answer lost'({ errands, events, ledger, steps }) {
    const [ofPrompt, rows] = [indexBy(events, (event) => event.prompt_id), indexBy(steps, stepOf)];
    const executions = executionsIn(ledger);
    for (const { n, kind, answers } of errands) {
      for (const [at, { prompt, value, accepted }] of answers.entries()) {
        const step = stepOf(prompt);
        const received = ofPrompt(prompt.prompt_id).filter(({ event }) => event === 'input_received');
        const taken = received.filter((event) => event.value === value).length;
        const mayBeWithdrawn = !accepted && (kind in HANGING || mayHaveClosed(answers, at));
        if (received.length > 1 || (taken === 0 && !mayBeWithdrawn))
          yield `${step} took [${received.map((event) => event.value)}] for ${value}`;
        if (taken === 0) continue;
        const [row] = rows(step);
        if (value === 'skip' && row?.state !== 'skipped' && !answers.some((other) => other.value === 'abort'))
          yield `${step} was to be skipped, and is ${row?.state}`;
        if (value === 'done' && row?.result?.note !== `note-${n}`) yield `${step} has lost its note`;
        if (prompt.reason !== 'prompt') continue;
        if (row?.result !== value) yield `${step} holds ${row?.result}, not ${value}`;
        if (
          answers.filter((other) => other.prompt.reason === 'prompt' && stepOf(other.prompt) === step)
            .length > 1
        )
          yield `${step} asked again`;
        for (const { note } of executions(`${prompt.run_id} use`))
          if (note !== value) yield `${step} passed on ${note}`;
      }
    }
  },

  *'step run twice'({ errands, ledger, events }) {
    const resumes = indexBy(
      errands.flatMap(({ answers }) =>
        answers.filter(({ value }) => value === 'resume' || value === 'retry'),
      ),
      ({ prompt }) => stepOf(prompt),
    );
    const retries = indexBy(
      events.filter(({ reason, error }) => reason === 'retry' && error.code === 'exit_code'),
      stepOf,
    );
    for (const [step, lines] of executionsIn(ledger).groups) {
      if (step.endsWith(REPEATABLE)) continue;
      const begun = lines.filter(({ what }) => what === 'begin').length;
      // The one step that fails does so once.
      const allowed = 1 + resumes(step).length + Math.min(retries(step).length, 1);
      if (begun > allowed) yield `${step} began ${begun} times, where ${allowed} were allowed`;
      if (lines.some(({ what, pid }, at) => what === 'end' && lines[at - 1]?.pid !== pid))
        yield `${step} ran twice at once`;
    }
  },

  *'step ran unasked'({ errands, ledger }) {
    const allowing = new Set(
      errands.flatMap(({ answers }) =>
        answers
          .filter(({ value }) => value === 'approve' || value === 'run')
          .map(({ prompt }) => prompt.prompt_id),
      ),
    );
    const opened = new Set<string>();
    for (const { what, runId, stepId, note } of ledger) {
      if (what === 'answer' && allowing.has(note)) opened.add(`${runId} ${stepId}`);
      if (what === 'begin' && stepId in GATE_OF && !opened.has(`${runId} ${GATE_OF[stepId]}`))
        yield `${runId} ${stepId}`;
    }
  },

  'conversation broken': ({ modelFaults }) => modelFaults,

  *'rows differ from the ledger'({ steps, ledger, events }) {
    const executions = executionsIn(ledger);
    const starts = indexBy(startsIn(events), stepOf);
    for (const [step, lines] of executions.groups) {
      if (lines.filter(({ what }) => what === 'begin').length > starts(step).length)
        yield `${step} ran unrecorded`;
    }
    for (const step of steps) {
      if (step.state !== 'completed' || !['shell', 'ssh'].includes(step.step_type)) continue;
      const last = executions(stepOf(step)).at(-1);
      if (last?.what !== 'end' || last.pid !== step.result?.stdout.split('\n')[0])
        yield `${stepOf(step)} does not hold the result of its last execution`;
    }
  },

  *'gap or duplicate'({ errands, events }) {
    const logs = indexBy(events, (event) => event.log_id);
    const gist = ({ id, event, run_id, line, state, prompt_id }) =>
      [id, event.replace('subrun', 'run'), run_id, line, state, prompt_id].join();
    const counted = Array.from({ length: LINES_PRINTED }, (_, at) => at + 1).join();
    for (const { runId, seen } of errands) {
      const log = logs(runId);
      if (seen.some(({ id }, at) => id !== at + 1))
        yield `${runId} showed the ids ${seen.map(({ id }) => id)}`;
      if (`${seen.map(gist)}` !== `${log.map(gist)}`)
        yield `${runId} showed ${seen.length} events, unlike the ${log.length} stored`;
      for (const [id, own] of indexBy(log, (event) => event.run_id).groups) {
        const ends = own.filter(({ event }) => event === 'run_completed');
        if (ends.length !== 1 || ends[0] !== own.at(-1))
          yield `${id} has ${ends.length} ends, or events after its end`;
        const begun = startsIn(own).map((event) => `${event.step_id} ${event.attempt}`);
        if (new Set(begun).size < begun.length) yield `${id} started an attempt twice`;
      }
      const count = seen.filter(({ step_id, partial }) => step_id === 'count' && !partial);
      const last = count.slice(count.findLastIndex(({ event }) => event === 'step_started'));
      const printed = last.filter(({ event }) => event === 'stdout').map(({ line }) => line);
      if (last.at(-1)?.state === 'completed' && printed.slice(1).join() !== counted)
        yield `${runId} printed ${printed}`;
    }
  },

  *'step process left'({ processes, ledger }) {
    for (const pid of processes) yield `pid ${pid}`;
    const over = new Set<string>();
    for (const { what, runId, stepId } of ledger) {
      if (what === 'over') over.add(runId);
      else if (what !== 'answer' && over.has(runId)) yield `${runId} ${stepId} wrote after its run had ended`;
    }
  },

  *'lock holders overlap'({ ledger }) {
    const held = ledger.filter(({ note }) => note?.startsWith('key-'));
    for (const [key, lines] of indexBy(held, ({ note }) => note).groups) {
      const turns = lines.map(({ runId }) => runId).filter((runId, at, all) => runId !== all[at - 1]);
      for (const [runId, own] of indexBy(turns, String).groups)
        if (own.length > 1) yield `${runId} shared ${key}`;
    }
  },

  'replica crashed': ({ crashes }) => crashes,
  ...HOLD_CLAIMS,
  ...UNDO_CLAIMS,
};

/** What the evidence shows to have gone wrong, by claim. Empty when all is well. */
export function check(evidence: Evidence): Record<string, string[]> {
  const found = Object.entries(CLAIMS).map(([claim, search]) => [claim, [...search(evidence)]] as const);
  return Object.fromEntries(found.filter(([, breaches]) => breaches.length > 0));
}
