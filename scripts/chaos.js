import { parseArgs } from 'node:util';
import { ensureCompiled } from './set-up/compile.js';
import { ensureDependencies } from './set-up/dependencies.js';
import { ensurePostgres } from './set-up/postgres.js';
import { fail, handOver } from './set-up/run.js';

const USAGE = 'Usage: npm run chaos -- [--seed 1] [--runs 5000] [--faults 200] [--no-fencing]';

function readRound() {
  const { values } = parseArgs({
    options: {
      seed: { type: 'string', default: '1' },
      runs: { type: 'string', default: '5000' },
      faults: { type: 'string', default: '200' },
      'no-fencing': { type: 'boolean' },
    },
  });
  const round = { fencing: !values['no-fencing'] };
  for (const name of ['seed', 'runs', 'faults']) {
    if (!/^\d+$/.test(values[name])) throw new Error(`--${name} takes a whole number.`);
    round[name] = Number(values[name]);
  }
  return round;
}

try {
  process.env.CHAOS_ROUND = JSON.stringify(readRound());
} catch (error) {
  fail(`${error.message}\n${USAGE}`);
}
if (process.platform !== 'linux')
  fail('The fault harness needs Linux, to find the processes that steps leave.');

ensureDependencies();
ensureCompiled();
await ensurePostgres();

await handOver('node_modules/vitest/vitest.mjs', ['run', '--config', 'test/one-off.config.js', 'full-round']);
