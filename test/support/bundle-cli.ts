import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'vite';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));

/**
 * Joins the built command and its largest dependencies into a few files. Node then starts it in half the time, and
 * the tests start it about 300 times. Those in test/install run it as it is shipped.
 */
export async function bundleCli() {
  // As deep as dist/cli, so that the paths to the migrations and the console still hold.
  const outDir = join(ROOT, 'node_modules', `.cli-${process.pid}`);
  await build({
    root: ROOT,
    configFile: false,
    logLevel: 'error',
    ssr: { noExternal: true, external: ['pg', 'pino', 'ssh2', 'graphile-worker'] },
    build: {
      ssr: true,
      outDir,
      rolldownOptions: {
        input: ['dist/cli/main.js', 'dist/cli/start/detached-worker.js'],
        output: { chunkFileNames: '[name]-[hash].js' },
      },
    },
  });
  return outDir;
}
