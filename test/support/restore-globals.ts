import { afterAll, vi } from 'vitest';
import { atFileEnd } from './file-end.js';

// The next file may run in the same process.
afterAll(async () => {
  vi.useRealTimers();
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
  await Promise.all(atFileEnd.splice(0).map((close) => close()));
});
