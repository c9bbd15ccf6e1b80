import { writeFile } from 'node:fs/promises';
import { isSeq } from 'yaml';
import type { Finding } from '../analysis/check/check.js';
import { rehearse } from '../analysis/rehearse.js';
import { readTestFile } from '../analysis/test-file.js';
import type { Hosts } from '../protocol/host.js';
import { stringifyJson } from '../protocol/json.js';
import type { Playbook, Procedure } from '../spec/playbook.js';
import { UsageError } from './exit-codes.js';
import { editYaml, nodeFor } from './yaml-edit.js';

/** Adds a case for each fault that the file lacks one for, expecting what the run does today. Returns how many. */
export async function writeTests(
  file: string,
  playbook: Playbook,
  findings: readonly Finding[],
  hosts: Hosts,
): Promise<number> {
  const { document, text } = await editYaml(file);
  if (!document.get('cases')) document.set('cases', document.createNode([]));
  const cases = document.get('cases');
  if (document.errors.length > 0 || !isSeq(cases))
    throw new UsageError(`${file} is not valid, so nothing was added to it. \`playbook test\` says why.`);
  const names = new Set((cases.toJSON() as ({ name?: string } | null)[]).map((each) => each?.name));
  const added = findings.filter(
    (finding) => finding.severity === 'error' && finding.case && !names.has(finding.message),
  );
  for (const { message: name, case: script = {} } of added) {
    const parts = Object.entries(script).filter(([, part]) => Object.keys(part as object).length > 0);
    const written = { name, ...Object.fromEntries(parts) };
    cases.add(nodeFor({ ...written, expect: todayOf(written, playbook, hosts) }));
  }
  if (added.length > 0) await writeFile(file, text());
  return added.length;
}

function todayOf(written: object, playbook: Playbook, hosts: Hosts): object {
  const [read] = readTestFile(
    '',
    stringifyJson({ cases: [{ ...written, expect: {} }] }),
    playbook.runtime as Procedure,
  ).cases;
  try {
    const { state, ending, started } = rehearse(playbook, read as NonNullable<typeof read>, hosts);
    return { state, error: ending?.error?.code, ran: [...new Set(started)] };
  } catch {
    // No plain value fits some input or answer. The case will say which when it is run.
    return { state: 'failed' };
  }
}
