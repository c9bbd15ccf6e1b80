import { readdir, stat, writeFile } from 'node:fs/promises';
import { expect, test } from 'vitest';
import { loadAdminToken } from '../../src/http/admin-token.js';
import { dataDirNamed } from '../support/database.js';

test('racing first starts agree on one token, which only its owner can read', async () => {
  const env = { PLAYBOOK_DATA_DIR: dataDirNamed() };
  const loaded = await Promise.all([1, 2, 3, 4].map(() => loadAdminToken(env)));
  const later = await loadAdminToken(env);

  expect(later.token).toMatch(/^[0-9a-f]{64}$/);
  expect(loaded).toEqual([later, later, later, later]);
  expect((await stat(later.file!)).mode & 0o777).toBe(0o600);
  expect(await readdir(env.PLAYBOOK_DATA_DIR)).toEqual(['admin-token']);
});

test('PLAYBOOK_ADMIN_TOKEN is taken instead', async () => {
  expect(await loadAdminToken({ PLAYBOOK_ADMIN_TOKEN: 'chosen\n' })).toEqual({
    token: 'chosen',
    file: undefined,
  });
});

test('a token file may be saved with a BOM and CRLF, but not empty', async () => {
  const env = { PLAYBOOK_DATA_DIR: dataDirNamed() };
  const { file } = await loadAdminToken(env);
  await writeFile(file!, '\uFEFFedited\r\n');
  expect((await loadAdminToken(env)).token).toBe('edited');
  await writeFile(file!, '\n');
  await expect(loadAdminToken(env)).rejects.toThrow(`${file} must hold one line`);
});
