import { once } from 'node:events';
import { destination, pino } from 'pino';
import { loadAdminToken } from '../../http/admin-token.js';
import { Gatekeeper } from '../../http/gatekeeper.js';
import { serverRoutes } from '../../http/routes/server-routes.js';
import { startServer } from '../../http/server.js';
import { openCore } from '../../services/core.js';
import { screen } from '../display/screen.js';
import { EXIT } from '../exit-codes.js';
import type { GlobalOptions } from '../program.js';
import { Signals } from '../signals.js';
import { openWorkspace } from '../workspace.js';

interface ServeOptions extends GlobalOptions {
  readonly host: string;
  readonly port: number;
}

export default async function serve(options: ServeOptions): Promise<number> {
  const { project, stepTypes } = await openWorkspace(options);
  const logger = pino(destination({ fd: 2, sync: true }));
  const { token, file } = await loadAdminToken(process.env);
  const core = await openCore({ project, stepTypes, logger, env: process.env });
  const signals = new Signals(() => process.exit(EXIT.cancelled));
  let server: Awaited<ReturnType<typeof startServer>> | undefined;
  try {
    // Listening comes first: a port that is taken must stop this process before it has claimed a run.
    const { host, port } = options;
    core.identities.acceptAsAdmin(token);
    const gatekeeper = new Gatekeeper(core.identities, core.project);
    const { authenticate } = gatekeeper;
    server = await startServer({ core, host, port, logger, authenticate, routes: serverRoutes(gatekeeper) });
    await core.serve({ url: server.url });
    // Whoever set the token has a way in already, and this output may go to a log that others read.
    const code = file && (await core.identities.firstLink());
    screen.print(`Serving at ${server.url}${file ? ` (the admin token is in ${file})` : ''}`);
    if (code)
      screen.print(
        `Sign in as admin, once and within the hour: ${project.publicUrl ?? server.url}/sign-in#${code}`,
      );
    if (process.env.DATABASE_URL && !process.env.PLAYBOOK_VAULT_KEY)
      logger.warn(
        'DATABASE_URL is set and PLAYBOOK_VAULT_KEY is not, so runs that use a secret will be refused.',
      );
    logger.info({ url: server.url, playbooks: project.playbooksDir }, 'ready');
    if (!signals.either.aborted) await once(signals.either, 'abort');
    logger.info({ grace_ms: project.runtime.shutdownGraceMs }, 'stopping once the running steps have ended');
  } finally {
    await core.stop();
    await server?.close();
  }
  return EXIT.completed;
}
