import { readdirSync, readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { localExecutionRefusal } from '../../src/spec/local-gate.js';
import { loadProject } from '../../src/spec/project.js';
import { createProject } from '../support/project.js';
import { faultsOf, valid } from './samples.js';

function exampleIn(page: string) {
  return /```yaml\n(.*?)```/s.exec(readFileSync(new URL(`../../docs/${page}`, import.meta.url), 'utf8'))![1]!;
}

it("has a manual whose playbook is valid, and is allowed by the manual's config file", async () => {
  const text = exampleIn('language.md');
  const cwd = await createProject({ 'playbook.config.yaml': exampleIn('configuration.md') });
  expect(faultsOf(text)).toEqual([]);
  expect(localExecutionRefusal(valid(text), await loadProject({ cwd }), { named: false })).toBeUndefined();
});

const pages = [
  'README.md',
  ...readdirSync(new URL('../../docs', import.meta.url)).map((page) => `docs/${page}`),
];
const playbooks = pages
  .filter((page) => page.endsWith('.md'))
  .flatMap((page) =>
    Array.from(
      readFileSync(new URL(`../../${page}`, import.meta.url), 'utf8').matchAll(
        /```yaml\n(kind: (?!experiment).*?)```/gs,
      ),
      ([, text]) => [page, text],
    ),
  );

it.each(playbooks)('has a valid playbook in %s', (_page, text) => {
  expect(faultsOf(text)).toEqual([]);
});
