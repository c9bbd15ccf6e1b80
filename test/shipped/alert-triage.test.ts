import { afterAll, beforeEach, expect, test } from 'vitest';
import { startAnthropic } from '../support/anthropic.js';
import { needProgram } from '../support/needs.js';
import { makeKey, startSshd } from '../support/sshd.js';
import { sendJson, startWebServer } from '../support/web.js';
import { startShipped } from './shipped.js';

const STORED = 'stored-token-0123456789';
const PASTED = 'pasted-token-9876543210';
const SUMMARY = { title: 'The disk is filling', cause: 'Logs are not rotated.', next: 'Rotate them.' };
let shipped, sshd, claude, tracker, turn;

async function setUp() {
  sshd = await startSshd();
  claude = await startAnthropic(() => turn);
  tracker = await startWebServer(({ url }, response) => {
    if (url.endsWith('/repos/ops/site/issues'))
      sendJson(response, 201, { html_url: `${tracker.url}/issues/7` });
    else sendJson(response, 404, { message: 'Not Found' });
  });
  const stranger = { ...sshd.host, host_key: await makeKey(`${sshd.home}/other-key`) };
  const secrets = {
    PLAYBOOK_SECRET_ISSUE_TOKEN: STORED,
    PLAYBOOK_SECRET_ISSUE_API_URL: `${tracker.url}/api`,
  };
  return startShipped({ hosts: { web: sshd.host, stranger }, env: { ...claude.env, ...secrets } });
}

beforeEach(async (context) => {
  needProgram(context, 'sshd');
  shipped ??= await setUp();
  turn = { text: JSON.stringify(SUMMARY) };
  tracker.requests.length = 0;
});

afterAll(async () => {
  await shipped?.stop();
  await Promise.all([sshd, claude, tracker].map((server) => server?.stop()));
});

const triage = (answers, inputs = {}) =>
  shipped.run(
    'incident_response:alert-triage',
    {
      host: 'web',
      alert: 'DiskFull\n# on "/"',
      repository: 'ops/site',
      api_url: `${tracker.url}/api`,
      ...inputs,
    },
    answers,
  );

test("the host's diagnostics reach the model and the issue, and the token only the issue API", async () => {
  const run = await triage({ severity: 'major' });
  expect([run.state, run.outputs]).toEqual(['completed', { issue_url: `${tracker.url}/issues/7` }]);
  expect(claude.calls.at(-1).messages[0].content).toMatch(/DiskFull[^]*load average[^]*Mounted on[^]*%CPU/);
  expect(run.asked.severity).toContain(SUMMARY.cause);

  expect(tracker.requests).toMatchObject([
    { method: 'POST', headers: { authorization: `Bearer ${STORED}` } },
  ]);
  const issue = JSON.parse(tracker.requests[0].body);
  expect(issue.title).toBe('[major] The disk is filling');
  expect(issue.body).toMatch(/\n {4}DiskFull\n {4}# on "\/"\n[^]*not rotated[^]*\n {4}.*load average/);
  expect(run.report).toContain(`- Severity: major\n- Issue: ${tracker.url}/issues/7`);
  expect(run.shown + JSON.stringify(claude.calls)).not.toContain(STORED);
});

test('noise files nothing', async () => {
  const run = await triage({ severity: 'noise' });
  expect([run.state, tracker.requests]).toEqual(['completed', []]);
  expect(run.report).toContain('Issue: none filed');
});

test('an API that the run chose gets a pasted token, and never the stored one', async () => {
  const run = await triage(
    { severity: 'minor', 'pasted-token': PASTED },
    { api_url: `${tracker.url}/other` },
  );
  expect(tracker.requests.map(({ headers }) => headers.authorization)).toEqual([`Bearer ${PASTED}`]);
  expect(run.shown).not.toContain(PASTED);
});

test('an issue is filed though the host cannot be logged in to and the model fails', async () => {
  turn = { status: 400, error: { type: 'invalid_request_error' } };
  const run = await triage({ severity: 'critical' }, { host: 'stranger' });
  const issue = JSON.parse(tracker.requests[0].body);
  expect([run.state, issue.title]).toEqual(['completed', '[critical] Alert on stranger']);
  expect(issue.body.match(/Not gathered/g)).toHaveLength(5);
});

test('when the API refuses, the report keeps the diagnostics and says why', async () => {
  const run = await triage({ severity: 'major' }, { repository: 'ops/gone' });
  expect(run.state).toBe('failed');
  expect(run.report).toMatch(/Issue: .*404[^]*load average/);
});
