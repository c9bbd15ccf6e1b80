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
