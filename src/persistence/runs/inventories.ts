import type { Selectable } from 'kysely';
import { stringifyJson } from '../../protocol/json.js';
import { jsonOrNull, type Db } from '../database.js';
import type { Tables } from '../tables.js';

/** The hosts as a run pins them. Many runs share one, so it is stored once, under the hash of its content. */
export type Inventory = Selectable<Tables['playbook_inventories']>;

/** An inventory with nothing in it needs no row. */
export const NO_HOSTS = '';

/** In order, so that two groups of starts with the same new inventories cannot deadlock. */
export async function insertInventories(db: Db, inventories: readonly Inventory[]): Promise<void> {
  const byHash = new Map(inventories.map((inventory) => [inventory.hash, inventory]));
  for (const hash of [...byHash.keys()].sort()) await insertInventory(db, byHash.get(hash) as Inventory);
}

/** Checks before inserting, since an inventory may hold thousands of hosts and is nearly always stored already. */
async function insertInventory(db: Db, inventory: Inventory): Promise<void> {
  const { hash, hosts, groups, vars, limit_pattern, limit_aliases } = inventory;
  if (hash === NO_HOSTS) return;
  const stored = db.selectFrom('playbook_inventories').select('hash').where('hash', '=', hash);
  if (await stored.executeTakeFirst()) return;
  await db
    .insertInto('playbook_inventories')
    .values({
      hash,
      hosts: stringifyJson(hosts),
      groups: jsonOrNull(groups),
      vars: jsonOrNull(vars),
      limit_pattern,
      limit_aliases: jsonOrNull(limit_aliases),
    })
    .onConflict((conflict) => conflict.doNothing())
    .execute();
}

export async function loadInventory(db: Db, hash: string): Promise<Inventory> {
  if (hash === NO_HOSTS)
    return { hash, hosts: [], groups: null, vars: null, limit_pattern: null, limit_aliases: null };
  return db.selectFrom('playbook_inventories').selectAll().where('hash', '=', hash).executeTakeFirstOrThrow();
}

/** The limit of the run that pinned this inventory, as it was written. */
export async function readLimit(db: Db, hash: string | null): Promise<string | undefined> {
  if (!hash) return undefined;
  const stored = db.selectFrom('playbook_inventories').select('limit_pattern').where('hash', '=', hash);
  return (await stored.executeTakeFirstOrThrow()).limit_pattern ?? undefined;
}
