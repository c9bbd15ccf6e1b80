import { cp, mkdtemp, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { needProgram } from '../support/needs.js';
import { dealFaults } from './faults.js';
import { playRound } from './round.js';
import { FINITE, GATED, HANGING, STEERED } from './workload.js';

const { seed, runs, faults, fencing } = JSON.parse(process.env.CHAOS_ROUND);

test(`seed ${seed}: ${faults} faults over ${runs} runs`, async (context) => {
  needProgram(context, 'sshd');
  const { breaches, figures, evidence, records } = await playRound({
    seed,
    runs,
    fencing,
    mix: { ...FINITE, ...HANGING, ...STEERED, ...GATED },
    faults: dealFaults(seed, faults),
    onFault: (index, ended) => (index + 1) % 10 === 0 && console.log(`${index + 1} faults, ${ended} runs`),
  });
  console.log(figures, ...evidence.deadlocks);
  for (const [claim, found] of Object.entries(breaches))
    console.log([`${claim}: ${found.length}`, ...found.slice(0, 5)].join('\n  '));
  if (Object.keys(breaches).length > 0) {
    const kept = await mkdtemp(join(tmpdir(), 'playbook-chaos-'));
    await cp(records, kept, { recursive: true });
    await writeFile(join(kept, 'evidence.json'), JSON.stringify({ breaches, ...evidence }));
    console.log(`The ledger, the rows and the replicas' logs are in ${kept}.`);
  }
  expect(Object.keys(breaches)).toEqual([]);
});
