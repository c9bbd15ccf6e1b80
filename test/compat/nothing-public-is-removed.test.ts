import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { fixtureOf, RELEASES } from './releases.js';
import { currentSurface } from './surface.js';

const current = new Set(await currentSurface());
const isDemand = (line: string) => line.endsWith(' is required');

describe.each(RELEASES)('since %s', (release) => {
  const released = new Set(readFileSync(fixtureOf(release, 'surface.txt'), 'utf8').trim().split('\n'));

  test('no export, command, flag, route, field or key has gone', () => {
    expect([...released].filter((line) => !current.has(line) && !isDemand(line))).toEqual([]);
  });

  test('nothing that it had requires more', () => {
    const demands = [...current].filter((line) => isDemand(line) && !released.has(line));
    expect(demands.filter((line) => released.has(line.slice(0, line.lastIndexOf('.'))))).toEqual([]);
  });
});
