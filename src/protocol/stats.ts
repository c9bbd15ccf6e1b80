/** The most days that statistics cover. */
export const MAX_STATS_DAYS = 366;

/**
 * Which days to count.
 *
 * @example
 * await api.getPlaybookStats('service_runbook:backup', { days: 7, timezone: 'Europe/London' });
 */
export interface StatsQuery {
  /** Today and the days before it, 30 in all by default. */
  readonly days?: number | undefined;
  /** The IANA zone whose midnights divide the days. UTC by default. */
  readonly timezone?: string | undefined;
}

/** How some runs ended. A sub-run or a rerun counts as a run, and a run that failed stays failed whatever its rerun did. */
export interface RunFigures {
  readonly completed: number;
  readonly failed: number;
  readonly cancelled: number;
  /** Completed, of those that completed or failed, from 0 to 1. Null if there are none. */
  readonly success_rate: number | null;
  /**
   * From start to end, with all waiting in between, such as for people. It is of the completed runs that are not reruns,
   * since a rerun may skip steps. Null if there are none.
   */
  readonly median_ms: number | null;
  /** The 95th percentile of the same. */
  readonly p95_ms: number | null;
}

/**
 * How a playbook's runs have gone, of those that the actor may read. A run counts on the day on which it ended.
 *
 * @example
 * const { total } = await api.getPlaybookStats('service_runbook:backup');
 * console.log(total.success_rate, total.median_ms);
 */
export interface PlaybookStats {
  readonly timezone: string;
  readonly total: RunFigures;
  /** Every day, oldest first, with a `date` such as `2031-03-01`. */
  readonly days: readonly (RunFigures & { readonly date: string })[];
}
