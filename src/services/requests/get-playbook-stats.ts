import type { Db } from '../../persistence/database.js';
import { readRunFigures } from '../../persistence/runs/read-stats.js';
import { ApiError } from '../../protocol/errors.js';
import { MAX_STATS_DAYS, type PlaybookStats, type StatsQuery } from '../../protocol/stats.js';
import { UNIT_MS } from '../../spec/format-duration.js';
import { TimeZone } from '../../spec/time-zone.js';
import { cronZoneProblem } from '../../spec/zone-names.js';
import type { Reader } from '../access/reader.js';
import { readRef } from './list-runs.js';

/** The catalogue is not asked, so a playbook whose file has gone keeps its figures, and a hidden one has only zeros. */
export async function getPlaybookStats(
  db: Db,
  reader: Reader,
  ref: string,
  { days = 30, timezone = 'UTC' }: StatsQuery,
): Promise<PlaybookStats> {
  const playbook = readRef(ref);
  if (!Number.isInteger(days) || days < 1 || days > MAX_STATS_DAYS)
    refuse(`The number of days is a whole number from 1 to ${MAX_STATS_DAYS}.`);
  const zone =
    TimeZone.find(timezone) ??
    refuse(
      `${JSON.stringify(timezone.slice(0, 100))} is not a time zone. Write it like Europe/London or UTC.`,
    );
  const problem = cronZoneProblem(timezone);
  if (problem?.isError) refuse(`timezone: ${problem.message} ${problem.fix}`);

  const now = Date.now();
  const today = Math.floor((now + zone.offsetAt(now)) / UNIT_MS.d);
  const midnights = Array.from({ length: days }, (_, at) => (today - days + 1 + at) * UNIT_MS.d);
  const figures = await readRunFigures(db, {
    playbook,
    dayStarts: midnights.map((wall) => new Date(zone.firstInstantOf(wall))),
    readerships: await reader.readableIds(),
  });
  return {
    timezone,
    total: figures.total,
    days: figures.days.map((day, at) => ({
      date: new Date(midnights[at]!).toISOString().slice(0, 10),
      ...day,
    })),
  };
}

function refuse(message: string): never {
  throw new ApiError('invalid_request', message);
}
