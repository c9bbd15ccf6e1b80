// Finds runs by words. Postgres's own parser would keep `web-1.example.com` or a path as one word, so text is cut at
// everything but letters and digits before it gets there.
import { sql, type RawBuilder } from 'kysely';
import { isShortRunId } from '../../protocol/identifiers.js';
import type { Json, JsonObject } from '../../protocol/json.js';
import { PLAN_AFRESH } from '../connection/preparing-client.js';
import type { Db } from '../database.js';
import type { SeqRange } from '../period.js';

/** How much of a run's inputs is searched, in characters. */
const INPUT_CHARACTERS = 1_000;
/** A search is taken to be common if it finds `COMMON` of the `SAMPLE` runs at which its page begins. */
const [COMMON, SAMPLE] = [4, 400];

/** The letters and digits of a text, in lower case, in their unbroken stretches. */
export function wordsIn(text: string): string[] {
  return (
    text
      .normalize()
      .toLowerCase()
      .match(/[\p{L}\p{M}\p{N}]+/gu) ?? []
  );
}

/** The text that a run is found by: these names, and the values of its inputs. Secrets must be masked already. */
export function searchTextOf(names: readonly string[], inputs: JsonObject): string {
  let values = '';
  const add = (value: Json): void => {
    if (value === null || values.length >= INPUT_CHARACTERS) return;
    if (typeof value === 'object') Object.values(value).forEach(add);
    else values += ` ${String(value).slice(0, INPUT_CHARACTERS - values.length)}`;
  };
  add(inputs);
  return wordsIn(names.join(' ') + values).join(' ');
}

/** The `words` of a run. Its id is marked, so that a word such as `db` does not find the ids that begin with it. */
export function wordsColumn(runId: RawBuilder<unknown>, text: RawBuilder<unknown>): RawBuilder<unknown> {
  return sql`array_to_tsvector(array['#' || ${runId}]) || to_tsvector('simple', ${text})`;
}

/**
 * The condition that the run under the alias `run` has every one of these terms, each of which has a letter or a digit.
 * Common words are met soon by reading runs in order, and rare ones must be looked up in the index. The planner cannot
 * tell which is which from the start of a word, so a sample decides.
 */
export async function hasTerms(
  db: Db,
  terms: readonly string[],
  { from = 0, before = Number.MAX_SAFE_INTEGER }: SeqRange,
): Promise<RawBuilder<boolean>> {
  const isMatch = sql`words @@ (${sql.join(terms.map(queryOf), sql` && `)})`;
  const inRange = sql`playbook_run_words where seq >= ${from} and seq < ${before}`;
  const { rows } = await sql`
    select from (select words from ${inRange} order by seq desc limit ${SAMPLE}) as sample
    where ${isMatch} limit ${COMMON} ${PLAN_AFRESH}`.execute(db);
  const matches = sql`select seq from ${inRange} and ${isMatch}`;
  return rows.length === COMMON ? sql`run.seq in (${matches})` : sql`run.seq = any(array(${matches}))`;
}

/** `web-1` finds the word `web` followed by one that begins with `1`. */
function queryOf(term: string): RawBuilder<unknown> {
  const phrase = sql`to_tsquery('simple', ${`${wordsIn(term).join(' <-> ')}:*`})`;
  const mayBeId = isShortRunId(term.slice(0, 35)) && /^[\da-f-]+$/i.test(term);
  return mayBeId ? sql`(${phrase} || ${`'#${term.toLowerCase()}':*`}::tsquery)` : phrase;
}
