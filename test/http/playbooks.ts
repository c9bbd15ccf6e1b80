function playbook(id: string, runtime: string, kind = 'service_runbook') {
  return `kind: ${kind}\nid: ${id}\ntitle: The ${id} playbook\nallow_local: true\nruntime:${runtime}`;
}

const GATE_INPUT = `
  inputs:
    - { name: gate, description: A file whose appearance lets the step go on }`;
const AWAIT_GATE = 'until [ -e {{ inputs.gate }} ]; do sleep 0.02; done';

/** The project that the HTTP and client tests serve. */
export const FILES = {
  'playbook.config.yaml': `
runtime:
  local_execution_enabled: true
  local_execution_allowlist:
    - service_runbook:install
    - service_runbook:gated
    - service_runbook:count
`,
  'playbooks/install.yaml': playbook(
    'install',
    `
  inputs:
    - { name: service }
  steps:
    - { id: look, type: shell, target: local, run: 'echo checking {{ inputs.service }}; echo found' }
    - id: ask-hostname
      type: prompt
      target: local
      question: Which hostname?
      schema: { type: string, pattern: '^[a-z0-9.-]+$' }
      default: grafana.example.com
      save_as: hostname
    - { id: serve, type: shell, target: local, run: 'echo serving {{ outputs.hostname }}' }
  outputs:
    - { name: url, value: 'https://{{ outputs.hostname }}' }`,
  ),
  'playbooks/gated.yaml': playbook(
    'gated',
    `${GATE_INPUT}
  steps:
    - id: print
      type: shell
      target: local
      run: |
        echo before
        ${AWAIT_GATE}
        printf 'a\\n\\nb'`,
  ),
  'playbooks/count.yaml': playbook(
    'count',
    `
  steps:
    - id: count
      type: shell
      target: local
      run: for n in $(seq 0 99); do seq $((n * 1000 + 1)) $((n * 1000 + 1000)); sleep 0.01; done`,
  ),
  'playbooks/ask.yaml': playbook(
    'ask',
    `
  steps:
    - { id: name, type: prompt, target: local, question: Which name?, default: nobody }
  outputs:
    - { name: name, value: '{{ outputs.name }}' }`,
  ),
  'playbooks/approve.yaml': playbook(
    'approve',
    `
  steps:
    - { id: confirm, type: approval, target: local, question: Go ahead?, allow_self: false }`,
  ),
  'playbooks/echo.yaml': playbook(
    'echo',
    `
  inputs:
    - { name: value, schema: { type: object }, default: {} }
  steps:
    - { id: keep, type: set, value: '{{ inputs.value }}' }
  outputs:
    - { name: value, value: '{{ outputs.keep }}' }`,
    'journey',
  ),
  'playbooks/unlisted.yaml': playbook(
    'unlisted',
    `
  steps:
    - { id: never, type: shell, target: local, run: 'true' }`,
  ),
  'playbooks/guide.yaml': 'kind: onboarding\nid: guide\ntitle: Only a guide\n',
  'playbooks/broken.yaml': playbook(
    'broken',
    `
  steps:
    - { id: nowhere, type: shell, run: 'true' }`,
  ),
};
