import { InvalidArgumentError, Option } from 'commander';

/** For a flag that may be repeated. */
export function collect(value: string, earlier: readonly string[] = []): string[] {
  return [...earlier, value];
}

/** A filter of a list. A repeat is refused, since keeping only the last would hide rows that were asked for. */
export function filterOption(flags: string, description: string, choices?: readonly string[]): Option {
  const option = new Option(flags, description);
  const check = choices && option.choices(choices).parseArg;
  return option.argParser((value, earlier: string | undefined) => {
    if (earlier !== undefined) throw new InvalidArgumentError(`Give ${option.long} only once.`);
    return check ? check<string>(value, value) : value;
  });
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
  return filterOption('--since <when>', 'only from this date or time on, or from this long ago, as in 7d');
}

export function untilOption(): Option {
  return filterOption('--until <when>', 'only to the end of this date, or before this time or this long ago');
}
