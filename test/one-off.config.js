import { fileURLToPath } from 'node:url';

/** For what is written as a test and is no part of the suite. Name the one to run. */
export default {
  test: {
    include: ['test/chaos/full-round.ts', 'test/compat/record-release.ts'],
    globalSetup: [fileURLToPath(new URL('support/global-setup.ts', import.meta.url))],
    testTimeout: 0,
    hookTimeout: 120_000,
    disableConsoleIntercept: true,
  },
};
