import { once } from 'node:events';
import { mkdir, readFile, symlink, writeFile } from 'node:fs/promises';
import { dirname, extname, join } from 'node:path';
import Koa from 'koa';
import { expect, onTestFinished, test } from 'vitest';
import { createRuntime } from '../../src/index.js';
import { logger } from '../http/serving.js';
import { ROOT } from '../install/packages.js';
import { runProgram } from '../support/cli.js';
import { VAULT_KEY } from '../support/core.js';
import { createDatabase } from '../support/database.js';
import { createProject } from '../support/project.js';
import {
  approval,
  ended,
  eventLike,
  playbookText,
  projectFiles,
  prompt,
  shell,
  start,
} from '../support/runs.js';
import { openPage, press, pressEnter } from './browser.js';

const APP = {
  'package.json': '{ "type": "module" }',
  'index.html': '<!doctype html><script type="module" src="./main.js"></script>',
  'vite.config.js':
    "import { svelte } from '@sveltejs/vite-plugin-svelte';\nexport default { plugins: [svelte()] };",
  'main.js':
    "import { mount } from 'svelte';\nimport App from './App.svelte';\nmount(App, { target: document.body });",
  'App.svelte': `
    <script>
      import { PlaybookRunner } from 'playbook-runtime/svelte';
      let told = $state([]);
    </script>
    <PlaybookRunner
      playbookId="service_runbook:greet"
      runId={location.search.slice(1) || undefined}
      initialInputs={{ greeting: 'Hello' }}
      oncompleted={(run) => told.push(run.state)}
      on:completed={(event) => told.push(event.detail.outputs.text)}
    />
    {#if told.length}<output>{told.join(': ')}</output>{/if}`,
  'playbooks/look.md': `---\n${playbookText('look', { steps: 'body' })}---\n## Look\n\nAt the graphs, [again](#look), and not at [this](greet.yaml).\n`,
  ...projectFiles({
    promote: {
      timeout: '1h',
      steps: [
        shell('lag', 'echo 0'),
        approval('ok', { question: 'Lag is {{ outputs.lag.stdout }}. Promote?' }),
      ],
    },
    greet: {
      inputs: [{ name: 'greeting' }],
      steps: [prompt('name')],
      outputs: [{ name: 'text', value: '{{ inputs.greeting }}, {{ outputs.name }}' }],
    },
  }),
};

test(
  'from the packed tarball, and completes a run of the version and as the actor that it shows',
  { timeout: 240_000 },
  async (context) => {
    const cwd = await createProject(APP);
    const installed = join(cwd, 'node_modules/playbook-runtime');
    await mkdir(installed, { recursive: true });
    const packed = await runProgram('npm', ['pack', ROOT, '--json', '--offline', '--ignore-scripts'], {
      cwd,
    });
    await runProgram(
      'tar',
      ['-xf', JSON.parse(packed.stdout)[0].filename, '-C', installed, '--strip-components=1'],
      { cwd },
    );
    // The app has its own tools, and of ours only what the package declares.
    const { dependencies } = JSON.parse(await readFile(join(installed, 'package.json'), 'utf8'));
    for (const name of [...Object.keys(dependencies), 'svelte', 'vite', '@sveltejs/vite-plugin-svelte']) {
      await mkdir(dirname(join(cwd, 'node_modules', name)), { recursive: true });
      await symlink(join(ROOT, 'node_modules', name), join(cwd, 'node_modules', name));
    }
    const built = await runProgram(process.execPath, ['node_modules/vite/bin/vite.js', 'build'], { cwd });
    expect(built.code, built.stderr).toBe(0);

    const database = await createDatabase();
    const runtime = createRuntime({
      dir: cwd,
      env: { ...process.env, PLAYBOOK_VAULT_KEY: VAULT_KEY },
      databaseUrl: database.url,
      logger,
    });
    await runtime.start();
    let [member, role] = ['ada', 'operator'];
    const server = new Koa()
      .use(runtime.middleware({ authenticate: () => ({ name: member, role }) }))
      .use(async (ctx) => {
        ctx.body = await readFile(join(cwd, 'dist', ctx.path)).catch(() => null);
        ctx.type = extname(ctx.path);
      })
      .listen(0, '127.0.0.1');
    onTestFinished(() =>
      runtime
        .stop()
        .then(database.drop)
        .then(() => void server.close()),
    );
    await once(server, 'listening');

    const page = await openPage(context, `http://127.0.0.1:${server.address().port}`);
    const file = join(cwd, 'playbooks/greet.yaml');
    await page.route(
      '**/playbook-runs',
      (route) => writeFile(file, `${APP['playbooks/greet.yaml']}\n# edited\n`).then(() => route.continue()),
      { times: 1 },
    );
    await page.goto('/index.html');
    await page.getByText('The playbook has changed, and nothing was started').waitFor();
    expect([await page.getByLabel('greeting').inputValue(), (await runtime.listRuns()).runs]).toEqual([
      'Hello',
      [],
    ]);
    await press(page.getByRole('button', { name: 'Start run' }));

    await page.getByText('Acting as ada').waitFor();
    await page.getByLabel('name?').fill('as ada');
    await page.route('**/input', (route) => ((member = 'zoë'), route.continue()), { times: 1 });
    await pressEnter(page, 'Send');
    await page.getByText('Acting as zoë').waitFor();

    await page.getByLabel('name?').fill('web-1');
    await pressEnter(page, 'Send');
    expect(await page.locator('output').textContent()).toBe('completed: Hello, web-1');
    expect((await runtime.listRuns()).runs).toHaveLength(1);

    // It shows a rerun that the app has started, with what is old and what is timed.
    const first = await start(runtime, 'promote');
    await eventLike(runtime, first, { event: 'awaiting_input' });
    await runtime.cancel(first);
    await ended(runtime, first);
    await page.goto(`/index.html?${(await runtime.rerun(first)).run_id}`);
    await press(page.getByRole('button', { name: 'Keep' }));
    expect(await page.getByRole('region', { name: 'Approval needed' }).innerText()).toMatch(
      /Lag is 0[^]*kept result is now \S+ old[^]*stopped after 1h of work/,
    );

    // A run of a page reads as that page here too.
    await page.goto(`/index.html?${await start(runtime, 'look')}`);
    const article = page.getByRole('article', { name: 'Page' });
    await press(article.getByRole('button', { name: 'Done' }));
    await article.getByText('done by hand').waitFor();

    // The app's address is its own, so the only link is the one to a heading, and that leaves it alone.
    await page.getByRole('button', { name: 'List of steps' }).click();
    await page.getByRole('log').getByText('Answered by').waitFor();
    await article.getByRole('link').click();
    expect(await page.locator(':focus').textContent()).toBe('Look');
    expect([new URL(page.url()).hash, await page.getByRole('log').getByRole('link').count()]).toEqual([
      '',
      0,
    ]);

    // It offers nothing that the server would refuse.
    role = 'viewer';
    await page.goto(`/index.html?${await start(runtime, 'greet', { greeting: 'Hi' })}`);
    await page.getByRole('region', { name: 'Question' }).getByText('An operator can do this.').waitFor();
    expect(await page.getByRole('button', { name: /^(Send|Pause|Cancel run)$/ }).count()).toBe(0);
    await page.goto('/index.html');
    await page.getByText('You cannot start this playbook. Your role may only read.').waitFor();
  },
);
