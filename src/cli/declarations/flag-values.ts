import { InvalidArgumentError, Option } from 'commander';

/** For a flag that may be repeated. */
export function collect(value: string, earlier: readonly string[] = []): string[] {
  return [...earlier, value];
}

export function wholeNumber(min: number, max: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from ${min} to ${max}.`);
  };
}

/** Repeats add up, so that `--limit web --limit '!web-3'` forgets neither. */
export function limitOption(): Option {
  return new Option(
    '--limit <hosts>',
    "keep to these hosts and groups, as in 'web,!web-3'; repeatable",
  ).argParser((pattern, earlier: string | undefined) =>
    earlier === undefined ? pattern : `${earlier},${pattern}`,
  );
}

export function targetOption(): Option {
  return new Option(
    '--target <target>',
    'where a plain Markdown page runs: local, host:ALIAS or container:IMAGE',
  );
}

export function sinceOption(): Option {
  return new Option('--since <when>', 'only from this date or time on, or from this long ago, as in 7d');
}

export function untilOption(): Option {
  return new Option('--until <when>', 'only to the end of this date, or before this time or this long ago');
}
