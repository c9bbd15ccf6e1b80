import { existsSync } from 'node:fs';
import { mkdir, readdir, writeFile } from 'node:fs/promises';
import { dirname, join, relative } from 'node:path';
import { runCase, type CaseResult } from '../../analysis/judge-case.js';
import { readTestFile } from '../../analysis/test-file.js';
import { stepsInOrder } from '../../machines/outline.js';
import type { Hosts } from '../../protocol/host.js';
import { withoutIndexes } from '../../protocol/step-path.js';
import { formatDiagnostic } from '../../spec/diagnostics.js';
import type { Playbook, Procedure } from '../../spec/playbook.js';
import { readTextFile } from '../../spec/text-file.js';
import { junitOf } from '../display/junit.js';
import { plainLine, plainText } from '../display/safe-text.js';
import { screen } from '../display/screen.js';
import { bold, counted, dim, inColourOf, indented } from '../display/wording.js';
import { EXIT, UsageError } from '../exit-codes.js';
import { filesIn, readPlaybooks, testFileOf } from '../playbook-files.js';
import type { GlobalOptions } from '../program.js';
import { openWorkspace } from '../workspace.js';

const TEST_FILE = /\.test\.ya?ml$/i;

export default async function test(
  paths: readonly string[],
  options: GlobalOptions & { readonly junit?: string },
): Promise<number> {
  const workspace = await openWorkspace(options);
  const named = paths.map((path) => (TEST_FILE.test(path) ? playbookBeside(path) : path));
  const files = await filesIn(named, workspace);
  for (const path of paths.length > 0 ? paths : [relative('.', workspace.project.playbooksDir) || '.'])
    await refuseStrayTests(path);
  const untested = files.find(
    (file) => named.includes(file) && existsSync(file) && !existsSync(testFileOf(file)),
  );
  if (untested) throw noTestsFor(untested);
  const playbooks = await readPlaybooks(
    files.filter((file) => !existsSync(file) || existsSync(testFileOf(file))),
    workspace,
  );
  if (playbooks.size === 0) throw noTestsFor(files[0] ?? '');

  const suites = new Map<string, CaseResult[]>();
  for (const [file, playbook] of playbooks)
    suites.set(testFileOf(file), await runFile(testFileOf(file), playbook, workspace.hosts));
  if (options.junit) {
    await mkdir(dirname(options.junit), { recursive: true });
    await writeFile(options.junit, junitOf(suites));
  }
  const results = [...suites.values()].flat();
  const failed = results.filter(({ differences }) => differences.length > 0).length;
  screen.print(
    `\n${counted(results.length, 'case')}: ${failed > 0 ? inColourOf('failed', `${failed} failed`) : inColourOf('completed', 'passed')}`,
  );
  return failed > 0 ? EXIT.failed : EXIT.completed;
}

function noTestsFor(file: string): UsageError {
  return new UsageError(`${file} has no tests. Write its cases in ${testFileOf(file)}.`);
}

/** Cases that were left behind when their playbook was renamed must not pass by never being run. */
async function refuseStrayTests(path: string): Promise<void> {
  const entries = await readdir(path, { withFileTypes: true }).catch(() => []);
  for (const entry of entries.filter(({ name }) => !name.startsWith('.') && name !== 'node_modules'))
    if (entry.isDirectory() || TEST_FILE.test(entry.name)) await refuseStrayTests(join(path, entry.name));
  if (TEST_FILE.test(path) && !existsSync(playbookBeside(path)))
    throw new UsageError(
      `${path} tests ${playbookBeside(path)}, which is not there. Name it after its playbook.`,
    );
}

function playbookBeside(testFile: string): string {
  const candidates = ['.yaml', '.yml', '.md'].map((ending) => testFile.replace(TEST_FILE, ending));
  return candidates.find(existsSync) ?? (candidates[0] as string);
}

async function runFile(file: string, playbook: Playbook, inventory: Hosts): Promise<CaseResult[]> {
  const text = await readTextFile(file);
  if (typeof text !== 'string') throw new UsageError(formatDiagnostic(text));
  const { cases, hosts, diagnostics } = readTestFile(file, text, playbook.runtime as Procedure);
  if (diagnostics.some(({ severity }) => severity === 'error'))
    throw new UsageError(diagnostics.map(formatDiagnostic).join('\n'));

  const results = cases.map((each) => runCase(playbook, each, new Map([...inventory, ...hosts])));
  screen.print(bold(plainLine(file)));
  for (const { name, line, differences, path } of results) {
    screen.print(
      `  ${differences.length > 0 ? inColourOf('failed', '✗') : inColourOf('completed', '✓')} ${plainLine(name)}`,
    );
    if (differences.length === 0) continue;
    screen.print(indented(plainText([`${file}:${line}`, ...differences].join('\n')), '      '));
    if (path.length > 0)
      screen.print(dim(`      the path:\n${indented(plainText(path.join('\n')), '        ')}`));
  }
  const reached = new Set(results.flatMap(({ started }) => started.map(withoutIndexes)));
  const unreached = stepsInOrder(playbook.runtime).flatMap(({ path }) => (reached.has(path) ? [] : path));
  if (unreached.length > 0) screen.print(dim(`  No case reached: ${unreached.join(', ')}`));
  return results;
}
