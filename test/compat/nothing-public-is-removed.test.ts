import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { fixtureOf, RELEASES } from './releases.js';
import { currentSurface } from './surface.js';

test('every export, command, flag, route, field and key of each release is still there', async () => {
  const current = new Set(await currentSurface());
  const released = RELEASES.flatMap((release) =>
    readFileSync(fixtureOf(release, 'surface.txt'), 'utf8').trim().split('\n'),
  );
  expect(released.filter((line) => !current.has(line))).toEqual([]);
});
