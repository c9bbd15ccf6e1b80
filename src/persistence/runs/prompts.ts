import { sql } from 'kysely';
import type { Mail, PromptRecord, StoredReply } from '../../machines/decision.js';
import type { Attempt } from '../../machines/effects.js';
import type { Party } from '../../protocol/actor.js';
import type { Firing } from '../../protocol/api.js';
import type { EventBody, Prompt, PromptReason, RecordedAnswer } from '../../protocol/events.js';
import { stringifyJson } from '../../protocol/json.js';
import type { ApprovalRules } from '../../protocol/step-type.js';
import { auditClauses, type NewAuditEntry } from '../access/audit.js';
import { hasReadership } from '../access/readerships.js';
import { anyOf, dateOrNull, jsonOrNull, NOW, type Db } from '../database.js';
import { eventClauses } from '../events/event-log.js';
import { hint } from '../workers/hints.js';
import { hasUnreadCancel } from './cancel-requests.js';
import { rootOf, runIdOf, stepIdSeenFrom, type Lineage } from './lineage.js';
import { PLAYBOOK_REF } from './load-run.js';

export interface Question extends Attempt {
  readonly prompt: Prompt;
  readonly approval: ApprovalRules | null;
  readonly secretNames: readonly string[];
  readonly replies: readonly StoredReply[];
  /** The same replies as the record shows them. */
  readonly answers: readonly RecordedAnswer[];
}

export interface OpenPrompt extends Question {
  /** Its timeout has passed, though no worker has closed it yet. */
  readonly overdue: boolean;
  readonly hasUnreadCancel: boolean;
}

/** Written out, so that a prepared plan can use the index of open prompts. */
const IS_OPEN = sql<boolean>`playbook_prompts.state = 'open'`;

export async function openPrompt(db: Db, lineage: Lineage, record: PromptRecord): Promise<void> {
  await db
    .insertInto('playbook_prompts')
    .values({
      id: record.prompt.prompt_id,
      run_id: runIdOf(lineage),
      lineage,
      secret_names: record.secretNames,
      position: record.position,
      attempt: record.attempt,
      reason: record.prompt.reason,
      prompt: stringifyJson(record.prompt),
      approval: jsonOrNull(record.approval),
      expires_at: dateOrNull(record.expiresAt),
    })
    .execute();
}

export function readOpenPrompts(db: Db, lineage: Lineage): Promise<OpenPrompt[]> {
  return db
    .selectFrom('playbook_prompts')
    .select([
      'position',
      'attempt',
      'prompt',
      'approval',
      'replies',
      'answers',
      'secret_names as secretNames',
    ])
    .select(sql<boolean>`coalesce(expires_at <= clock_timestamp(), false)`.as('overdue'))
    .select(hasUnreadCancel(lineage).as('hasUnreadCancel'))
    .where('run_id', '=', runIdOf(lineage))
    .where(IS_OPEN)
    .execute();
}

/** The open prompts of the run and its sub-runs, oldest first. A sub-run's step ids have its run id in front. */
export async function readAwaiting(db: Db, lineage: Lineage): Promise<Prompt[]> {
  const runId = runIdOf(lineage);
  const rows = await db
    .selectFrom('playbook_prompts')
    .select(['run_id', 'prompt', 'answers'])
    .where(IS_OPEN)
    .where(sql<boolean>`lineage[1] = ${rootOf(lineage)} and ${runId} = any(lineage)`)
    .orderBy('created_at')
    .orderBy('position')
    .execute();
  return rows.map((row) => promptSeenFrom(runId, row.run_id, row));
}

/** The same prompts, with all that decides who may answer each. */
export function readAwaitingWithRules(
  db: Db,
  lineage: Lineage,
): Promise<(Pick<Question, 'prompt' | 'approval' | 'replies'> & Pick<Audience, 'runGroups'>)[]> {
  return db
    .selectFrom('playbook_prompts as asked')
    .innerJoin('playbook_runs as run', 'run.id', 'asked.run_id')
    .select(['prompt', 'approval', 'replies', 'run.run_groups as runGroups'])
    .where(sql<boolean>`asked.state = 'open'`)
    .where(sql<boolean>`asked.lineage[1] = ${rootOf(lineage)} and ${runIdOf(lineage)} = any(asked.lineage)`)
    .execute();
}

export function promptSeenFrom(
  viewerRunId: string,
  runId: string,
  { prompt, answers }: Pick<Question, 'prompt' | 'answers'>,
): Prompt {
  const step_id = stepIdSeenFrom(viewerRunId, runId, prompt.step_id);
  return { ...prompt, step_id, ...(answers.length > 0 && { answers }) };
}

/** The answers that were given about the steps at these positions, oldest first. */
export async function readAnswersAt(
  db: Db,
  runId: string,
  positions: readonly string[],
): Promise<Map<string, RecordedAnswer[]>> {
  const byPosition = new Map<string, RecordedAnswer[]>();
  if (positions.length === 0) return byPosition;
  const rows = await db
    .selectFrom('playbook_prompts')
    .select(['position', 'answers'])
    .where('run_id', '=', runId)
    .where('position', '=', anyOf(positions, 'text'))
    .orderBy('created_at')
    .execute();
  for (const { position, answers } of rows)
    if (!byPosition.get(position)?.push(...answers)) byPosition.set(position, [...answers]);
  return byPosition;
}

/** False when an answer came first. */
export async function closePromptIfOpen(
  db: Db,
  runId: string,
  state: 'expired' | 'withdrawn',
  { position, attempt }: Attempt,
): Promise<boolean> {
  const { numUpdatedRows } = await db
    .updateTable('playbook_prompts')
    .set({ state, replies: '[]', closed_at: NOW })
    .where('run_id', '=', runId)
    .where(IS_OPEN)
    .where('position', '=', position)
    .where('attempt', '=', attempt)
    .executeTakeFirstOrThrow();
  return numUpdatedRows > 0n;
}

export interface Answer {
  readonly replies: readonly StoredReply[];
  /** Set if this answer closes the prompt. The caller must announce the mail or claim the run. */
  readonly mail: Mail | undefined;
  /** All of the prompt's answers, this one last. */
  readonly recorded: readonly RecordedAnswer[];
  readonly received: Extract<EventBody, { event: 'input_received' }>;
  readonly auditEntry: NewAuditEntry;
}

/**
 * Writes an answer, its event and its audit entry in one statement, for latency. Call it last, under the run's lock. A
 * closed prompt keeps only the masked form of its replies.
 */
export async function recordAnswer(
  db: Db,
  lineage: Lineage,
  { replies, mail, recorded, received, auditEntry }: Answer,
): Promise<void> {
  const answers = stringifyJson(recorded);
  const outcome = mail
    ? sql`closed as (
        update playbook_prompts set state = 'answered', replies = '[]', answers = ${answers}, closed_at = now()
        where id = ${received.prompt_id}
      ), posted as (
        insert into playbook_run_inbox (run_id, kind, mail) values (${runIdOf(lineage)}, ${mail.type}, ${stringifyJson(mail)})
      )`
    : sql`saved as (update playbook_prompts set replies = ${stringifyJson(replies)}, answers = ${answers} where id = ${received.prompt_id})`;
  // The main query reads the log first, which takes its lock before the audit chain's.
  await sql`
    with recursive ${outcome}, ${eventClauses(lineage, received)}, ${auditClauses([auditEntry])}
    select ${hint('events', rootOf(lineage))} from log`.execute(db);
}

/** Who set a root run going: the sender of its alert, or else its actor. */
export function initiatorOf(root: Pick<AskedPrompt, 'actor' | 'trigger' | 'initiatorId'>): Party {
  return { actor: root.trigger?.sender ?? root.actor, personId: root.initiatorId };
}

export async function readInitiator(db: Db, lineage: Lineage): Promise<Party> {
  const root = await db
    .selectFrom('playbook_runs')
    .select(['actor', 'trigger', 'initiator_id as initiatorId'])
    .where('id', '=', rootOf(lineage))
    .executeTakeFirstOrThrow();
  return initiatorOf(root);
}

const PROMPTS_PER_READ = 500;

/** The rules on who may answer a prompt. A storm of alerts opens many prompts that all have the same ones. */
export interface Audience {
  readonly runGroups: readonly (readonly string[])[];
  readonly reason: PromptReason;
  readonly approval: ApprovalRules | null;
}

export interface AskedPrompt extends Pick<OpenPrompt, 'prompt' | 'replies' | 'answers'>, Audience {
  readonly lineage: Lineage;
  readonly askedAt: Date;
  readonly expiresAt: Date | null;
  readonly playbook: string;
  /** `actor`, `initiatorId` and `trigger` are the root run's. */
  readonly actor: string;
  readonly initiatorId: string | null;
  readonly trigger: Firing | null;
}

const AUDIENCE = sql<string>`json_build_object(
  'runGroups', run.run_groups, 'reason', asked.reason, 'approval', asked.approval)::text`;

/**
 * Yields the open prompts of all runs, newest first, a page at a time. Prompts whose audience `isWanted` rejects are
 * filtered out in the database, as are those of runs that have none of `readerships`, if that is given.
 */
export async function* readAskedPrompts(
  db: Db,
  isWanted: (audience: Audience) => boolean,
  readerships: readonly string[] | undefined,
): AsyncGenerator<AskedPrompt> {
  const open = db
    .selectFrom('playbook_prompts as asked')
    .innerJoin('playbook_runs as run', 'run.id', 'asked.run_id')
    // Written out, so that a prepared plan can use the index of open prompts.
    .where(sql<boolean>`asked.state = 'open'`)
    .where(hasReadership('run', readerships));
  const audiences = await open.select(AUDIENCE.as('text')).distinct().execute();
  const wanted = audiences.flatMap(({ text }) => (isWanted(JSON.parse(text) as Audience) ? text : []));
  if (wanted.length === 0) return;

  const firstPage = open
    .innerJoin('playbook_runs as root', 'root.id', 'run.root_run_id')
    .select([
      'asked.id',
      'prompt',
      'reason',
      'approval',
      'replies',
      'answers',
      'asked.lineage',
      'asked.created_at as askedAt',
      'asked.expires_at as expiresAt',
    ])
    .select([
      'root.actor',
      'root.trigger',
      'root.initiator_id as initiatorId',
      'run.run_groups as runGroups',
      PLAYBOOK_REF,
    ])
    .where(AUDIENCE, '=', anyOf(wanted, 'text'))
    .orderBy('asked.created_at', 'desc')
    .orderBy('asked.id', 'desc')
    .limit(PROMPTS_PER_READ);
  for (let page = firstPage; ;) {
    const rows = await page.execute();
    yield* rows;
    const last = rows[PROMPTS_PER_READ - 1];
    if (!last) return;
    // A JS Date drops the microseconds, so the cursor's timestamp is read from the row again.
    page = firstPage.where(
      sql<boolean>`(asked.created_at, asked.id) < (select created_at, id from playbook_prompts where id = ${last.id})`,
    );
  }
}
