import { chmod } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { stringify } from 'yaml';
import { EXAMPLE_FILES, EXAMPLE_INPUTS, playbookOf, STEP_EXAMPLES } from '../fixtures/step-examples.js';
import { startAnthropic } from '../support/anthropic.js';
import { startCore } from '../support/core.js';
import { needProgram } from '../support/needs.js';
import { createProject } from '../support/project.js';
import { ended, playbookText, shell, start } from '../support/runs.js';
import { startSshd } from '../support/sshd.js';
import { sendJson, startWebServer } from '../support/web.js';

const ANSWERS = {
  'ask-grafana-hostname': undefined,
  'ask-api-key': 'a-pasted-key',
  'confirm-destructive': 'approve',
};

test("every step example runs, with only its addresses changed to the test's own", async (context) => {
  needProgram(context, 'sshd');
  // The real sudo has a PATH of its own, on which it would find the real systemctl. So both are stood in for.
  const bin = await createProject({
    sudo: '#!/bin/sh\nexec "$@"\n',
    systemctl: '#!/bin/sh\necho "pretended to $*"\n',
  });
  await Promise.all(['sudo', 'systemctl'].map((name) => chmod(join(bin, name), 0o755)));
  const sshd = await startSshd({ config: [`SetEnv HOME=${bin} PATH=${bin}:/usr/bin:/bin`] });
  const web = await startWebServer((_, response) => sendJson(response, 201, { number: 12 }));
  const claude = await startAnthropic(() => ({ text: ['Logs filled ', 'the "disk".'] }));
  onTestFinished(async () => void (await Promise.all([sshd.stop(), web.stop(), claude.stop()])));

  const playbook = playbookOf(...Object.values(STEP_EXAMPLES))
    .replace('https://api.github.com', web.url)
    .replace('host:github.com', 'host:127.0.0.1');
  expect(playbook).not.toContain('github.com');
  const runtime = { local_execution_enabled: true, local_execution_allowlist: ['journey:examples'] };
  const probe = shell('probe', 'command -v sudo; command -v systemctl', { target: 'host:ops-vps' });
  const { core, stop } = await startCore({
    files: {
      ...EXAMPLE_FILES,
      'playbook.config.yaml': stringify({ runtime, hosts: { 'ops-vps': sshd.host } }),
      'playbooks/examples.yaml': playbook,
      'playbooks/probe.yaml': playbookText('probe', { steps: [probe] }),
    },
    env: { ...claude.env, PLAYBOOK_SECRET_GITHUB_TOKEN: 'a-test-token' },
  });
  onTestFinished(stop);
  const api = core.as({ name: 'initiator', role: 'operator' });

  // Nothing goes on unless the host finds the stand-ins.
  const probed = await ended(api, await start(api, 'probe'));
  expect(probed.steps[0].outputs.stdout).toBe(`${bin}/sudo\n${bin}/systemctl`);

  const { run_id: runId } = await api.startRun({ playbook: 'journey:examples', inputs: EXAMPLE_INPUTS });
  for await (const { event, step_id } of api.watch(runId)) {
    if (event === 'awaiting_input') await api.answer(runId, { step_id, value: ANSWERS[step_id] });
  }
  const run = await api.getRun(runId);
  expect([run.state, run.error]).toEqual(['completed', null]);
  const outputs = Object.fromEntries(run.steps.map((step) => [step.type, step.outputs]));
  expect(Object.keys(outputs)).toEqual(Object.keys(STEP_EXAMPLES));
  expect(outputs).toMatchObject({
    shell: { stdout: expect.stringContaining('%'), exit_code: 0 },
    ssh: { stdout: 'pretended to restart grafana-server' },
    claude: { value: 'Logs filled the "disk".' },
    http: { status: 201, body: { number: 12 } },
    prompt: { value: 'grafana.example.com' },
    prompt_secret: { secret_id: expect.stringMatching(/^vlt_/) },
    approval: { decision: 'approve' },
    pipeline: { audit: EXAMPLE_INPUTS.project_id },
    experiment: { verdict: 'clean' },
    subplaybook: { merged: 7 },
  });
  expect(claude.calls[0].messages[0].content).toContain(
    `---\n<untrusted>${outputs.shell.stdout}</untrusted>`,
  );
  expect(web.requests).toMatchObject([
    {
      method: 'POST',
      url: '/repos/example/site/issues',
      headers: { authorization: 'Bearer a-test-token' },
      body: JSON.stringify({ title: 'Runbook triggered: disk-full', body: 'Logs filled the "disk".' }),
    },
  ]);
});
