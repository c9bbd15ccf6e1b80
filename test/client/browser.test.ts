import { readFile } from 'node:fs/promises';
import { expect, test } from 'vitest';

async function packagesOf(module: URL): Promise<string[]> {
  const imports = [
    ...(await readFile(module, 'utf8')).matchAll(/^(?:import|export .* from|import .* from) '(.+)';$/gm),
  ];
  const found = imports.map(([, name]) =>
    name.startsWith('.') ? packagesOf(new URL(name, module)) : [name],
  );
  return (await Promise.all(found)).flat();
}

test('the client brings in only packages that load in a browser', async () => {
  const packages = await packagesOf(new URL('../../dist/client/index.js', import.meta.url));
  expect(new Set(packages)).toEqual(new Set(['eventsource-parser', 'lossless-json']));
});
