import assert from 'node:assert/strict';
import { connectViewer } from './support/audience.js';
import { idleCost } from './support/idle.js';
import { figure, median, print, printContest, quantile, repeat, seconds } from './support/measure.js';
import { startSshd } from './support/sshd.js';

const ONE_AT_A_TIME = { ours: ['ours'], DBOS: ['dbos'] };
/** DBOS is compared at whichever size of pool suits it better. */
const MANY_AT_ONCE = {
  ours: ['ours'],
  'DBOS, pool of 10': ['dbos', { poolSize: 10 }],
  'DBOS, pool of 50': ['dbos', { poolSize: 50 }],
};

export async function oneRun({ contest }) {
  const entrants = { ...ONE_AT_A_TIME, 'one insert a step': ['floor'] };
  printContest(await contest(entrants, 'steps', { runs: 1, atOnce: 1, size: 500 }), 'steps/s');
}

export async function manyRuns({ contest }) {
  const entrants = { ...MANY_AT_ONCE, 'one insert a step': ['floor'] };
  printContest(await contest(entrants, 'steps', { runs: 500, atOnce: 50, size: 10 }), 'steps/s');
}

export async function shell({ contest }) {
  const entrants = { ...MANY_AT_ONCE, 'one spawn a step': ['floor'] };
  const job = { runs: 500, atOnce: 50, size: 10, shell: true };
  printContest(await contest(entrants, 'steps', job, { ...job, runs: 50 }), 'steps/s');
}

export async function answer({ contest }) {
  printContest(await contest(ONE_AT_A_TIME, 'answer', { answers: 41 }), 'ms');
}

export async function lines({ contest }) {
  const entrants = {
    ours: ['ours'],
    'packed inserts': ['floor'],
    'the same, compressed as ours': ['floor', { lz4: true }],
  };
  printContest(await contest(entrants, 'lines', { size: 500_000 }), 'lines/s');
}

export async function ssh({ contest, dir }) {
  const host = await startSshd(dir);
  printContest(await contest({ ours: ['ours', { host }], OpenSSH: ['floor', { host }] }, 'ssh'), 'ms a step');
}

export async function waiting({ enter }) {
  const megabytes = (bytes) => `${bytes < 0 ? '' : '+'}${(bytes / 1e6).toFixed(1)} MB`;
  for (const [name, totals] of Object.entries({ ours: [5_000, 10_000, 100_000], dbos: [5_000] })) {
    const contender = await enter(name);
    try {
      // So that compiled code and a grown heap are not put down to the waiting runs.
      await contender.call('steps', { runs: 1_000, atOnce: 50, size: 10 });
      await contender.call('answer', { answers: 5 });
      const none = await idleCost(contender);
      print(`${name}, none`, `${figure(none.perSecond)} transactions/s`);
      let took = 0;
      for (const [index, total] of totals.entries()) {
        took += await seconds(() => contender.call('wait', { runs: total - (totals[index - 1] ?? 0) }));
        const { perSecond, live, rss } = await idleCost(contender);
        const memory = `${megabytes(live - none.live)} live, ${megabytes(rss - none.rss)} resident`;
        print(
          `${name}, ${figure(total)}`,
          `${figure(perSecond)} transactions/s, ${memory}, ${figure(took)} s to start`,
        );
      }
    } finally {
      await contender.leave();
    }
  }
}

export async function viewers({ enter }) {
  const contender = await enter('ours');
  try {
    const runUrl = await contender.call('stage');
    const audience = await repeat(1_000, 50, () => connectViewer(runUrl));
    const body = JSON.stringify({ step_id: 'ask', value: 'yes' });
    await fetch(`${runUrl}/input`, { method: 'POST', headers: { 'content-type': 'application/json' }, body });
    const delays = (await Promise.all(audience.map((viewer) => viewer.delays))).flat();
    assert.equal(delays.length, 1_000 * 200);
    print('ours', `no gap, ${figure(median(delays))} ms median, ${figure(quantile(delays, 0.99))} ms p99`);
  } finally {
    await contender.leave();
  }
}
