import { readFileSync } from 'node:fs';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { expect, it } from 'vitest';
import { parse as parseYaml } from 'yaml';
import { createStepTypes } from '../../src/executors/registry.js';
import { playbookJsonSchema } from '../../src/spec/json-schema.js';
import { parse, withRuntime } from './samples.js';

const published = JSON.parse(
  readFileSync(new URL('../../schemas/playbook-runtime.schema.json', import.meta.url), 'utf8'),
);
const fits = new Ajv2020({ strict: true }).compile(published);

it('is published as it is generated (if not, run `npm run schema`)', () => {
  expect(published).toEqual(playbookJsonSchema(createStepTypes()));
});

const step = (keys: string) => withRuntime(`steps: [{ id: a, ${keys} }]`);
const SHELL = 'type: shell, target: local, run: ls';

it.each([
  [true, 'kind: release-flows\nid: 2024\nowner: ops\ntriggers: []\npermissions: { run: [ops] }'],
  [
    true,
    withRuntime(
      'steps: []\ninputs:\nenv: { PORT: 80, ON: true }\nreport: Done\noutputs: [{ name: a, value: [1] }]',
    ),
  ],
  [true, step('type: shell, target: local, run: "df -h", timeout: 30s, save_as: disk_summary')],
  [
    true,
    step('type: shell, target: local, run: true, when: true, output_mode: "tail:5", expect_exit: [0, 1]'),
  ],
  [
    true,
    step(
      'type: prompt, target: local, question: Host?, schema: { type: string, pattern: "^[a-z0-9.-]+$" }, default: a.example.com',
    ),
  ],
  [true, step('type: approval, target: local, question: Proceed?, on_error: continue')],
  [true, step('type: set, value: null, on_error: { default_to: 1, only: [expression] }')],
  [false, 'kind: recipe\nid: a'],
  [false, 'kind: journey'],
  [false, 'kind: journey\nid: a\ntriggers: [{ type: cron }]'],
  [true, withRuntime('steps: []\nlock: a')],
  [false, withRuntime('steps: []\nlock: { on_busy: skip }')],
  [false, withRuntime('steps: []\nenv: { A-B: x }')],
  [false, withRuntime('steps: []\ninputs: [{ schema: { type: string } }]')],
  [false, withRuntime('timeout: 1m')],
  [false, step('type: shell, run: ls')],
  [false, step('type: shell, target: local')],
  [false, step('type: shell, target: localhost, run: ls')],
  [false, step('type: set, target: "host:db", value: 1')],
  [false, step('type: set')],
  [false, step('type: nothing, target: local')],
  [false, step(`${SHELL}, timeout: 30`)],
  [false, step(`${SHELL}, question: a`)],
  [true, step(`${SHELL}, retry: { attempts: 2 }`)],
  [false, step(`${SHELL}, retry: { delay: 2s }`)],
  [false, step(`${SHELL}, sudo: "yes"`)],
  [false, step(`${SHELL}, save_as: 1`)],
  [false, step(`${SHELL}, on_error: retry`)],
  [false, step(`${SHELL}, on_error: { only: [timeout] }`)],
  [false, step(`${SHELL}, output_mode: tail`)],
])('agrees with the parser that sample %# is valid: %s', (isValid, text) => {
  expect({ schema: fits(parseYaml(text)), parser: parse(text).playbook !== undefined }).toEqual({
    schema: isValid,
    parser: isValid,
  });
});
