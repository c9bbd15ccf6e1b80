import { describe, expect, test } from 'vitest';
import { needProgram } from '../support/needs.js';
import { check } from './check.js';
import { dealFaults, FAULTS } from './faults.js';
import { answersIn, executionsIn } from './look-ups.js';
import { playRound } from './round.js';
import { FINITE, GATED } from './workload.js';

/** The timeout only bounds a hang. */
const ROUND = { timeout: 600_000, skip: process.platform !== 'linux' };

describe('a round with one fault of each kind', ROUND, () => {
  let evidence;

  test('loses nothing and repeats nothing', async (context) => {
    needProgram(context, 'sshd');
    const faults = dealFaults(1, Object.keys(FAULTS).length);
    const round = await playRound({
      seed: 1,
      runs: 100,
      clients: 12,
      faults,
      grace: '2s',
      needsRecovery: true,
    });
    evidence = round.evidence;
    expect(round.breaches).toEqual({});
    const { recoveries, holds, pauses, undone } = round.figures;
    for (const answers of [recoveries, holds, pauses]) expect(answers).not.toEqual({});
    expect(undone).toBeGreaterThan(0);
  });

  const undisturbed = (copy, kind: string) =>
    copy.errands.find(
      (errand) =>
        errand.kind === kind &&
        !errand.pauseAt &&
        errand.answers.every(({ prompt }) => prompt.reason === 'prompt'),
    );
  const linesOf = (copy, kind: string) => {
    const { runId } = undisturbed(copy, kind);
    return copy.ledger.filter((line) => line.runId === runId && line.what !== 'answer');
  };
  const rowOf = (copy) => copy.runs.find(({ id }) => id === undisturbed(copy, 'shell').runId);
  const undoneRun = (copy) =>
    copy.runs.find(({ undo_report }) => ['b,a', 'c,b,a'].includes(`${undo_report?.undone}`));
  const undoLines = (copy, path: string) => executionsIn(copy.ledger)(`${undoneRun(copy).id} ${path}/undo`);
  const answerLike = (copy, isWanted) => answersIn(copy.events).find(isWanted);
  const lineOfAnswer = (copy, { prompt_id }) => copy.ledger.findIndex(({ note }) => note === prompt_id);
  const begin = ({ run_id, step_id }) => ({ what: 'begin', runId: run_id, stepId: step_id });

  test.for<[string, (copy) => unknown]>([
    ['run lost or doubled', (copy) => copy.runs.splice(copy.runs.indexOf(rowOf(copy)), 1)],
    ['run stuck', (copy) => (rowOf(copy).state = 'running')],
    ['wrong ending', (copy) => (rowOf(copy).state = 'failed')],
    ['answer lost', (copy) => (linesOf(copy, 'ask')[0].note = 'another')],
    ['step run twice', (copy) => copy.ledger.unshift(linesOf(copy, 'shell')[0])],
    ['rows differ from the ledger', (copy) => (linesOf(copy, 'shell')[1].pid = '0')],
    ['gap or duplicate', (copy) => undisturbed(copy, 'shell').seen.splice(3, 1)],
    ['step process left', (copy) => copy.ledger.push(linesOf(copy, 'shell')[1])],
    [
      'lock holders overlap',
      (copy) => {
        const [first] = linesOf(copy, 'locked');
        copy.ledger.splice(copy.ledger.indexOf(first) + 1, 0, { ...first, runId: 'another' });
      },
    ],
    ['pause lost', (copy) => (undisturbed(copy, 'shell').hasPaused = true)],
    ['step ran while paused', (copy) => (undisturbed(copy, 'shell').pauseAt = 'start')],
    [
      'clean-up during a hold',
      (copy) => {
        const answer = answerLike(copy, ({ reason }) => reason === 'failure');
        copy.ledger.splice(lineOfAnswer(copy, answer), 0, begin({ ...answer, step_id: 'tidy' }));
      },
    ],
    [
      'skipped step ran',
      (copy) =>
        copy.ledger.push(begin(answerLike(copy, ({ value }) => value === 'skip' || value === 'abort'))),
    ],
    ['undo missed', (copy) => undoneRun(copy).undo_report.undone.pop()],
    ['undone without cause', (copy) => (undoneRun(copy).state = 'completed')],
    ['undo out of order', (copy) => copy.ledger.push(undoLines(copy, 'b')[0])],
    ['undo report untrue', (copy) => undoLines(copy, 'a').forEach((line) => (line.what = 'begin'))],
  ])('the checker finds "%s" in evidence that was altered', ([claim, alter], context) => {
    if (!evidence) context.skip('the round was not played');
    const copy = structuredClone(evidence);
    alter(copy);
    expect(Object.keys(check(copy))).toContain(claim);
  });
});

test('restarting every replica in turn with SIGTERM asks nobody anything', ROUND, async (context) => {
  needProgram(context, 'sshd');
  const { breaches, figures, evidence } = await playRound({
    seed: 2,
    runs: 60,
    clients: 12,
    mix: { ...FINITE, ...GATED },
    pauses: false,
    faults: ['SIGTERM', 'SIGTERM', 'SIGTERM'],
    rolling: true,
    leaseMs: 15_000,
    grace: '30s',
  });
  expect([breaches, figures.recoveries, figures.endings]).toEqual([{}, {}, { completed: figures.runs }]);

  const unanswered = evidence.ledger.filter(({ what }) => what !== 'answer');
  expect(check({ ...evidence, ledger: unanswered })['step ran unasked']).toEqual(
    expect.arrayContaining([expect.stringMatching(/mend\[0]$/), expect.stringMatching(/first$/)]),
  );
});

test(
  'with fencing off, replicas that thaw write over their successors, and the checker fails',
  ROUND,
  async (context) => {
    needProgram(context, 'sshd');
    const { breaches } = await playRound({
      seed: 3,
      runs: 60,
      mix: { shell: 1, loop: 1 },
      pauses: false,
      faults: ['SIGSTOP past the lease', 'SIGSTOP past the lease', 'SIGSTOP past the lease'],
      rolling: true,
      fencing: false,
      stuckMs: 15_000,
    });
    expect(Object.keys(breaches)).toContain('gap or duplicate');
  },
);
