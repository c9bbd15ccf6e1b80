import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { parse } from 'yaml';
import { parsePlaybook } from '../../src/parse-playbook.js';
import { localExecutionRefusal } from '../../src/spec/local-gate.js';
import { loadProject } from '../../src/spec/project.js';
import { runCli } from '../support/cli.js';
import { createProject } from '../support/project.js';
import { playbookText, shell } from '../support/runs.js';
import { faultsOf, valid } from './samples.js';

const urlOf = (page: string) => new URL(`../../${page}`, import.meta.url);
const read = (page: string) => readFileSync(urlOf(page), 'utf8');
const exampleIn = (page: string) => /```yaml\n(.*?)```/s.exec(read(`docs/${page}`))[1];

it("has a manual whose playbook is valid, and is allowed by the manual's config file", async () => {
  const text = exampleIn('language.md');
  const cwd = await createProject({ 'playbook.config.yaml': exampleIn('configuration.md') });
  expect(faultsOf(text)).toEqual([]);
  expect(localExecutionRefusal(valid(text), await loadProject({ cwd }), { named: false })).toBeUndefined();
});

const docs = readdirSync(urlOf('docs'), { recursive: true, encoding: 'utf8' }).filter((name) =>
  name.endsWith('.md'),
);
const pages = ['README.md', 'CONTRIBUTING.md', ...docs.map((name) => `docs/${name}`)];

/** Whether `npm pack` takes this file or folder. It takes these two whatever "files" says. */
function isShipped(url: URL) {
  const entries = ['README.md', 'package.json', ...JSON.parse(read('package.json')).files];
  const covers = (entry: string) => `${url.pathname}/`.startsWith(`${urlOf(entry).pathname}/`);
  return entries.some(covers) && !entries.some((entry) => entry.startsWith('!') && covers(entry.slice(1)));
}

const playbooks = pages.flatMap((page) =>
  Array.from(read(page).matchAll(/```yaml\n(kind: (?!experiment).*?)```/gs), ([, text]) => [page, text]),
);

it.each(playbooks)('has a valid playbook in %s', (_page, text) => {
  expect(faultsOf(text)).toEqual([]);
});

const fragments = pages.flatMap((page) =>
  Array.from(read(page).matchAll(/```yaml\n((?:- id|kind: experiment).*?)```/gs), ([, text]) => [page, text]),
);

it.each(fragments)('has valid steps in %s', (_page, text) => {
  const names = new Set(Array.from(text.matchAll(/inputs\.(\w+)/g), ([, name]) => name));
  const inputs = [...names].map((name) =>
    name === 'port' ? { name, schema: { type: 'integer' } } : { name },
  );
  const earlier = text.includes('outputs.settings') ? [shell('settings', 'true')] : [];
  const whole = text.startsWith('kind')
    ? text
    : playbookText('x', { inputs, steps: [...earlier, ...parse(text)] });
  expect(parsePlaybook(whole).diagnostics.filter(({ severity }) => severity === 'error')).toEqual([]);
});

it('has a tutorial whose page has the steps that it tells of', async () => {
  const cwd = await createProject({
    'disk.md': /````markdown\n(.*?)````/s.exec(read('docs/tutorial.md'))[1],
  });
  const { steps } = JSON.parse(
    (await runCli(['plan', 'disk.md', '--target', 'local', '--json'], { cwd })).stdout,
  );
  expect(steps.map(({ type, details }) => details.run ?? type)).toEqual([
    'cd ⟨folder⟩\ndu -sk * | sort -n | tail -3',
    'manual',
    'df -h .',
  ]);
});

it('has a tutorial whose tests pass', async () => {
  const [playbook, cases] = Array.from(
    read('docs/tutorial.md').matchAll(/```yaml\n(.*?)```/gs),
    ([, text]) => text,
  );
  const cwd = await createProject({ 'playbooks/hello.yaml': playbook, 'playbooks/hello.test.yaml': cases });
  expect(await runCli(['test'], { cwd })).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('2 cases: passed'),
  });
});

it('has a guide whose playbook breaks its rule until it is fixed as the guide says', async () => {
  const [broken, cases] = Array.from(
    read('docs/how-to/test-a-playbook.md').matchAll(/```yaml\n(.*?)```/gs),
    ([, text]) => text,
  );
  const fix = /```text\n(.*?)```/s.exec(read('docs/how-to/test-a-playbook.md'))[1];
  const cwd = await createProject({
    'playbook.config.yaml': exampleIn('configuration.md'),
    'broken/roll.yaml': broken,
    'playbooks/roll.yaml': broken.replace(/^.*id: undrain/m, `${fix}$&`),
    'playbooks/roll.test.yaml': cases,
  });
  expect(await runCli(['check', 'broken/roll.yaml'], { cwd })).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('undrain has not started'),
  });
  expect(await runCli(['check'], { cwd })).toMatchObject({ code: 0 });
  expect(await runCli(['test'], { cwd })).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('2 cases: passed'),
  });
});

it.each(['pages.md', 'how-to/automate-a-runbook.md'])('has a valid Markdown playbook in docs/%s', (page) => {
  expect(faultsOf(/````markdown\n(.*?)````/s.exec(read(`docs/${page}`))[1], 'sample.md')).toEqual([]);
});

it('lists every page in the index', () => {
  const index = read('docs/README.md');
  const entryOf = (name: string) => (isShipped(urlOf(`docs/${name}`)) ? `](${name})` : `\`docs/${name}\``);
  expect(docs.filter((name) => name !== 'README.md' && !index.includes(entryOf(name)))).toEqual([]);
});

it.each(['run', 'worker', 'driver'])(
  'shows the %s chart as `playbook statechart --mermaid` prints it',
  async (chart) => {
    const { stdout } = await runCli(['statechart', chart, '--mermaid'], { cwd: await createProject({}) });
    expect(read('docs/architecture.md')).toContain(`\`\`\`mermaid\n${stdout}\`\`\``);
  },
);

it.each([...pages, 'CHANGELOG.md'])('links only to files and headings that its reader has, in %s', (page) => {
  const anchorsIn = (url: URL) =>
    Array.from(
      readFileSync(url, 'utf8').matchAll(/^#+ (.*)/gm),
      ([, title]) =>
        `#${title
          .toLowerCase()
          .replace(/[^\w -]/g, '')
          .replaceAll(' ', '-')}`,
    );
  const broken = Array.from(read(page).matchAll(/\]\((?!https?:)([^)]+)\)/g), ([, link]) => link).filter(
    (link) => {
      const url = new URL(link, urlOf(page));
      if (isShipped(urlOf(page)) && !isShipped(url)) return true;
      return !existsSync(url) || (url.hash !== '' && !anchorsIn(url).includes(url.hash));
    },
  );
  expect(broken).toEqual([]);
});
