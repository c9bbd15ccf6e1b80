import { describe, expect, it } from 'vitest';
import { resolveInputs } from '../../src/spec/inputs.js';
import { checkValue, readValue, withHostChoices } from '../../src/spec/value-schema.js';
import { faultsOf, hosts, valid, withRuntime } from './samples.js';

describe('a schema', () => {
  it.each<[any, any, any, string]>([
    [{ type: 'string' }, '', 1, 'must be a string'],
    [{ type: 'integer' }, 2n ** 62n, 1.5, 'must be an integer'],
    [{ type: 'integer', minimum: 1 }, 2n ** 62n, 0, 'must be >= 1'],
    [{ type: 'number', multipleOf: 0.1 }, 0.3, 0.35, 'must be multiple of 0.1'],
    [{ type: 'enum', values: ['a', 'b'] }, 'b', 'hunter2', 'must be one of a, b'],
    [{ type: 'string', pattern: '^[a-z]+$' }, 'a', 'a\n', 'must match pattern "^[a-z]+$"'],
    [{ type: 'string', pattern: '^(a+)+$' }, 'aa', `${'a'.repeat(200)}!`, 'must match pattern "^(a+)+$"'],
    [{ type: 'string', format: 'ipv4' }, '127.0.0.1', '1.2.3', 'must match format "ipv4"'],
    [
      { type: 'object', required: ['constructor'] },
      { constructor: 1 },
      {},
      "must have required property 'constructor'",
    ],
    [{ $ref: '#n', $defs: { n: { $anchor: 'n', type: 'integer' } } }, 1, 'a', 'must be an integer'],
    [{ type: 'string', format: 'idn-hostname' }, 'bücher.example', 1, 'must be a string'],
    [{ type: 'host', group: 'web' }, 'web-1', 'db', 'must be one of web-1'],
    [{ type: 'array', items: { type: 'host' } }, ['db'], ['db', 'x'], 'at /1 must be one of web-1, db'],
  ])('takes what fits, and says why the rest does not: %#', (written, good, bad, reason) => {
    const schema = withHostChoices(written, hosts);
    expect([checkValue(schema, good), checkValue(schema, bad)]).toEqual([undefined, reason]);
  });

  it.each<[any, string, unknown]>([
    [{ type: 'string' }, ' 3.10 ', ' 3.10 '],
    [{ type: 'integer' }, ' +42 ', 42],
    [{ type: 'integer' }, '9007199254740993', 9007199254740993n],
    [{ type: 'integer' }, '0644', '0644'],
    [{ type: 'integer' }, '', ''],
    [{ type: 'number' }, '-.5', -0.5],
    [{ type: 'number' }, '1e999', '1e999'],
    [{ type: 'boolean' }, 'Yes', true],
    [{ type: 'boolean' }, 'maybe', 'maybe'],
    [{ type: 'enum', values: ['approve', '1'] }, 'Approve ', 'approve'],
    [{ type: 'enum', values: ['approve', '1'] }, '1', '1'],
    [{ type: 'enum', values: ['ab', 'AB'] }, 'Ab', 'Ab'],
    [{ enum: [1, 2] }, '2', 2],
    [{ type: 'array' }, '["a", 1]', ['a', 1]],
    [{ type: ['integer', 'null'] }, 'null', null],
  ])('reads typed text: %j %j', (schema, text, value) => {
    expect(readValue(schema, text)).toEqual(value);
  });

  it.each([
    ['string', 'must be a map'],
    ['{ type: int }', 'Did you mean `integer`?'],
    ['{ type: string, minlength: 1 }', 'Did you mean `minLength`?'],
    ['{ type: string, minLength: x }', 'minLength must be integer'],
    ['{ type: string, format: hostnme }', 'unknown format "hostnme"'],
    ['{ type: string, pattern: "(a)\\\\1" }', 'back-references'],
    ['{ type: enum }', 'needs a list of `values`'],
    ['{ type: string, values: [a] }', 'belongs to `type: enum`'],
    ['{ type: array, items: { type: host, group: wbe } }', 'Did you mean `web`?'],
    ['{ $ref: "other.json" }', 'is not valid'],
  ])('%s is refused', (schema, fault) => {
    expect(faultsOf(withRuntime(`steps: []\ninputs: [{ name: a, schema: ${schema} }]`))).toEqual([
      expect.stringContaining(fault),
    ]);
  });
});

it('refuses a value that an endless schema cannot decide', () => {
  const schema = {
    $defs: { loop: { type: 'integer', allOf: [{ $ref: '#/$defs/loop' }] } },
    $ref: '#/$defs/loop',
  };
  expect(checkValue(schema, 1)).toContain('refers to itself');
});

describe('inputs', () => {
  const { runtime } = valid(
    withRuntime(`steps: []
inputs:
  - { name: host, schema: { type: host }, description: Where to install }
  - { name: port, schema: { type: integer }, default: 3000 }
  - { name: constructor, default: "" }`),
  );

  it('take their defaults', () => {
    expect(resolveInputs(runtime!, { host: 'db' }, hosts)).toEqual({
      host: 'db',
      port: 3000,
      constructor: '',
    });
  });

  it('are refused all at once', () => {
    const message = [
      'Input "host" is required (Where to install).',
      'Input "port" must be an integer.',
      'There is no input "hots". Did you mean `host`?',
    ].join('\n');
    expect(() => resolveInputs(runtime!, { hots: 'db', port: null }, hosts)).toThrow(
      expect.objectContaining({ code: 'invalid_inputs', message }),
    );
  });
});
