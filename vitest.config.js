import { availableParallelism } from 'node:os';
import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';
import { BaseSequencer } from 'vitest/node';

const DIST = fileURLToPath(new URL('dist/', import.meta.url));

/** It mocks a module, which reaches only the code that vitest loads itself. */
const MOCKING = ['test/install/no-postgres.test.ts'];

/** These set up telemetry for their whole process. The rest share their imports, which saves minutes. */
const ISOLATED = ['test/observe/*.test.ts'];

const SLOW = /\/test\/(paths|chaos|targets|console|cli)\/|proofs|installed|million/;

/** A slow file that began last would run on alone. */
class SlowFirst extends BaseSequencer {
  async sort(files) {
    return (await super.sort(files)).toSorted((a, b) => SLOW.test(b.moduleId) - SLOW.test(a.moduleId));
  }
}

const each = {
  setupFiles: ['test/support/restore-globals.ts'],
  // The searches and the property tests make much short-lived garbage.
  execArgv: ['--max-semi-space-size=64'],
  // Tests wait on signals, so these only bound a hang.
  testTimeout: 120_000,
  hookTimeout: 120_000,
  expect: { requireAssertions: true, poll: { timeout: 60_000 } },
};

/** A test's import from `src` gets the build, which `npm test` makes first. Node loads and runs that faster than vitest would. */
const onTheBuild = (test) => ({
  resolve: { alias: [{ find: /^(\.\.\/)+src\//, replacement: DIST }] },
  test: { ...each, ...test, server: { deps: { external: [/\/dist\//] } } },
});

export default defineConfig({
  test: {
    globalSetup: ['test/support/global-setup.ts'],
    // Most tests spend much of their time waiting for a process, so even two cores have room for four.
    maxWorkers: Math.max(4, availableParallelism() - 1),
    sequence: { sequencer: SlowFirst },
    projects: [
      { test: { ...each, name: 'mocking', include: MOCKING } },
      onTheBuild({ name: 'isolated', include: ISOLATED }),
      onTheBuild({
        name: 'shared',
        include: ['test/**/*.test.ts'],
        exclude: [...MOCKING, ...ISOLATED],
        isolate: false,
      }),
    ],
  },
});
