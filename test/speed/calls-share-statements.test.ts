import { expect, onTestFinished, test } from 'vitest';
import { grouped } from '../../src/persistence/grouped.js';
import { parseJson, stringifyJson } from '../../src/protocol/json.js';

const db: any = {};

test('calls made together are sent together, within the size and with no key twice', async () => {
  const groups = [];
  const shout = grouped({ size: 3, lanes: 1, keyOf: (word: string) => word[0] }, async (_, words) => {
    groups.push(words);
    return words.map((word) => word.toUpperCase());
  });
  const results = await Promise.all(['a1', 'a2', 'b', 'c', 'd'].map((word) => shout(db, word)));
  expect(results).toEqual(['A1', 'A2', 'B', 'C', 'D']);
  expect(groups).toEqual([
    ['a1', 'b', 'c'],
    ['a2', 'd'],
  ]);
});

test('a group that never returns does not hold up later calls', async () => {
  const echo = grouped({ size: 1, lanes: 1 }, (_, words: string[]) =>
    words[0] === 'silent' ? new Promise(() => {}) : Promise.resolve(words),
  );
  void echo(db, 'silent');
  expect(await echo(db, 'next')).toBe('next');
});

test.each([
  '9007199254740993',
  '[-9007199254740993]',
  '{"a":[1,\n  9007199254740993],"b":"0000000000000000"}',
])('the fast ways through JSON keep the digits of %j, even if the host has given bigint a toJSON', (text) => {
  expect(stringifyJson(parseJson(text))).toBe(text.replace(/\s/g, ''));
  Object.assign(BigInt.prototype, { toJSON: () => 'a string' });
  onTestFinished(() => void Reflect.deleteProperty(BigInt.prototype, 'toJSON'));
  expect(stringifyJson(parseJson(text))).toBe(text.replace(/\s/g, ''));
});
