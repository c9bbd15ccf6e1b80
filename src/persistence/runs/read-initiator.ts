import type { Db } from '../database.js';
import { rootOf, type Lineage } from './lineage.js';

/** Who set this run's root going: the sender of its alert, or else its actor. */
export async function readInitiator(db: Db, lineage: Lineage): Promise<string> {
  const { actor, trigger } = await db
    .selectFrom('playbook_runs')
    .select(['actor', 'trigger'])
    .where('id', '=', rootOf(lineage))
    .executeTakeFirstOrThrow();
  return trigger?.sender ?? actor;
}
