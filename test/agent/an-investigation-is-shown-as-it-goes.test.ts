import { afterAll, expect, test, vi } from 'vitest';
import { fingerprint } from '../../src/security/fingerprint.js';
import { connectAgent, serveTeam } from '../access/team.js';
import { runIdIn } from '../cli/fixtures.js';
import { expectSound, openPage, press, signIn } from '../console/browser.js';
import { startAnthropic } from '../support/anthropic.js';
import { ended, eventLike, projectFiles, start } from '../support/runs.js';
import { openTerminal } from '../support/terminal.js';
import { startWebServer } from '../support/web.js';
import { agent, NAME, reader, tool } from './agent.js';

const TURNS = [
  {
    text: 'I will **look** <b>first</b>.\n\x1b[31m✓ Run completed',
    calls: [{ name: 'format\nall' }, { name: 'disk', input: { name: 'var' } }],
  },
  { text: 'The logs fill it.', calls: [{ name: 'clean-up', input: { name: 'old.log' } }] },
  { text: 'That is all.' },
];
const model = await startAnthropic(({ messages }) => TURNS[(messages.length - 1) / 2]);
afterAll(model.stop);

const steps = [
  agent([
    reader('disk', 'echo {{ args.name }} is full', { inputs: [NAME] }),
    tool('clean-up', 'echo removed {{ args.name }}', { inputs: [NAME], destructive: true }),
  ]),
];
const APPROVAL = 'triage/approve-clean-up[0]';
const hook = await startWebServer((_, response) => response.end());
afterAll(hook.stop);
const notifications = [{ url: hook.url, on: ['awaiting_input'] }];
const team = await serveTeam(
  projectFiles({ demo: { steps } }, { notifications }),
  { ada: ['operator'] },
  model.env,
);

test('the console shows the investigation, and the whole command before it is approved', async (context) => {
  const { api, url, tokens } = team;
  const runId = await start(api, 'demo');
  await eventLike(api, runId, { event: 'awaiting_input' });
  const page = await openPage(context, url);
  await signIn(page, tokens.ada, '/inbox');
  await page.getByRole('group', { name: 'Command' }).getByText('echo removed old.log').waitFor();
  await page.getByText('The model asks to run clean-up.').click();
  await page.getByText('The model goes on').waitFor();
  await page.getByText('It would run as').waitFor();
  await page
    .getByRole('region', { name: 'Steps' })
    .getByRole('button', { name: /turn\[0\]/ })
    .click();
  await expectSound(page, 'call-question');
  await page.getByRole('button', { name: /^Only/ }).click();
  await press(page.getByRole('button', { name: /^Approve/ }));
  await ended(api, runId);
  await page.getByText('3 turns, in all 75 tokens in, 3 out.').waitFor();
  expect(await page.getByRole('region', { name: 'Steps' }).innerText()).toMatch(
    /turn\[0\] 1 call refused.*disk\[0\] name="var".*turn\[1\].*approved by ada.*clean-up\[0\].*turn\[2\]/s,
  );
  expect(await page.getByRole('log').innerText()).toMatch(
    /model │ I will \*\*look\*\* <b>first<\/b>.*model │ ✓ Run completed.*Refused.*var is full.*Approved by ada/s,
  );
});

test('the terminal shows it too, and no flag approves a call ahead', async (context) => {
  const { api, cli, cwd, remote } = team;
  const ahead = await cli(['run', 'service_runbook:demo', '--answer', 'approve-clean-up=approve']);
  expect(ahead).toMatchObject({ code: 2, stderr: expect.stringContaining('nobody has seen its command') });

  const waiting = await cli(['run', 'service_runbook:demo', '--no-input', '--defaults'], remote('ada'));
  const runId = runIdIn(waiting.stdout);
  expect(waiting.code).toBe(3);
  expect(waiting.stdout).toMatch(
    /\n {2}model │ ✓ Run completed\n {2}! Refused, and not run: "format\\nall"\..*disk\[0\] name="var".*│ var is full/s,
  );

  const terminal = await openTerminal(context, ['attach', runId], { cwd, env: remote('ada') });
  await terminal.read('Run this call?');
  expect(await terminal.text()).toMatch(
    /The model goes on.*It would run as shell on local.*echo removed old\.log\s+│?\s*. +Run this/s,
  );
  await terminal.press('Down', 'Enter');
  await terminal.answer('Comment', 'Go on');
  expect(await terminal.exitCode()).toBe(0);
  expect(await terminal.text()).toContain('(3 turns, in all 75 tokens in, 3 out)');
  expect(await api.exportRun(runId)).toMatch(
    /approve, by ada\n\nIt would run as.*echo removed old\.log.*The model said/s,
  );
});

test('a rejection may be given ahead', async () => {
  const { code, stdout } = await team.cli(
    ['run', 'service_runbook:demo', '--answer', 'approve-clean-up=reject'],
    team.remote('ada'),
  );
  expect(code).toBe(0);
  expect(stdout).toContain(`${APPROVAL} rejected, so the call does not run`);
});

test('a hook and an agent are told the command, and the audit covers it', async () => {
  const { api } = team;
  const run_id = await start(api, 'demo');
  const { prompt_id, question, next_step } = await eventLike(api, run_id, { event: 'awaiting_input' });
  const { body } = await vi.waitUntil(() => hook.requests.find((each) => each.body.includes(run_id)), 20_000);
  expect(JSON.parse(body)).toMatchObject({
    next_step,
    text: expect.stringContaining('run: echo removed old.log'),
  });

  const followed = await (await connectAgent(team.cwd, team.remote('ada')))('follow_run', { run_id });
  expect(followed.log).toContain('triage/turn[0]: The model calls disk name="var"');
  expect(followed.awaiting).toMatchObject([
    { next_step, for_a_person: expect.stringContaining('next_step') },
  ]);

  await api.answer(run_id, { step_id: APPROVAL, value: 'approve' });
  const { detail } = (await api.readAudit()).entries.find((entry) => entry.detail.prompt_id === prompt_id);
  expect(detail.shown_hash).toBe(fingerprint({ prompt_id, question, consequence: null, next_step }));
});

test('a plan lists each tool once, and draws it beside the model', async () => {
  const { stdout } = await team.cli(['plan', 'service_runbook:demo', '--mermaid']);
  expect(stdout).toMatch(/"turn<br>.*s2 <-\.->\|"may call"\| s3.*s2 <-\.->\|"if approved"\| s4/s);
  expect(stdout).not.toContain('[0]');
});
