import { randomUUID } from 'node:crypto';
import { readFile, rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { generateKey } from '../../security/sealing.js';
import { dataDirError, ensurePrivateFile, ignoring, syncFolder } from '../private-postgres/data-dir.js';

const NAME = 'vault-key';

/**
 * The generated keys of a private database, one a line and the newest first. Each write is synced, so that after a
 * power cut the database names no key that the disk never got.
 */
export class KeyFile {
  readonly path: string;
  readonly #dataDir: string;

  constructor(dataDir: string) {
    this.#dataDir = dataDir;
    this.path = join(dataDir, NAME);
  }

  /** Empty if there is no file. */
  async read(): Promise<string> {
    try {
      return (await readFile(this.path, 'utf8').catch(ignoring('ENOENT'))) ?? '';
    } catch (error) {
      throw dataDirError(this.#dataDir, error);
    }
  }

  async ensure(): Promise<void> {
    await ensurePrivateFile(this.#dataDir, NAME, () => `${generateKey()}\n`);
    await syncFolder(this.#dataDir);
  }

  /** The old keys stay, for values that are not yet sealed again and for backups. Callers must take turns. */
  async addKey(): Promise<void> {
    const text = `${generateKey()}\n${await this.read()}`;
    const draft = `${this.path}.${randomUUID()}`;
    await writeFile(draft, text, { mode: 0o600, flag: 'wx', flush: true });
    await rename(draft, this.path);
    await syncFolder(this.#dataDir);
  }
}
