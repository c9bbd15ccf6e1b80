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

/** A character of a script that has no spaces between its words. Each counts as a word, so a search can begin at any. */
const UNSPACED = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}ー]\p{M}*/gu;
/** Earlier runs are indexed this many at a time. Inputs of more bytes than this are read one run at a time. */
const [BATCH_RUNS, BATCH_INPUT_BYTES] = [5_000, 4_000];

/** The letters and digits of a text, with their case folded, in their unbroken stretches. */
export function wordsIn(text: string): string[] {
  return (
    foldCase(text)
      .replace(UNSPACED, ' $& ')
      .match(/[\p{L}\p{M}\p{N}]+/gu) ?? []
  );
}

/** Lower case alone would keep `ß` apart from `SS`, `ı` from `I`, `İ` from `i`, and the two forms of sigma. */
function foldCase(text: string): string {
  const lower = text.normalize('NFKC').toLowerCase().toUpperCase().toLowerCase();
  return lower.replaceAll('ς', 'σ').replaceAll('i\u0307', 'i').normalize();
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

/** Writes the words of the runs from before there was a search. SQL cannot, since its letter case depends on the database's locale. */
export async function indexEarlierRuns(db: Db): Promise<void> {
  const inputsOf = async (seq: string): Promise<JsonObject> => {
    const { rows } = await sql<{ inputs: JsonObject }>`
      select initial_inputs as inputs from playbook_runs where seq = ${seq}`.execute(db);
    return rows[0]!.inputs;
  };
  for (let after = '0'; ;) {
    const { rows } = await sql<{ seq: string; id: string; names: string[]; inputs: JsonObject | null }>`
      select run.seq::text, id, array[playbook_kind, playbook_id, actor] as names,
        case when octet_length(initial_inputs::text) <= ${BATCH_INPUT_BYTES} then initial_inputs end as inputs
      from playbook_runs as run where run.seq > ${after} order by run.seq limit ${BATCH_RUNS}`.execute(db);
    if (rows.length === 0) return;
    const texts: object[] = [];
    for (const { seq, id, names, inputs } of rows)
      texts.push({ seq, id, text: searchTextOf(names, inputs ?? (await inputsOf(seq))) });
    await sql`
      insert into playbook_run_words (seq, words)
      select seq, ${wordsColumn(sql`id`, sql`text`)}
      from json_to_recordset(${JSON.stringify(texts)}) as given(seq bigint, id uuid, text text)`.execute(db);
    after = rows.at(-1)!.seq;
  }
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
