// A playbook's statistics, in the words that the command line and the console share.
import { durationText } from './elapsed.js';

/** It says 100% only if nothing failed, and 0% only if nothing completed. */
export function rateText(rate: number | null): string {
  if (rate === null) return '-';
  if (rate > 0.99 && rate < 1) return `${Math.floor(rate * 1000) / 10}%`;
  return rate > 0 && rate < 0.01 ? '<1%' : `${Math.round(rate * 100)}%`;
}

export function figureDuration(ms: number | null): string {
  return ms === null ? '-' : durationText(ms);
}

export const WHAT_COUNTS =
  'A run counts on the day that it ended, as does each sub-run and rerun of this playbook. ' +
  'The success rate leaves out cancelled runs, and a failed run stays failed after a rerun. ' +
  'Durations are of completed runs other than reruns, and include time spent waiting for people.';
