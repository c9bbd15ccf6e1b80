const UNITS = [
  ['day', 86_400_000],
  ['hour', 3_600_000],
  ['minute', 60_000],
] as const;

const words = new Intl.RelativeTimeFormat('en', { numeric: 'always' });

/** As in `5 minutes ago` or `in 2 hours`. A unit is used once there are two of it, so that 100 minutes is not one hour. */
export function relativeTime(timestamp: string, now = Date.now()): string {
  const ms = Date.parse(timestamp) - now;
  if (Math.abs(ms) < 60_000) return ms > 0 ? 'in under a minute' : 'just now';
  const [unit, size] = UNITS.find(([, each]) => Math.abs(ms) >= 2 * each - 30_000) ?? UNITS[2];
  return words.format(Math.round(ms / size), unit);
}
