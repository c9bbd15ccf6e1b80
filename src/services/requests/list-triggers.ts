import { readPoll } from '../../persistence/polls.js';
import {
  hasLiveServer,
  readLastRefusal,
  readLastRun,
  readTriggerState,
} from '../../persistence/trigger-state.js';
import type { PollStatus, TriggerListing, TriggerPause, TriggerStatus } from '../../protocol/triggers.js';
import type { Playbook } from '../../spec/playbook.js';
import { describeTrigger } from '../triggers/describe-trigger.js';
import { actorOf } from '../triggers/fire.js';
import { sourceOf, type PollJob } from '../triggers/poller.js';
import { triggerKey, type PlaybookTrigger } from '../triggers/trigger-key.js';
import type { ReaderServices } from './services.js';

const NEXT_TIMES = 3;

export async function listTriggers(
  services: ReaderServices,
  playbooks: readonly Playbook[],
): Promise<TriggerListing> {
  const triggers: TriggerStatus[] = [];
  for (const playbook of playbooks.toSorted((one, other) => (one.ref < other.ref ? -1 : 1)))
    for (const trigger of playbook.triggers) triggers.push(await statusOf(services, { playbook, trigger }));
  return { triggers, has_server: await hasLiveServer(services.db, services.homeOfNewRuns) };
}

export async function statusOf(services: ReaderServices, subject: PlaybookTrigger): Promise<TriggerStatus> {
  const { db, homeOfNewRuns } = services;
  const { playbook, trigger } = subject;
  // An earlier run or refusal may have had stricter `permissions.read` than the playbook has today.
  const readerships = await services.reader.readableIds();
  const [{ paused, missed }, lastRun, lastRefusal, poll] = await Promise.all([
    readTriggerState(db, triggerKey(services, subject)),
    readLastRun(db, playbook, { actor: actorOf(subject).name, home: homeOfNewRuns, readerships }),
    readLastRefusal(db, playbook.ref, trigger.id, readerships),
    trigger.type === 'polled_change' ? pollOf(services, { playbook, trigger }) : undefined,
  ]);
  return {
    playbook: playbook.ref,
    id: trigger.id,
    type: trigger.type,
    description: describeTrigger(trigger),
    schedule: trigger.type === 'cron' ? trigger.expression : null,
    timezone: trigger.type === 'cron' ? trigger.timezone : null,
    next_times: nextTimes(subject, paused, poll?.dueAt).map((time) => new Date(time).toISOString()),
    paused,
    last_run: lastRun,
    last_refusal: lastRefusal,
    last_missed: missed,
    poll: poll?.status ?? null,
  };
}

async function pollOf(
  services: ReaderServices,
  job: PollJob,
): Promise<{ status: PollStatus; dueAt?: number }> {
  const row = await readPoll(services.db, triggerKey(services, job));
  if (row?.state.source !== sourceOf(job)) return { status: { read_at: null, failure: null } };
  const { remembered, failure = null } = row.state;
  const mayHoldSecret = job.playbook.runtime?.inputs.some(({ sensitive }) => sensitive);
  return {
    status: {
      read_at: remembered ? new Date(remembered.readAt).toISOString() : null,
      ...(remembered && !mayHoldSecret && { value: remembered.value }),
      failure,
    },
    dueAt: row.polledAt.getTime() + job.trigger.everyMs,
  };
}

export function nextTimes(
  { trigger }: PlaybookTrigger,
  paused: TriggerPause | null,
  pollDueAt = 0,
): number[] {
  if (paused?.until === null) return [];
  const from = paused ? Date.parse(paused.until) : Date.now();
  if (trigger.type === 'polled_change') {
    const first = paused ? from : Math.max(from, pollDueAt);
    return Array.from({ length: NEXT_TIMES }, (_, index) => first + index * trigger.everyMs);
  }
  const times: number[] = [];
  while (trigger.type === 'cron' && times.length < NEXT_TIMES) {
    // A tick at the very end of a pause fires.
    const tick = trigger.schedule.next(times.at(-1) ?? from - 1);
    if (tick === undefined) break;
    times.push(tick);
  }
  return times;
}
