import type { Db } from './database.js';
import type { Vault } from './vault/vault.js';

/** Where runs are kept. */
export interface Store {
  readonly db: Db;
  readonly vault: Vault;
}
