import { setTimeout as delay } from 'node:timers/promises';
import { query } from '../support/database.js';
import { check } from './check.js';
import { startCluster, type Cluster } from './cluster.js';
import { diceFor } from './dice.js';
import { gatherEvidence, type Evidence } from './evidence.js';
import { injectFaults, type Fault } from './faults.js';
import { pauseFor, runErrand, type Errand } from './operator.js';
import { FINITE, HANGING, STEERED, type Kind } from './workload.js';

/** With an epoch and a commit number that never rise, a former owner's writes pass for the present one's. */
const UNFENCE = `
  create function keep_epoch() returns trigger language plpgsql as 
    'begin new.epoch = old.epoch; return new; end';
  create trigger keep_epoch before update on playbook_runs for each row execute function keep_epoch();
  create function keep_number() returns trigger language plpgsql as 'begin new.commit_number = 0; return new; end';
  create trigger keep_number before update on playbook_run_heads for each row execute function keep_number()`;

export interface Round {
  readonly seed: number;
  /** At least this many. The load goes on for as long as the faults do. */
  readonly runs: number;
  readonly faults: readonly Fault[];
  readonly rolling?: boolean;
  readonly mix?: Partial<Record<Kind, number>>;
  /** Whether some runs are paused. The operator may then skip their steps or abort them. */
  readonly pauses?: boolean;
  readonly clients?: number;
  readonly leaseMs?: number;
  readonly grace?: string;
  readonly fencing?: boolean;
  /** Runs are stuck when no client has seen one end for this long. */
  readonly stuckMs?: number;
  /** A short round's faults may all miss the steps. Then replicas are killed, 20 times at most, until a run asks. */
  readonly needsRecovery?: boolean;
  onFault?(index: number, runs: number): void;
}

/** Puts a new cluster under load, injects the faults, lets the runs end, and checks what is left. */
export async function playRound(round: Round) {
  const { leaseMs = 3_000, grace = '5s', fencing = true } = round;
  const cluster = await startCluster({ lease: `${leaseMs}ms`, shutdown_grace: grace });
  try {
    if (!fencing) await query(cluster.databaseUrl, UNFENCE);
    const began = performance.now();
    const evidence = await gatherEvidence(cluster, await load(cluster, { ...round, leaseMs }));
    const figures = figuresOf(cluster, evidence, round.faults, performance.now() - began);
    return { breaches: check(evidence), figures, evidence, records: cluster.records };
  } finally {
    await cluster.stop();
  }
}

async function load(cluster: Cluster, round: Round & { leaseMs: number }) {
  const { seed, runs, faults, clients = 24, stuckMs = 60_000, pauses = true } = round;
  const { mix = { ...FINITE, ...HANGING, ...STEERED } } = round;
  const errands: Errand[] = [];
  const over = new AbortController();
  let [ended, busy, isCalm, lastNews] = [0, clients, false, performance.now()];
  const isStuck = () => performance.now() - lastNews > stuckMs;

  async function client() {
    while (!over.signal.aborted && (errands.length < runs || !isCalm)) {
      const dice = diceFor(seed, 'run', errands.length);
      const kind = dice.weighted<Kind>(mix);
      const pauseAt = pauses ? pauseFor(kind, dice) : undefined;
      const errand = {
        n: `n${errands.length}`,
        kind,
        pauseAt,
        seen: [],
        answers: [],
        refusals: [],
        connections: 0,
      };
      errands.push(errand);
      await runErrand(cluster, errand, dice, over.signal);
      [ended, lastNews] = [ended + 1, performance.now()];
    }
    busy--;
  }
  async function until(isSo: () => boolean) {
    while (!isSo() && !isStuck()) await delay(50);
  }

  const working = Array.from({ length: clients }, () =>
    client().catch((error) => {
      if (!over.signal.aborted) throw error;
    }),
  );
  try {
    let endedBefore = 0;
    // Faults are spread over the runs, so that each meets a cluster at work however slow the machine is.
    async function whenDue(index: number) {
      await until(
        () => ended > endedBefore && ended >= ((index + 1) * (runs - clients)) / (faults.length + 1),
      );
      endedBefore = ended;
      round.onFault?.(index, ended);
    }
    await injectFaults(cluster, { ...round, whenDue });
    const hasAsked = ({ answers }: Errand) => answers.some(({ prompt }) => prompt.reason === 'recovery');
    for (let kills = 1; round.needsRecovery && kills <= 20 && !errands.some(hasAsked); kills++)
      await injectFaults(cluster, { ...round, seed: seed + kills, faults: ['kill -9'], whenDue });
    [isCalm, lastNews] = [true, performance.now()];
    await until(() => busy === 0);
  } finally {
    over.abort();
  }
  if (busy === 0) await Promise.all(working);
  return errands;
}

function figuresOf(
  { replicas }: Cluster,
  { errands, runs, ledger, events, deadlocks }: Evidence,
  faults: readonly Fault[],
  ms: number,
) {
  const sum = <Item>(items: readonly Item[], of: (item: Item) => number) =>
    items.reduce((total, item) => total + of(item), 0);
  const tally = (names: readonly string[]) =>
    Object.fromEntries(
      [...new Set(names)].sort().map((name) => [name, sum(names, (each) => Number(each === name))]),
    );
  const answers = errands.flatMap((errand) => errand.answers);
  const choicesAt = (reason: string) =>
    tally(answers.filter(({ prompt }) => prompt.reason === reason).map(({ value }) => value));
  const reports = runs.filter((run) => run.id === run.root_run_id).flatMap((run) => run.undo_report ?? []);
  return {
    seconds: Math.round(ms / 1000),
    faults: tally(faults),
    lostAcknowledgements: sum(replicas, ({ proxy }) => proxy.counts.lostAcknowledgements),
    lostNotifications: sum(replicas, ({ proxy }) => proxy.counts.lostNotifications),
    deadlocks: deadlocks.length,
    runs: errands.length,
    subRuns: runs.length - errands.length,
    endings: tally(runs.filter((run) => run.id === run.root_run_id).map(({ state }) => state)),
    executions: sum(ledger, ({ what }) => Number(what === 'begin')),
    answers: sum(answers, ({ prompt }) => Number(prompt.reason === 'prompt')),
    recoveries: choicesAt('recovery'),
    holds: choicesAt('failure'),
    pauses: choicesAt('paused'),
    postponed: sum(events, ({ event }) => Number(event === 'step_postponed')),
    manual: choicesAt('manual'),
    approvals: choicesAt('approval'),
    confirmations: choicesAt('confirm'),
    unknownOutcomes: choicesAt('undo'),
    undone: sum(reports, ({ undone }) => undone.length),
    left: tally(reports.flatMap(({ left }) => left.map(({ reason }) => reason))),
    events: sum(errands, ({ seen }) => seen.length),
    streamConnections: sum(errands, ({ connections }) => connections),
  };
}
