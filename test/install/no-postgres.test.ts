import { expect, test, vi } from 'vitest';
import { findBinaries } from '../../src/persistence/private-postgres/binaries.js';
import { createProject } from '../support/project.js';

// A test cannot uninstall Postgres, so the folders where packages put it are made to look empty.
vi.mock('node:fs/promises', async (original) => ({ ...(await original<object>()), readdir: async () => [] }));

test('with no Postgres installed, one error gives the install command', async () => {
  const bin = await createProject({ 'apt-get': '' });
  const sudo = process.getuid?.() === 0 ? '' : 'sudo ';
  const command =
    process.platform === 'darwin'
      ? 'brew install postgresql@17'
      : `${sudo}apt-get update && ${sudo}apt-get install -y postgresql`;

  await expect(findBinaries({ PATH: bin })).rejects.toMatchObject({
    name: 'SetupError',
    message: expect.stringContaining(`Install it with: ${command}\n  Or set DATABASE_URL`),
  });
});
