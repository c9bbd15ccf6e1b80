import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { z } from 'zod';
import { createStepTypes } from '../../src/executors/registry.js';
import { defineExecutor } from '../../src/index.js';
import { stringifyJson } from '../../src/protocol/json.js';
import { startAnthropic } from '../support/anthropic.js';
import { startCore } from '../support/core.js';
import { query } from '../support/database.js';
import { findProgram, needProgram } from '../support/needs.js';
import { PODMAN_NEEDS, prepareImage } from '../support/podman.js';
import { allEvents, ended, eventLike, playbookText, projectFiles, shell, start } from '../support/runs.js';
import { startSshd } from '../support/sshd.js';
import { startWebServer } from '../support/web.js';

const MASK = '••••••••';
/** Every secret here has this in it, and no playbook, id or time does. */
const TRACE = 'Zq_';
const SECRETS = {
  PLAYBOOK_SECRET_PAIR: 'Zq_one,Zq_two',
  PLAYBOOK_SECRET_TOKEN: `Zq_ it's "a" token/&`,
  PLAYBOOK_SECRET_KEY: 'Zq_first-line\nZq_second-line\nZq_third-line',
  PLAYBOOK_SECRET_JSON: '{\n  "type": "user",\n  "key": "Zq_long-value"\n}',
};

const broken = defineExecutor({
  type: 'broken',
  description: 'Throws what a parser would.',
  keys: z.object({}),
  targets: ['local'],
  execute: async () => JSON.parse('Zq_bad'),
});

const sensitive = (type: string, keys: object) => ({
  id: type,
  type,
  target: 'local',
  sensitive: true,
  on_error: 'continue',
  ...keys,
});
const PAIR = "{{ split(secrets.pair, ',') }}";
const PRINTS = {
  whole: ['echo {{ secrets.key }}', MASK],
  line: ['echo {{ secrets.key }} | sed -n 2p', MASK],
  halves: ['echo {{ secrets.token }} | { dd bs=1 count=6; sleep 0.3; cat; } 2>/dev/null', MASK],
  traced: ['{ set -x; : {{ secrets.token }}; } 2>&1', `+ : '${MASK}'`],
  base64: ['echo {{ secrets.token }} | base64', MASK],
  url: [`echo {{ secrets.token }} | sed 's/ /%20/g; s/"/%22/g; s,/,%2F,; s/&/%26/'`, MASK],
  escaped: [`echo {{ secrets.token }} | sed 's/"/\\\\"/g'`, MASK],
  other: [`: {{ secrets.json }}; printf '{\\n  "type": "user"\\n}'`, '{\n  "type": "user"\n}'],
};

const playbooks = {
  members: {
    steps: [
      shell('each', 'true', { for_each: PAIR }),
      { id: 'copy', type: 'set', value: PAIR },
      shell('code', 'cat code', { sensitive: true }),
      { id: 'whole', type: 'set', value: '{{ outputs.code }}' },
      shell('gate', 'test -e gate || { touch gate; false; }'),
      shell('words', 'cat pair code; echo {{ outputs.copy }} | wc -c'),
    ],
  },
  edited: { steps: [shell('get', 'cat code', { sensitive: true }), shell('use', 'false')] },
  replaced: {
    steps: [
      shell('get', 'cat code; false', { sensitive: true, on_error: { default_to: {} } }),
      shell('print', 'cat code'),
    ],
  },
  failures: {
    inputs: [{ name: 'web' }],
    steps: [
      sensitive('pipeline', { pipeline: 'login' }),
      sensitive('http', { url: '{{ inputs.web }}' }),
      sensitive('claude', {
        model: 'any',
        prompt: 'Go',
        expects: 'json',
        schema: { type: 'object', additionalProperties: { type: 'integer' } },
      }),
      sensitive('broken', {}),
    ],
  },
  asks: {
    steps: [
      {
        id: 'ask',
        type: 'prompt_secret',
        target: 'local',
        question: 'Which?',
        schema: { type: 'object', additionalProperties: { type: 'integer' } },
      },
    ],
  },
};
const TARGETS = {
  local: [],
  'host:box': ['sshd'],
  'container:localhost/playbook-test:bash': PODMAN_NEEDS,
};
const printsOn = Object.keys(TARGETS).map((target, at) => [
  `prints-${at}`,
  { steps: Object.entries(PRINTS).map(([id, [run]]) => shell(id, run, { target })) },
]);

let api, dir, web, databaseUrl;

beforeAll(async () => {
  web = await startWebServer((_, response) =>
    response.writeHead(302, { location: 'app://in?code=Zq_sent' }).end(),
  );
  const claude = await startAnthropic(() => ({ text: '{"Zq_key": "text"}' }));
  const sshd = findProgram('sshd') && (await startSshd());
  const podman = PODMAN_NEEDS.every(findProgram) && (await prepareImage());
  const started = await startCore({
    files: {
      ...projectFiles(
        { ...playbooks, ...Object.fromEntries(printsOn) },
        { hosts: sshd ? { box: sshd.host } : {} },
      ),
      'pipelines/login.mjs': `export default { stages: { login: () => JSON.parse('Zq_page') } };`,
      code: 'Zq_otp\n',
      pair: 'Zq_one\nZq_two\n',
    },
    stepTypes: createStepTypes([broken]),
    env: { PATH: process.env.PATH, ...SECRETS, ...claude.env, ...podman?.env },
  });
  api = started.core.as({ name: 'initiator', role: 'operator' });
  ({ dir, databaseUrl } = started);
  return async () => {
    await started.stop();
    await Promise.all([web.stop(), claude.stop(), sshd?.stop()]);
  };
});

/** The ended run, once its events and its rows are found to hold no secret. */
async function endedClean(runId: string) {
  const run = await ended(api, runId);
  const rows = await query(databaseUrl, `select t::text from playbook_run_steps t where run_id = '${runId}'`);
  expect(rows.length).toBe(run.steps.length);
  expect(stringifyJson([run, rows, await allEvents(api, runId)])).not.toContain(TRACE);
  return run;
}

test("short members of a list or map are masked as a loop's items, in results, and in a rerun", async () => {
  const first = await endedClean(await start(api, 'members'));
  expect(first.error.message).toContain('Step gate failed');
  const again = await endedClean((await api.rerun(first.run_id)).run_id);
  const lines = again.steps.at(-1).outputs.stdout.split('\n');
  expect(lines.map((line) => line.trim())).toEqual([MASK, MASK, MASK, String('Zq_one Zq_two\n'.length)]);
});

test('a rerun keeps the real result, masked, of a step that is no longer sensitive', async () => {
  const first = await endedClean(await start(api, 'edited'));
  const steps = [
    shell('get', 'cat code'),
    shell('use', 'echo {{ outputs.get.stdout }} | cmp - code; cat code'),
  ];
  await writeFile(join(dir, 'playbooks/edited.yaml'), playbookText('edited', { steps }));
  const versionNow = async () => (await api.getPlaybook('service_runbook:edited')).version;
  await expect.poll(versionNow).not.toBe(first.playbook_version);
  const again = await endedClean((await api.rerun(first.run_id, { force: true })).run_id);
  expect(again).toMatchObject({ state: 'completed', steps: [{}, { outputs: { stdout: MASK } }] });
});

test('a sensitive result that `default_to` replaces is still a secret', async () => {
  const run = await endedClean(await start(api, 'replaced'));
  expect(run.steps[1].outputs.stdout).toBe(MASK);
});

test("a sensitive step's failure quotes nothing that it produced", async () => {
  const run = await endedClean(await start(api, 'failures', { web: web.url }));
  expect(run.steps.map(({ error }) => [error.code, error.message])).toEqual([
    ['internal', expect.stringMatching(/"login".*since the step is sensitive/)],
    ['http_status', expect.stringContaining('was not followed')],
    ['claude_json_parse', expect.stringContaining('does not fit')],
    ['internal', expect.stringContaining('since the step is sensitive')],
  ]);
});

test('the refusal of a secret answer quotes none of it', async () => {
  const runId = await start(api, 'asks');
  await eventLike(api, runId, { event: 'awaiting_input' });
  await expect(api.answer(runId, { step_id: 'ask', value: { Zq_key: 'text' } })).rejects.toMatchObject({
    code: 'invalid_answer',
    message: expect.not.stringContaining(TRACE),
  });
});

describe.each(Object.entries(TARGETS).map(([target, needs], at) => ({ target, needs, at })))(
  'on $target',
  ({ needs, at }) => {
    test('a secret is masked whole, by the line, in halves and encoded, and other JSON is not', async (context) => {
      for (const program of needs) needProgram(context, program);
      const run = await endedClean(await start(api, `prints-${at}`));
      const printed = run.steps.map(({ outputs }) => outputs.stdout.replace(/^\++/, '+'));
      expect(printed).toEqual(Object.values(PRINTS).map(([, shown]) => shown));
    });
  },
);
