import { checkPlaybook, type CheckResult, type Finding } from '../../analysis/check/check.js';
import { plainText } from '../display/safe-text.js';
import { screen } from '../display/screen.js';
import { counted, dim, inColourOf } from '../display/wording.js';
import { EXIT } from '../exit-codes.js';
import { filesIn, readPlaybooks } from '../playbook-files.js';
import type { GlobalOptions } from '../program.js';
import { testFileOf } from '../test-files.js';
import { openWorkspace } from '../workspace.js';
import { writeTests } from '../write-tests.js';

interface CheckOptions extends GlobalOptions {
  readonly budget?: number;
  readonly writeTests?: boolean;
  readonly json?: boolean;
}

export default async function check(paths: readonly string[], options: CheckOptions): Promise<number> {
  const workspace = await openWorkspace(options);
  const results: (CheckResult & { file: string })[] = [];
  for (const [file, playbook] of await readPlaybooks(await filesIn(paths, workspace), workspace)) {
    const result = checkPlaybook(playbook, workspace.hosts, options.budget);
    results.push({ file, ...result });
    if (!options.json) screen.print(resultText(file, result));
    const added = options.writeTests
      ? await writeTests(testFileOf(file), playbook, result.findings, workspace.hosts)
      : 0;
    if (added > 0)
      screen.note(`Added ${counted(added, 'case')} to ${testFileOf(file)}. Each expects what happens today.`);
    await screen.written();
  }
  if (options.json) screen.printJson({ playbooks: results });
  return results.every(({ verdict }) => verdict === 'passed') ? EXIT.completed : EXIT.failed;
}

function resultText(file: string, { verdict, moves, findings }: CheckResult): string {
  const errors = findings.filter(({ severity }) => severity === 'error');
  const skips = [
    ...new Set(findings.flatMap(({ severity, skipped }) => (severity === 'warning' && skipped) || [])),
  ];
  const state = ({ passed: 'completed', failed: 'failed', 'not proven': 'cancelled' } as const)[verdict];
  const advice = verdict === 'not proven' ? '. Raise --budget, or move some steps to a sub-playbook' : '';
  return [
    ...errors.map((finding) => plainText(`${file}: ${findingText(finding)}`)),
    `${plainText(file)}: ${inColourOf(state, verdict)} ${dim(`after ${counted(moves, 'move')}${advice}`)}`,
    ...(skips.length > 0
      ? [
          dim(
            `  warning: after a crash, \`skip\` would leave out a result that is read later, at: ${skips.join(', ')}`,
          ),
        ]
      : []),
  ].join('\n');
}

function findingText({ kind, message, path, assuming }: Finding): string {
  return [
    message,
    ...(assuming.length > 0 ? [`  If ${assuming.join(', and ')}:`] : []),
    ...path.map((turn, at) => `  ${at + 1}. ${turn}`),
    ...(kind === 'missing_output'
      ? ['  Guard the read with has(…), or give the step a `when` that does.']
      : []),
  ].join('\n');
}
