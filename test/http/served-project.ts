import { afterAll } from 'vitest';
import { startCore } from '../support/core.js';
import { FILES } from './playbooks.js';
import { listen } from './serving.js';

/** The real runtime behind a real server, for the whole test file. */
export async function serveProject() {
  const runtime = await startCore({ files: FILES });
  const server = await listen(runtime.core);
  afterAll(async () => {
    await server.close();
    await runtime.stop();
  });
  return { ...runtime, ...server };
}
