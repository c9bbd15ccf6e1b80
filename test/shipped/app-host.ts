import { existsSync, readFileSync } from 'node:fs';
import { mkdir, readlink, rm, symlink, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { startSshd } from '../support/sshd.js';
import { startWebServer } from '../support/web.js';

/** Writes a release into `dir`. Its restart tells the host's service to load whatever `current` is. */
export async function writeRelease(dir: string, version: string) {
  await mkdir(dir, { recursive: true });
  await writeFile(join(dir, 'VERSION'), version);
  await writeFile(join(dir, 'restart'), '#!/bin/sh\ncurl -fsS "$(cat ~/service-url)/restart"\n', {
    mode: 0o755,
  });
}

/** An ssh server with the app in ~/app, and an HTTP service that runs the release of its last restart. */
export async function startAppHost(onRestart: (what: string) => void) {
  const sshd = await startSshd();
  const app = join(sshd.home, 'app');
  const drain = join(app, 'drain');
  const state = { running: '', isBroken: (_version: string) => false };
  const service = await startWebServer(({ url }, response) => {
    if (url === '/restart') {
      state.running = readFileSync(join(app, 'current/VERSION'), 'utf8');
      onRestart(`${state.running} ${existsSync(drain) ? 'drained' : 'under traffic'}`);
    } else if (url !== '/health' && url !== '/ready') response.statusCode = 404;
    else if (url === '/ready' && existsSync(drain)) response.statusCode = 503;
    else if (state.isBroken(state.running)) response.statusCode = 500;
    response.end(state.running);
  });
  await writeFile(join(sshd.home, 'service-url'), service.url);
  return {
    app,
    drain,
    state,
    entry: { ...sshd.host, groups: ['web'] },
    /** Real hosts each have their own localhost. Here, curl on this host finds this host's service at `port`. */
    serveAt: (port: number) =>
      writeFile(join(sshd.home, '.curlrc'), `connect-to = "127.0.0.1:${port}:127.0.0.1:${service.port}"\n`),
    async reset() {
      await rm(app, { recursive: true, force: true });
      await writeRelease(join(app, 'releases/1.0'), '1.0');
      await symlink('releases/1.0', join(app, 'current'));
      Object.assign(state, { running: '1.0', isBroken: () => false });
    },
    /** What is linked, what is served, and what the load balancer would get. */
    async look() {
      const response = await fetch(`${service.url}/ready`);
      return [basename(await readlink(join(app, 'current'))), await response.text(), response.status];
    },
    stop: () => Promise.all([sshd.stop(), service.stop()]),
  };
}
