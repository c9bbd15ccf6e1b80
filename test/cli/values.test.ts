import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { eventsIn, playbook, prompt, shell, useProjects } from './fixtures.js';

const project = useProjects();

const linesIn = (stdout: string) =>
  eventsIn(stdout).flatMap((event) => (event.event === 'stdout' ? event.line : []));

test('answers reach the shell as typed, in every kind of quoting', async () => {
  const answers = ['*', "it's", '$(touch x)', '{{ secrets.x }}'];
  const steps = answers.flatMap((_, at) => {
    const value = `{{ outputs.a${at} }}`;
    const run = `printf '%s\\n' ${value} "${value}" '${value}'\ncat <<END\n${value}\nEND\n`;
    return [prompt(`a${at}`), shell(`say${at}`, run)];
  });
  const { cli, cwd } = await project({ 'demo.yaml': playbook(steps) });
  const flags = answers.flatMap((answer, at) => ['--answer', `a${at}=${answer}`]);
  const { code, stdout } = await cli('run', 'demo.yaml', '--json', ...flags);
  expect(code).toBe(0);
  expect(linesIn(stdout)).toEqual(answers.flatMap((answer) => Array(4).fill(answer)));
  expect(existsSync(join(cwd, 'x'))).toBe(false);
});

test('string defaults stay as written, also in a file with CRLF and a BOM', async () => {
  const clean = `kind: service_runbook
id: demo
title: Demo
allow_local: true
runtime:
  inputs:
    - { name: version, default: 3.10 }
    - { name: country, default: NO }
    - { name: given }
    - { name: big, schema: { type: integer } }
  steps:
    - { id: switch, type: prompt, target: local, question: Switch?, default: on }
    - { id: mode, type: prompt, target: local, question: Mode?, default: 0644 }
    - id: say
      type: shell
      target: local
      run: |
        echo {{ inputs.version }} {{ inputs.country }} {{ outputs.switch }} {{ outputs.mode }}
        echo {{ inputs.given }} {{ inputs.big }}
`;
  const { cli } = await project({
    'clean.yaml': clean,
    'saved.yaml': `\uFEFF${clean.replaceAll('\n', '\r\n')}`,
  });
  for (const file of ['clean.yaml', 'saved.yaml']) {
    const inputs = ['--input', 'given=1.50', '--input', 'big=9007199254740993'];
    const { stdout } = await cli('run', file, '--json', '--defaults', ...inputs);
    expect(linesIn(stdout)).toEqual(['3.10 NO on 0644', '1.50 9007199254740993']);
  }
});

test("Docker's braces are a parse error that shows the escape", async () => {
  const { cli } = await project({ 'demo.yaml': playbook([shell('id', "docker inspect -f '{{.Id}}' web")]) });
  const { code, stderr } = await cli('run', 'demo.yaml');
  expect(code).toBe(2);
  expect(stderr).toMatch(/^demo\.yaml:\d+:\d+: /);
  expect(stderr).toContain('{{ "{{" }}');
});
