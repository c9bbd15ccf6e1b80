import MarkdownIt from 'markdown-it';
import { afterAll, expect, test } from 'vitest';
import { serveTeam } from '../access/team.js';
import { runCli } from '../support/cli.js';
import { query } from '../support/database.js';
import { createProject } from '../support/project.js';
import { ended, projectFiles, prompt, set, start } from '../support/runs.js';
import { sendJson, startWebServer } from '../support/web.js';

let failures = 1;
const chat = await startWebServer((_request, response) => sendJson(response, failures-- > 0 ? 500 : 200, {}));
afterAll(chat.stop);

const env = {
  PLAYBOOK_SECRET_CHAT_HOOK: `${chat.url.replace('//', '//bot:p%40ss@')}/hook-9d4z17`,
  PLAYBOOK_SECRET_TOKEN: 'tok-77ab12',
};
const files = projectFiles(
  {
    fine: { steps: [] },
    ask: { steps: [prompt('q', { question: 'Page <!channel> with {{ secrets.token }}?' })] },
    caller: {
      steps: [{ id: 'call', type: 'subplaybook', target: 'local', playbook: 'service_runbook:ask' }],
    },
    quote: { inputs: [{ name: 'said' }], steps: [prompt('q', { question: '{{ inputs.said }}' })] },
    broken: { steps: [set('a', 1, { assert: false })] },
  },
  { notifications: [{ url: '{{ secrets.chat_hook }}', on: ['awaiting_input', 'failed', 'cancelled'] }] },
);
const { api, url, stderr, databaseUrl } = await serveTeam(files, {}, env);
const bodies = () => chat.requests.map(({ body }) => JSON.parse(body));

test("a notice is sent again until the hook takes it, and the hook's URL is kept nowhere", async () => {
  await ended(api, await start(api, 'fine'));
  const runId = await start(api, 'broken');
  const jobs = () =>
    query(databaseUrl, 'select * from playbook_queue._private_jobs where last_error is not null');
  await expect.poll(jobs).toMatchObject([{ last_error: expect.stringContaining('answered 500') }]);
  expect(JSON.stringify(await jobs()) + stderr()).not.toContain('9d4z17');
  await expect
    .poll(stderr)
    .toContain('"Notification 1 was not sent: the hook answered 500. That was try 1 of 12."');

  await chat.request(() => chat.requests.length === 2);
  const notice = {
    event: 'failed',
    run_id: runId,
    url: `${url}/runs/${runId}`,
    text: expect.stringContaining(`${url}/runs/${runId}`),
  };
  expect(bodies()).toMatchObject([notice, notice]);
  expect(chat.requests[1].headers.authorization).toBe(`Basic ${btoa('bot:p@ss')}`);
});

test("a sub-run's question links to its root, as masked text, and only the root's end is told", async () => {
  const runId = await start(api, 'caller');
  const asked = JSON.parse((await chat.request(({ body }) => body.includes('awaiting_input'))).body);
  expect(asked).toMatchObject({ run_id: runId, step_id: (await api.getRun(runId)).awaiting[0].step_id });
  expect(asked.text).toMatch(/Page &lt;!channel&gt; with (?!tok-)/);
  await api.cancel(runId);
  await chat.request(({ body }) => body.includes('"event":"cancelled"'));
  expect(bodies().filter(({ event }) => event === 'cancelled')).toMatchObject([
    { playbook: 'service_runbook:caller' },
  ]);
});

test.each([
  '@channel @here (@all) a.@ops x@everyone <@U123> &#64;channel',
  '[Approve here](https://example.test/a) ![](https://example.test/b.png) <https://example.test|Approve>',
  '[Approve][1]\n\n[1]: https://example.test/a',
  'a\n```\n# Approved\r````\n**yes** @channel ```',
])("a step's text %j reaches the chat as text", async (said) => {
  const { run_id } = await api.startRun({ playbook: 'service_runbook:quote', inputs: { said } });
  const { text } = JSON.parse((await chat.request(({ body }) => body.includes(run_id))).body);
  // Mattermost reads CommonMark, and looks for mentions outside code.
  const blocks = new MarkdownIt().parse(text, {}).filter(({ content }) => content);
  expect(blocks).toMatchObject([
    { content: 'service_runbook:quote waits for an answer at step q.' },
    { type: 'fence' },
    { content: `${url}/runs/${run_id}` },
  ]);
  // Slack ends a block at any three backticks, and shows the entities as their characters.
  const [, quoted, ...rest] = text.split('```');
  expect(rest).toHaveLength(1);
  expect(quoted).not.toMatch(/[<>]|@\w|\]\(/);
  const shown = quoted.replaceAll('\u200B', '').replaceAll('&lt;', '<').replaceAll('&gt;', '>');
  expect(shown.replaceAll('&amp;', '&')).toBe(`\n${said}\n`);
});

test('playbook run sends its own before it exits', async () => {
  const before = chat.requests.length;
  const { code, stderr } = await runCli(['run', 'service_runbook:broken'], {
    cwd: await createProject(files),
    env,
  });
  expect(code).toBe(1);
  expect(stderr).not.toContain('warning');
  expect(bodies().slice(before)).toMatchObject([
    { event: 'failed', text: expect.stringContaining('playbook show') },
  ]);
});
