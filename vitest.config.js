import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    globalSetup: ['test/support/global-setup.ts'],
    // Most tests spend much of their time waiting for a process, so even two cores have room for three.
    maxWorkers: Math.max(3, availableParallelism() - 1),
    // Tests wait on signals, so these only bound a hang.
    testTimeout: 120_000,
    hookTimeout: 120_000,
    expect: { requireAssertions: true },
  },
});
