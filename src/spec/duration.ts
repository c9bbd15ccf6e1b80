import { z } from 'zod';

const UNIT_MS = { d: 86_400_000, h: 3_600_000, m: 60_000, s: 1_000, ms: 1, us: 1e-3, µs: 1e-3, ns: 1e-6 };
const TERM = '(\\d+(?:\\.\\d+)?|\\.\\d+)(ns|us|µs|ms|s|m|h|d)';
const DURATION = new RegExp(`^(?:${TERM})+$`);
const LONGEST_MS = 3650 * UNIT_MS.d;

/** Milliseconds from text such as `500ms`, `1h30m` or `7d`. A bare number has no unit, so it is not a duration. */
export function parseDuration(text: string): number | undefined {
  if (!DURATION.test(text)) return undefined;
  let ms = 0;
  for (const [, amount, unit] of text.matchAll(new RegExp(TERM, 'g'))) {
    ms += Number(amount) * UNIT_MS[unit as keyof typeof UNIT_MS];
  }
  return Number.isSafeInteger(Math.round(ms)) ? Math.round(ms) : undefined;
}

/** The inverse of `parseDuration`: 5,400,000 is `1h30m`. */
export function formatDuration(ms: number): string {
  let left = Math.round(ms);
  let text = '';
  for (const unit of ['d', 'h', 'm', 's', 'ms'] as const) {
    if (left >= UNIT_MS[unit]) text += `${Math.floor(left / UNIT_MS[unit])}${unit}`;
    left %= UNIT_MS[unit];
  }
  return text || '0s';
}

/** A key that holds a duration, read as milliseconds. */
export function durationKey(leastMs = 1): z.ZodType<number, string> {
  const error = 'must be a duration with a unit.\nWrite it like 500ms, 30s, 10m, 1h30m or 7d.';
  return z
    .string({ error })
    .regex(DURATION, { error })
    .transform((text) => parseDuration(text) ?? LONGEST_MS + 1)
    .refine((ms) => ms >= leastMs && ms <= LONGEST_MS, {
      error: `must be between ${formatDuration(leastMs)} and ${formatDuration(LONGEST_MS)}.`,
    });
}
