import { UsageError } from '../exit-codes.js';

/** The `name=value` pairs of a repeatable flag. A value may hold further `=` signs. */
export function flagPairs(flag: string, pairs: readonly string[] = []): Map<string, string> {
  const values = new Map<string, string>();
  for (const pair of pairs) {
    const at = pair.indexOf('=');
    if (at < 1) throw new UsageError(`${flag} takes NAME=VALUE, but "${pair}" is not of that form.`);
    const name = pair.slice(0, at);
    if (values.has(name)) throw new UsageError(`${flag} gives "${name}" twice. Keep one of them.`);
    values.set(name, pair.slice(at + 1));
  }
  return values;
}
