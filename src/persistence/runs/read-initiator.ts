import type { Firing } from '../../protocol/api.js';
import type { Db } from '../database.js';
import { rootOf, type Lineage } from './lineage.js';

/** Who set a root run going: the sender of its alert, or else its actor. */
export function initiatorOf(root: { readonly actor: string; readonly trigger: Firing | null }): string {
  return root.trigger?.sender ?? root.actor;
}

export async function readInitiator(db: Db, lineage: Lineage): Promise<string> {
  const root = await db
    .selectFrom('playbook_runs')
    .select(['actor', 'trigger'])
    .where('id', '=', rootOf(lineage))
    .executeTakeFirstOrThrow();
  return initiatorOf(root);
}
