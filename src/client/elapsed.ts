/** The time between two moments, as `40ms`, `2.5s`, `3m05s` or `2h10m`. With no end, it runs until now. */
export function elapsed(from: string, to?: string | null): string {
  return durationText((to ? Date.parse(to) : Date.now()) - Date.parse(from));
}

/**
 * The words before a step's duration: "up to" if it was interrupted. Such a step's recorded end is when the interruption
 * was noticed, which may be long after its work stopped.
 */
export function durationBound({ error }: { readonly error?: { readonly code: string } | null }): string {
  return error?.code === 'interrupted' ? 'up to ' : '';
}

/** A length in milliseconds, as in `3m05s`. One that is negative, since two clocks differ, is shown as none. */
export function durationText(length: number): string {
  const ms = Math.max(0, Math.floor(length));
  if (ms < 1000) return `${ms}ms`;
  if (ms < 60_000) return `${(Math.floor(ms / 100) / 10).toFixed(1)}s`;
  const two = (count: number): string => String(Math.floor(count)).padStart(2, '0');
  const minutes = Math.floor(ms / 60_000);
  if (minutes < 60) return `${minutes}m${two((ms / 1000) % 60)}s`;
  const hours = Math.floor(minutes / 60);
  return hours < 24 ? `${hours}h${two(minutes % 60)}m` : `${Math.floor(hours / 24)}d${two(hours % 24)}h`;
}
