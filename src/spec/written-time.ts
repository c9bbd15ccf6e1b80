import type { PeriodQuery } from '../protocol/api.js';
import { ApiError } from '../protocol/errors.js';
import { parseDuration } from './duration.js';
import { UNIT_MS } from './format-duration.js';
import { TimeZone } from './time-zone.js';
import { zoneProblem } from './zone-names.js';

const FURTHEST_MS = 3650 * UNIT_MS.d;
const DATE = /^(\d{4}-\d\d-\d\d)(?:(Z|[+-](?:[01]\d|2[0-3]):[0-5]\d)|\[([^\]]+)\])?$/i;
const DATE_TIME =
  /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)? ?(Z|[+-](?:[01]\d|2[0-3])(?::?[0-5]\d)?)?(?:\[([^\]]+)\])?$/i;

/**
 * The instant that a person means by a duration from now, or by an ISO 8601 date and time. That may end in an offset,
 * in a zone's name between brackets as RFC 9557 has it, or in neither, which means UTC. `key` names it in errors.
 */
export function parseFutureTime(key: string, written: string, now = Date.now()): Date {
  const text = written.trim();
  const refuse = refusalOf(key, text);
  const delay = parseDuration(text.replace(/^\+/, ''));
  const instant = delay === undefined ? instantOf(text, refuse) : now + delay;
  if (instant - now > FURTHEST_MS) refuse('is more than ten years away.');
  if (instant <= now)
    refuse(`is not in the future. It means ${isoTime(instant)}, and it is now ${isoTime(now)}.`);
  return new Date(instant);
}

/**
 * The instants that a person means by `since` and `until`. Each is a time as above, a duration before now, or a date.
 * A date may have an offset or a zone too, and the period includes the whole of that day.
 */
export function parsePeriod(
  query: PeriodQuery,
  now = Date.now(),
): Record<keyof PeriodQuery, Date | undefined> {
  const [since, until] = (['since', 'until'] as const).map((key) => {
    const text = query[key]?.trim();
    if (!text) return undefined;
    const refuse = refusalOf(key, text);
    const age = parseDuration(text);
    if (age !== undefined) return new Date(Math.max(0, now - age));
    if (/^\d{4}/.test(text) && text < '1970') refuse('is before 1970.');
    return new Date(
      DATE_TIME.test(text) ? instantOf(text, refuse) : midnightOf(text, key === 'until' ? 1 : 0, refuse),
    );
  });
  if (since && until && since >= until)
    throw new ApiError(
      'invalid_request',
      'The period ends before it begins. Make `since` earlier than `until`.',
    );
  return { since, until };
}

type Refuse = (fault: string) => never;

function refusalOf(key: string, text: string): Refuse {
  return (fault) => {
    throw new ApiError('invalid_request', `${key}: ${JSON.stringify(text.slice(0, 100))} ${fault}`);
  };
}

/** When the day begins that is `daysLater` after this date. */
function midnightOf(text: string, daysLater: number, refuse: Refuse): number {
  const [, date, offset = 'Z', zoneName] =
    DATE.exec(text) ??
    refuse(
      'is not a date or a time. Write it like 2031-03-01, 2031-03-01T02:30+01:00, or 7d for that long ago.',
    );
  const wall = wallTimeOf(`${date}T00:00:00.000Z`, refuse) + daysLater * UNIT_MS.d;
  return zoneName === undefined
    ? wall - offsetMsOf(offset)
    : zoneNamed(zoneName, refuse).firstInstantOf(wall);
}

function wallTimeOf(clock: string, refuse: Refuse): number {
  const wall = Date.parse(clock);
  // Date.parse would take 30 February for a day in March.
  if (Number.isNaN(wall) || new Date(wall).toISOString() !== clock) refuse('is not on the calendar.');
  return wall;
}

function zoneNamed(name: string, refuse: Refuse): TimeZone {
  const problem = zoneProblem(name.slice(0, 100));
  if (problem) refuse(`cannot be used: ${problem.message} ${problem.fix}`);
  return new TimeZone(name);
}

function instantOf(text: string, refuse: Refuse): number {
  const [, date, minute, second = '00', fraction = '', offset, zoneName] =
    DATE_TIME.exec(text) ??
    refuse(
      'is not a time. Write it like 2031-03-01T02:30, 2031-03-01T02:30+01:00, or 90m for that long from now.',
    );
  const wall = wallTimeOf(`${date}T${minute}:${second}.${fraction.padEnd(3, '0').slice(0, 3)}Z`, refuse);
  const stated = offset === undefined ? undefined : wall - offsetMsOf(offset);
  if (zoneName === undefined) return stated ?? wall;

  const [first, other] = zoneNamed(zoneName, refuse).instantsOf(wall);
  if (first === undefined)
    return refuse(`never comes, since the clocks in ${zoneName} skip it. Choose another time.`);
  if (stated !== undefined)
    return [first, other].includes(stated)
      ? stated
      : refuse(`has an offset that ${zoneName} does not have then.`);
  if (other === undefined) return first;
  return refuse(
    `comes twice, since the clocks in ${zoneName} go back. Write ${isoTime(first)} for the first, or ${isoTime(other)} for the second.`,
  );
}

function offsetMsOf(offset: string): number {
  const [, sign, hours = 0, minutes = 0] = /([+-])(\d\d):?(\d\d)?/.exec(offset) ?? [];
  return (sign === '-' ? -1 : 1) * (Number(hours) * 60 + Number(minutes)) * 60_000;
}

function isoTime(instant: number): string {
  return new Date(instant).toISOString().replace(/\.\d+Z$/, 'Z');
}
