import suite from '../../vitest.config.js';

export default {
  test: {
    ...suite.test,
    include: ['test/chaos/full-round.ts'],
    testTimeout: 0,
    disableConsoleIntercept: true,
  },
};
