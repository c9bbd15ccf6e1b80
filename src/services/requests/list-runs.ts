// `playbook runs` loads this and little else, so it imports nothing that parses playbooks or executes runs.
import type { Db } from '../../persistence/database.js';
import { readRunPage } from '../../persistence/runs/read-runs.js';
import { wordsIn } from '../../persistence/runs/search.js';
import { readRefusalPage } from '../../persistence/triggers.js';
import type { RefusalPage, RunPage, RunQuery } from '../../protocol/api.js';
import { ApiError } from '../../protocol/errors.js';
import { LIMITS } from '../../protocol/limits.js';
import { RUN_STATES } from '../../protocol/states.js';
import { canonicalKind, canonicalRef } from '../../spec/reference.js';
import type { Reader } from '../access/reader.js';

const DEFAULT_PAGE = 50;
const SEARCH_CHARACTERS = 200;

export async function listRuns(db: Db, reader: Reader, query: RunQuery): Promise<RunPage> {
  const { status } = query;
  if (status !== undefined && !RUN_STATES.includes(status))
    refuse(`The status is one of ${RUN_STATES.join(', ')}.`);
  const limit = readLimit(query.limit);
  const kind =
    query.kind && (canonicalKind(query.kind) ?? refuse(`"${query.kind}" is not a kind of playbook.`));
  const playbook = query.playbook ? readRef(query.playbook) : undefined;
  const idPart = query.id?.toLowerCase();
  const [actor, trigger] = [readName('actor', query.actor), readName('trigger', query.trigger)];
  const terms = readSearch(query.search);
  // Reading a time loads more than a plain list has need of.
  const period =
    query.since || query.until ? (await import('../../spec/written-time.js')).parsePeriod(query) : undefined;
  const before = readCursor(query.cursor);
  const readerships = await readershipsToSearch(reader, (ref) =>
    playbook ? ref === `${playbook.kind}:${playbook.id}` : !kind || ref.startsWith(`${kind}:`),
  );
  return readRunPage(db, {
    kind,
    playbook,
    idPart,
    actor,
    trigger,
    terms,
    period,
    state: status,
    readerships,
    limit,
    before,
  });
}

export async function listRefusals(db: Db, reader: Reader, query: RunQuery): Promise<RefusalPage> {
  const ref = query.playbook ? readRef(query.playbook) : undefined;
  const playbook = ref && `${ref.kind}:${ref.id}`;
  const [limit, before] = [readLimit(query.limit), readCursor(query.cursor)];
  const readerships = await readershipsToSearch(reader, (each) => !playbook || each === playbook);
  return readRefusalPage(db, { playbook, readerships, limit, before });
}

/** Of the readerships that the actor is in, those that can have a row of a wanted playbook. Undefined for an admin. */
async function readershipsToSearch(
  reader: Reader,
  isWanted: (ref: string) => boolean,
): Promise<string[] | undefined> {
  return (await reader.scope())?.readable.flatMap(({ id, playbooks }) =>
    playbooks.some(isWanted) ? id : [],
  );
}

function readSearch(search = ''): string[] {
  if (search.length > SEARCH_CHARACTERS) refuse(`A search has up to ${SEARCH_CHARACTERS} characters.`);
  const terms = search.split(/\s+/).filter((term) => wordsIn(term).length > 0);
  if (terms.length === 0 && search.trim() !== '') refuse('A search needs a letter or a digit.');
  return terms;
}

export function readName(key: string, name: string | undefined): string | undefined {
  return name && /\p{Cc}/u.test(name) ? refuse(`${key}: Control characters are not allowed.`) : name;
}

export function readLimit(limit = DEFAULT_PAGE): number {
  const isValid = Number.isInteger(limit) && limit >= 1 && limit <= LIMITS.runsPerPage;
  return isValid ? limit : refuse(`The limit is a whole number from 1 to ${LIMITS.runsPerPage}.`);
}

export function readRef(text: string): { kind: string; id: string } {
  const ref = canonicalRef(text) ?? refuse(`"${text}" is not a playbook reference. Write it as kind:id.`);
  const colon = ref.indexOf(':');
  return { kind: ref.slice(0, colon), id: ref.slice(colon + 1) };
}

export function readCursor(cursor: string | undefined): number | undefined {
  if (!cursor) return undefined;
  if (/^\d{1,15}$/.test(cursor)) return Number(cursor);
  throw unknownCursor();
}

export function unknownCursor(): ApiError {
  return new ApiError('invalid_request', 'The cursor is not one that an earlier page gave.');
}

function refuse(message: string): never {
  throw new ApiError('invalid_request', message);
}
