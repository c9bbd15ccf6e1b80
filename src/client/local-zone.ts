import type { PeriodQuery } from '../protocol/api.js';

const WITHOUT_ZONE = /^\d{4}-\d\d-\d\d[T ][\d:.,]+$/i;
const DATE = /^\d{4}-\d\d-\d\d$/;

/** This machine's zone. Under a TZ such as `CET` or `JST-9` it may have no name that a server takes. */
export function localZone(): string | undefined {
  const zone: string | undefined = Intl.DateTimeFormat().resolvedOptions().timeZone;
  return zone === 'UTC' || (zone?.includes('/') && zone !== 'Etc/Unknown') ? zone : undefined;
}

/** Adds this machine's zone to a date and time that has none, since a server would read it as UTC. */
export function inLocalZone(time: string): string {
  const text = time.trim();
  return WITHOUT_ZONE.test(text) ? withZone(text) : text;
}

/** The same for the ends of a period, which may also be dates alone. */
export function periodInLocalZone({ since, until }: PeriodQuery): PeriodQuery {
  const local = (time: string | undefined): string | undefined =>
    time && (DATE.test(time.trim()) ? withZone(time.trim()) : inLocalZone(time));
  return { since: local(since), until: local(until) };
}

/** A zone that has no name is sent as its offset at that time. */
function withZone(text: string): string {
  const zone = localZone();
  if (zone) return `${text}[${zone}]`;
  const ahead = -new Date(`${text.slice(0, 10)}T${text.slice(11, 16) || '12:00'}`).getTimezoneOffset();
  if (Number.isNaN(ahead)) return text;
  return `${text}${ahead < 0 ? '-' : '+'}${new Date(Math.abs(ahead) * 60_000).toISOString().slice(11, 16)}`;
}
