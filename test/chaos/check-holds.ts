// The claims that a run waits for its operator, and does as it is told.
import {
  answersIn,
  executionsIn,
  indexBy,
  isOfStep,
  isWithin,
  ledgersOfTrees,
  startsIn,
  stepOf,
  type Claims,
} from './look-ups.js';
import { isCleanUp } from './workload.js';

/** Each of these answers is for one attempt at its step, which then needs no further leave. */
const LETS_THROUGH = ['step', 'continue', 'retry', 'resume', 'undo', 'run'];

export const HOLD_CLAIMS: Claims = {
  *'pause lost'({ errands, events }) {
    const logs = indexBy(events, (event) => event.log_id);
    for (const { runId, hasPaused } of errands)
      if (hasPaused && !logs(runId).some(({ event }) => event === 'run_pausing')) yield runId;
  },

  // A start that is logged during a pause may execute nothing, as when its worker dies before it can postpone it. So
  // the ledger says what executed, and the log says how many executions had leave.
  *'step ran while paused'({ errands, events, ledger }) {
    const [logs, executions] = [indexBy(events, (event) => event.log_id), executionsIn(ledger)];
    for (const { runId, pauseAt } of errands) {
      const starts = new Set(startsIn(logs(runId)));
      const [letThrough, allowed, forbidden] = [new Set<string>(), [], new Set<string>()];
      let isPaused = pauseAt === 'start';
      for (const event of logs(runId)) {
        if (event.event === 'run_pausing' || event.event === 'run_unpaused')
          isPaused = event.event === 'run_pausing';
        if (event.event === 'input_received' && LETS_THROUGH.includes(event.value))
          letThrough.add(stepOf(event));
        if (!starts.has(event)) continue;
        if (letThrough.delete(stepOf(event)) || !isPaused) allowed.push(stepOf(event));
        else forbidden.add(stepOf(event));
      }
      for (const step of forbidden) {
        const begun = executions(step).filter(({ what }) => what === 'begin').length;
        if (begun > allowed.filter((each) => each === step).length) yield step;
      }
    }
  },

  *'clean-up during a hold'(evidence) {
    const [logs, ledgers] = [indexBy(evidence.events, (event) => event.log_id), ledgersOfTrees(evidence)];
    for (const [rootId, log] of logs.groups) {
      for (const hold of log.filter(
        ({ event, reason }) => event === 'awaiting_input' && reason === 'failure',
      )) {
        const step = stepOf(hold);
        // It lasts until its answer, or until the abort of a step beside it.
        const end = log.find(
          ({ id, event, prompt_id, value }) =>
            id > hold.id && event === 'input_received' && (prompt_id === hold.prompt_id || value === 'abort'),
        );
        const before = log.filter(({ id }) => id < (end?.id ?? Infinity));
        const starts = before.filter(({ event }) => event === 'step_started');
        const later = starts.slice(starts.findLastIndex((start) => stepOf(start) === step) + 1);
        for (const start of later)
          if (isCleanUp(start.step_id)) yield `${stepOf(start)} started while ${step} held`;

        const lines = ledgers(rootId);
        const written = lines
          .slice(
            0,
            lines.findIndex(({ note }) => note === (end ?? hold).prompt_id),
          )
          .filter(isOfStep);
        const failedAt = written.findLastIndex(({ runId, stepId }) => `${runId} ${stepId}` === step);
        for (const { runId, stepId } of written.slice(failedAt + 1))
          if (isCleanUp(stepId)) yield `${runId} ${stepId} ran while ${step} held`;
      }
    }
  },

  *'skipped step ran'({ events, ledger, steps }) {
    const [ledgers, rows] = [indexBy(ledger, (line) => line.runId), indexBy(steps, stepOf)];
    for (const answer of answersIn(events)) {
      // An abort at a pause leaves its step out too.
      if (answer.value !== 'skip' && answer.value !== 'abort') continue;
      const { run_id, step_id, prompt_id } = answer;
      const lines = ledgers(run_id);
      const after = lines.slice(lines.findIndex(({ note }) => note === prompt_id)).filter(isOfStep);
      if (after.some(({ stepId }) => stepId === step_id || isWithin(stepId, step_id)))
        yield `${stepOf(answer)} ran after ${answer.value}`;
      if (rows(stepOf(answer))[0]?.subrun_id) yield `${stepOf(answer)} has a sub-run after ${answer.value}`;
    }
  },
};
