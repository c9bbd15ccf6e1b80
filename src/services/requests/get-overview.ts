import { readOpenFailures, readPendingRuns } from '../../persistence/runs/read-overview.js';
import { readRunPage } from '../../persistence/runs/read-runs.js';
import { readTriggerState } from '../../persistence/trigger-state.js';
import type { Inbox } from '../../protocol/console.js';
import { FAILURE_DAYS, type Overview, type Shortlist, type Upcoming } from '../../protocol/overview.js';
import { UNIT_MS } from '../../spec/format-duration.js';
import { triggerKey } from '../triggers/trigger-key.js';
import { nextTimes } from './list-triggers.js';
import type { ReaderServices } from './services.js';

const SHOWN = 8;
const FAILURES_PER_PLAYBOOK = 3;
/** How many of the newest waiting runs are looked through for those that wait for someone else. */
const WAITING_SEARCHED = 100;

export async function getOverview(
  services: ReaderServices,
  readInbox: () => Promise<Inbox>,
): Promise<Overview> {
  const { db, reader } = services;
  const readerships = await reader.readableIds();
  const scope = { readerships, isRoot: true, limit: SHOWN + 1 };
  // These are read in the order in which a run passes through them, so one that moves on meanwhile is not missed.
  const later = await readPendingRuns(db, 'later', scope);
  const due = await readPendingRuns(db, 'due', scope);
  const running = await readRunPage(db, { ...scope, state: 'running' });
  const waiting = await readRunPage(db, { ...scope, state: 'awaiting_input', limit: WAITING_SEARCHED });
  const inbox = await readInbox();
  const failed = await readOpenFailures(db, {
    readerships,
    since: new Date(Date.now() - FAILURE_DAYS * UNIT_MS.d),
    perPlaybook: FAILURES_PER_PLAYBOOK,
    limit: SHOWN,
  });

  const mine = new Set(inbox.items.map(({ run_id }) => run_id));
  const others = waiting.runs.filter(({ run_id }) => !mine.has(run_id));
  const queued = due.filter(({ run_id }) => !running.runs.some((run) => run.run_id === run_id));
  const upcoming = [
    ...later.map(({ start_at, playbook, run_id, actor }) => ({ at: start_at!, playbook, run_id, actor })),
    ...(await nextTicks(services)),
  ];
  return {
    has_runs: (await readRunPage(db, { readerships, limit: 1 })).runs.length > 0,
    questions: shortlist(inbox.items),
    running: shortlist([...running.runs, ...queued]),
    waiting: shortlist(others),
    failed: { items: failed.runs, has_more: failed.total > failed.runs.length },
    upcoming: shortlist(upcoming.toSorted((one, other) => Date.parse(one.at) - Date.parse(other.at))),
  };
}

/** The next tick of each cron trigger that a pause does not drop. */
async function nextTicks(services: ReaderServices): Promise<Upcoming[]> {
  await services.config.refresh();
  const ticks: Upcoming[] = [];
  for (const playbook of await services.catalogue.triggered())
    for (const trigger of playbook.triggers.filter(({ type }) => type === 'cron')) {
      const { paused } = await readTriggerState(services.db, triggerKey(services, { playbook, trigger }));
      const [next] = nextTimes({ playbook, trigger }, paused);
      if (next !== undefined)
        ticks.push({ at: new Date(next).toISOString(), playbook: playbook.ref, trigger: trigger.id });
    }
  return ticks;
}

function shortlist<Item>(items: readonly Item[]): Shortlist<Item> {
  return { items: items.slice(0, SHOWN), has_more: items.length > SHOWN };
}
