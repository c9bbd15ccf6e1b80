// The project in which a release is recorded and reopened, and the site that its triggers and notifications reach.
import { once } from 'node:events';
import { mkdir, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { expect } from 'vitest';
import { stringify } from 'yaml';
import { cleanEnv } from '../support/cli.js';
import { playbookText, prompt, set, start } from '../support/runs.js';
import { SOON } from '../triggers/polled-site.js';
import { CASES, FOR_EVER } from './cases.js';
import { EXHIBITS, HOOK_SECRET } from './exhibits.js';

const CHILD = { steps: [prompt('name')], outputs: [{ name: 'name', value: '{{ outputs.name }}' }] };
const ECHO = {
  ...CHILD,
  inputs: [{ name: 'word' }],
  outputs: [{ name: 'word', value: '{{ inputs.word }}' }],
};
const SCHEDULE = { triggers: [{ id: 'leap', type: 'cron', schedule: '0 0 29 2 *' }] };
const WEB = { address: '127.0.0.1', user: 'nobody', groups: ['web'] };
const FREEZE = {
  name: 'always',
  from: '2020-01-01',
  to: '2999-01-01',
  timezone: 'UTC',
  override_groups: ['leads'],
};

const ofExhibits = (key: string) => Object.assign({}, ...Object.values(EXHIBITS).map((each) => each[key]));
const ofCases = Object.entries(CASES)
  .filter(([, { rerunOf }]) => !rerunOf)
  .map(([name, { steps, runtime }]) => [name, { timeout: FOR_EVER, steps, ...runtime }]);
const RUNTIMES = { child: CHILD, echo: ECHO, ...Object.fromEntries(ofCases) };

/** It differs from the config of the recording, so that a run shows which one it goes by. */
export const REOPENED = { site: 'changed', notifies: true };

function configText({ site = 'as-recorded', isFrozen = false, notifies = false, passEnv = [], more = {} }) {
  const allowed = [...Object.keys({ ...RUNTIMES, ...ofExhibits('playbooks') }), 'wipe'];
  return stringify({
    runtime: {
      local_execution_enabled: true,
      local_execution_allowlist: allowed.map((id) => `service_runbook:${id}`),
      trusted_signers: 'allowed_signers',
      pass_env: passEnv,
      event_retention: FOR_EVER,
      lease: '5s',
    },
    hosts: { 'web-1': WEB, 'web-2': WEB },
    vars: { site },
    freeze_windows: isFrozen ? [FREEZE] : [],
    notifications: notifies ? [{ url: '{{ secrets.chat }}', on: ['refused'] }] : [],
    ...more,
  });
}

export const writeConfig = (dir: string, settings: object) =>
  writeFile(join(dir, 'playbook.config.yaml'), configText(settings));

export function filesOf(moment: 'recorded' | 'reopened') {
  const isReopened = moment === 'reopened';
  const { page, ...runtimes } = { ...RUNTIMES, ...(!isReopened && ofExhibits('playbooks')) };
  return {
    'playbook.config.yaml': configText(isReopened ? REOPENED : {}),
    allowed_signers: '',
    ...Object.fromEntries(
      Object.entries(runtimes).map(([id, runtime]) => [`playbooks/${id}.yaml`, playbookText(id, runtime)]),
    ),
    'playbooks/page.md': `---\n${playbookText('page', page)}---\n\n${CASES.page.page}\n`,
    'playbooks/scheduled.yaml': playbookText('scheduled', { steps: [set('one', 1)] }, SCHEDULE),
    ...ofExhibits('files'),
    ...(isReopened && { reopened: '' }),
  };
}

/** Adds the freeze to a running server's config, and waits until it holds. */
export async function freezeServer(api, dir: string, settings: object) {
  await writeConfig(dir, { ...settings, isFrozen: true });
  const tryStart = () => start(api, 'wipe').then(api.cancel, ({ code }) => code);
  await expect.poll(tryStart, { ...SOON, interval: 500 }).toBe('frozen');
}

/** A shell's variables are sealed with a key in the data folder, which would otherwise be random. */
export async function writeEnvironmentKey(dir: string) {
  const dataDir = cleanEnv(dir).PLAYBOOK_DATA_DIR;
  await mkdir(dataDir, { recursive: true, mode: 0o700 });
  await writeFile(join(dataDir, 'environment-key'), Buffer.alloc(32, 8).toString('base64'), { mode: 0o600 });
}

/**
 * Each reading of `/version` gets the next of `versions`, and the last one stays. With none, it fails. Notifications are
 * kept in `notices`. The project knows both addresses only as secrets, so the port is no part of what is stored.
 */
export async function startSite({ versions, hookStatus }) {
  const server = createServer(async (request, response) => {
    if (request.url === '/chat') {
      site.notices.push(await json(request));
      return response.writeHead(hookStatus).end();
    }
    const version = site.versions.length > 1 ? site.versions.shift() : site.versions[0];
    response.writeHead(version ? 200 : 503, { 'content-type': 'application/json' });
    response.end(JSON.stringify({ version }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${server.address().port}`;
  const site = {
    versions,
    notices: [],
    env: {
      PLAYBOOK_SECRET_SITE: url,
      PLAYBOOK_SECRET_CHAT: `${url}/chat`,
      PLAYBOOK_SECRET_HOOK: HOOK_SECRET,
    },
    stop: () => void server.close().closeAllConnections(),
  };
  return site;
}
