import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { runProgram } from '../support/cli.js';

const path = (relative: string) => fileURLToPath(new URL(relative, import.meta.url));

test('a strict TypeScript host app compiles against the built package', { timeout: 120_000 }, async () => {
  const flags = '--ignoreConfig --noEmit --strict --skipLibCheck --module nodenext --types node'.split(' ');
  const compiled = await runProgram(path('../../node_modules/.bin/tsc'), [...flags, 'host-app.fixture.ts'], {
    cwd: path('.'),
  });
  expect(compiled).toMatchObject({ code: 0, stdout: '' });
});
