import { expect, it } from 'vitest';
import { createStepTypes } from '../../src/executors/registry.js';
import { NamedFiles } from '../../src/spec/named-files.js';
import { loadProject } from '../../src/spec/project.js';
import { EXAMPLE_FILES, playbookOf, STEP_EXAMPLES } from '../fixtures/step-examples.js';
import { createProject } from '../support/project.js';

it('accepts the example of each step type as it is written', async () => {
  const cwd = await createProject({
    ...EXAMPLE_FILES,
    'playbook.config.yaml': 'hosts: { ops-vps: { address: ops.invalid } }',
    'examples.yaml': playbookOf(...Object.values(STEP_EXAMPLES)),
  });
  const files = new NamedFiles(await loadProject({ cwd }), createStepTypes());
  const { playbook, diagnostics } = await files.read(`${cwd}/examples.yaml`);
  expect(diagnostics).toEqual([]);
  expect(playbook!.runtime!.steps.map(({ type }) => type.type)).toEqual(Object.keys(STEP_EXAMPLES));
  expect(playbook!.runtime!.steps).toHaveLength(10);
  expect(playbook!.secrets).toEqual({ required: ['github_token'], optional: [], used: true });
});
