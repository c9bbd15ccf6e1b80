// A search is words, which a line must all have, in any order and any case. Words in double quotes are one phrase.
import { shownText } from '../run-log';

/** A line can be 64 KiB, and an element for each match in a screenful of those would freeze the page. */
const MOST_MARKS = 50;

/** A quote that is still open runs to the end. One within a word, as in `name="web"`, is part of that word. */
export function termsOf(search: string): string[] {
  const found = search.matchAll(/["“](.*?)(?:["”](?=\s|$)|$)|\S+/g);
  return Array.from(found, ([word, phrase]) => phrase ?? word).filter((term) => term !== '');
}

export function matcherOf(search: string): (line: string) => boolean {
  const patterns = termsOf(search).map((term) => new RegExp(escaped(term), 'iu'));
  return (line) => {
    const text = shownText(line);
    return patterns.every((pattern) => pattern.test(text));
  };
}

/** Where the first few of the search's words are in a text that has no escape codes. */
export function matchesIn(text: string, search: string): [from: number, to: number][] {
  const terms = termsOf(search).sort((a, b) => b.length - a.length);
  const places: [number, number][] = [];
  if (terms.length === 0) return places;
  for (const { 0: match, index } of text.matchAll(new RegExp(terms.map(escaped).join('|'), 'giu')))
    if (places.push([index, index + match.length]) === MOST_MARKS) break;
  return places;
}

function escaped(term: string): string {
  return term.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
}
