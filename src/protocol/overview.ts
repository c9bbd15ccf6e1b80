// What the console's home page is given. Like console.ts, it is no promise to anyone else.
import type { RunSummary } from './api.js';
import type { InboxItem } from './console.js';
import type { RunState } from './states.js';

/** For how long the overview shows a failure. */
export const FAILURE_DAYS = 7;

/** What one actor sees at home. It has no sub-runs, since their root runs stand for them. */
export interface Overview {
  readonly has_runs: boolean;
  /** The start of their inbox. */
  readonly questions: Shortlist<InboxItem>;
  /** With those that wait for a worker to begin them. */
  readonly running: Shortlist<RunSummary>;
  /** The runs that ask only what this actor cannot answer, or has answered. */
  readonly waiting: Shortlist<RunSummary>;
  readonly failed: Shortlist<FailedRun>;
  /** Soonest first. */
  readonly upcoming: Shortlist<Upcoming>;
}

export interface Shortlist<Item> {
  readonly items: readonly Item[];
  readonly has_more: boolean;
}

export interface FailedRun extends RunSummary {
  /** That of its latest rerun. */
  readonly rerun_state: RunState | null;
}

/** A cron trigger's next tick, or a run that was started for later. */
export type Upcoming = { readonly at: string; readonly playbook: string } & (
  { readonly trigger: string } | { readonly run_id: string; readonly actor: string }
);
