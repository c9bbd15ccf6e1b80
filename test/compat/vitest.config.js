import suite from '../../vitest.config.js';

export default {
  test: {
    ...suite.test,
    projects: undefined,
    include: ['test/compat/record-release.ts'],
    testTimeout: 120_000,
  },
};
