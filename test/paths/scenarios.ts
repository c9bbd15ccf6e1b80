import { parsePlaybook } from '../../src/spec/parse-playbook.js';

const playbook = (id: string, runtime: string) =>
  `kind: service_runbook\nid: ${id}\ntitle: ${id}\nruntime:\n${runtime}`;

/**
 * Small playbooks that between them reach every transition. `work` and `pure_work` are steps that do nothing until
 * the path says how they end. Timeouts are hours long, since only the path moves the clock.
 */
export const SCENARIOS: Record<string, string> = Object.fromEntries(
  Object.entries({
    'two-steps': `
  timeout: 9h
  steps:
    - { id: first, type: work, target: local, timeout: 1h }
    - { id: second, type: work, target: local }
`,
    questions: `
  timeout: 9h
  steps:
    - { id: ask, type: prompt, target: local, question: Name?, timeout: 1h, on_error: continue }
    - { id: confirm, type: approval, target: local, question: Sure? }
`,
    subrun: `
  timeout: 9h
  steps:
    - { id: call, type: subplaybook, target: local, playbook: 'service_runbook:child', timeout: 1h }
`,
    expressions: `
  timeout: 9h
  steps:
    - { id: never, type: work, target: local, when: 'false' }
    - { id: broken, type: set, value: '{{ outputs.never }}', on_error: { default_to: 0 } }
    - { id: repeatable, type: pure_work, target: local, on_error: continue }
  outputs:
    - { name: value, value: '{{ outputs.repeatable }}' }
  report: 'It ended {{ run.outcome }}.'
`,
  }).map(([id, runtime]) => [id, playbook(id, runtime)]),
);

const CHILD = {
  file: 'child.yaml',
  text: playbook('child', '  steps: [{ id: only, type: work, target: local }]'),
};

export function parseScenario(text: string, stepTypes) {
  const source = { file: 'scenario.yaml', text, playbooks: { 'service_runbook:child': CHILD } };
  const parsed = parsePlaybook(source, { stepTypes });
  if (!parsed.playbook) throw new Error(JSON.stringify(parsed.diagnostics));
  return parsed.playbook;
}
