import { sql } from 'kysely';
import type { PromptRecord } from '../machines/decision.js';
import type { Attempt } from '../machines/effects.js';
import type { Prompt } from '../protocol/events.js';
import { stringifyJson } from '../protocol/json.js';
import type { ApprovalRules, Reply } from '../protocol/step-type.js';
import { dateOrNull, jsonOrNull, NOW, type Db } from './database.js';

export interface OpenPrompt extends Attempt {
  readonly prompt: Prompt;
  readonly approval: ApprovalRules | null;
  readonly replies: readonly Reply[];
  /** Its timeout has passed, though no worker has closed it yet. */
  readonly overdue: boolean;
}

export async function openPrompt(db: Db, runId: string, record: PromptRecord): Promise<void> {
  await db
    .insertInto('playbook_prompts')
    .values({
      id: record.prompt.prompt_id,
      run_id: runId,
      position: record.position,
      attempt: record.attempt,
      prompt: stringifyJson(record.prompt),
      approval: jsonOrNull(record.approval),
      expires_at: dateOrNull(record.expiresAt),
    })
    .execute();
}

export function readOpenPrompts(db: Db, runId: string): Promise<OpenPrompt[]> {
  return db
    .selectFrom('playbook_prompts')
    .select(['position', 'attempt', 'prompt', 'approval', 'replies'])
    .select(sql<boolean>`coalesce(expires_at <= clock_timestamp(), false)`.as('overdue'))
    .where('run_id', '=', runId)
    .where('state', '=', 'open')
    .orderBy('created_at')
    .orderBy('position')
    .execute();
}

export async function saveReplies(
  db: Db,
  promptId: string,
  replies: readonly Reply[],
  { closes }: { closes: boolean },
): Promise<void> {
  await db
    .updateTable('playbook_prompts')
    .set({ replies: stringifyJson(replies), ...(closes && { state: 'answered', closed_at: NOW }) })
    .where('id', '=', promptId)
    .execute();
}

/** False when an answer came first. With no attempt named, it closes all of the run's prompts. */
export async function closePromptIfOpen(
  db: Db,
  runId: string,
  state: 'expired' | 'withdrawn',
  of?: Attempt,
): Promise<boolean> {
  let update = db
    .updateTable('playbook_prompts')
    .set({ state, closed_at: NOW })
    .where('run_id', '=', runId)
    .where('state', '=', 'open');
  if (of) update = update.where('position', '=', of.position).where('attempt', '=', of.attempt);
  return (await update.executeTakeFirstOrThrow()).numUpdatedRows > 0n;
}
