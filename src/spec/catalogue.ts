import { relative } from 'node:path';
import type { Diagnostic, PlaybookListing } from '../protocol/api.js';
import { ApiError } from '../protocol/errors.js';
import type { StepTypes } from '../protocol/step-type.js';
import { summarizePlaybook } from './describe-playbook.js';
import { formatDiagnostic } from './diagnostics.js';
import { DiskBook, shelve, sideFileTest } from './disk-book.js';
import { duplicateClaim } from './examine-playbook.js';
import { isUnchanged, stampOf, type Stamp } from './file-stamp.js';
import { Linker, type Book, type Linked } from './linker.js';
import { nearRef } from './near-match.js';
import { findCandidates, isPlaybookText } from './playbook-file.js';
import type { Playbook } from './playbook.js';
import type { Project } from './project.js';
import { canonicalRef, KINDS } from './reference.js';
import { readTextFile } from './text-file.js';

/** How long `find` trusts the list of files. It only bounds how late a new duplicate is noticed. */
const RESCAN_AFTER_MS = 1_000;

/** With neither `book` nor `fault`, it is Markdown of some other kind. */
interface Entry {
  readonly stamp: Stamp;
  readonly book?: DiskBook;
  readonly fault?: Diagnostic;
}

/**
 * The playbooks in a project, as they are on disk now, with paths relative to the project. A playbook that calls
 * no other is parsed again only when it or a side file has changed.
 */
export class Catalogue {
  readonly #project: Project;
  readonly #stepTypes: StepTypes;
  #entries = new Map<string, Entry>();
  #linked = new Map<Book, Linked>();
  #byRef = new Map<string, DiskBook[]>();
  #pipelinesStamp: Stamp;
  #scannedAt = -Infinity;
  #lastScan: Promise<unknown> = Promise.resolve();
  #nextScan: Promise<void> | undefined;

  constructor(project: Project, stepTypes: StepTypes) {
    this.#project = project;
    this.#stepTypes = stepTypes;
  }

  async list(): Promise<PlaybookListing> {
    await this.#refresh();
    const isSideFile = sideFileTest([...this.#entries.values()].flatMap(({ book }) => book ?? []));
    const entries = [...this.#entries].filter(([path, { book }]) => book?.claim || !isSideFile(path));
    const checked = entries.map(([, { book, fault }]) => ({
      playbook: book && this.#linked.get(book)?.playbook,
      errors: book ? this.#errorsOf(book) : fault ? [fault] : [],
    }));
    return {
      playbooks: checked
        .flatMap(({ playbook, errors }) =>
          playbook && errors.length === 0 ? [summarizePlaybook(playbook)] : [],
        )
        .sort((a, b) => (a.ref < b.ref ? -1 : 1)),
      invalid: checked.flatMap(({ errors }) => (errors[0] ? [{ file: errors[0].file, errors }] : [])),
    };
  }

  /** The valid playbooks that have triggers. */
  async triggered(): Promise<Playbook[]> {
    await this.#refresh();
    return [...this.#linked].flatMap(([book, { playbook }]) =>
      playbook?.triggers.length && this.#errorsOf(book as DiskBook).length === 0 ? playbook : [],
    );
  }

  /** Throws an `ApiError`. When nothing has changed it costs one `stat` for each file that a run would pin. */
  async find(written: string): Promise<Playbook> {
    const ref = canonicalRef(written) ?? written;
    if (!this.#isCurrent(ref)) await this.#refresh();

    const books = this.#byRef.get(ref) ?? [];
    if (books[0] === undefined) throw new ApiError('playbook_not_found', this.#whyNotFound(ref));
    const errors = books.flatMap((book) => this.#errorsOf(book));
    const playbook = this.#linked.get(books[0])?.playbook;
    if (playbook !== undefined && errors.length === 0) return playbook;
    throw new ApiError(
      'invalid_playbook',
      [`The playbook ${ref} is not valid.`, ...errors.map(formatDiagnostic)].join('\n'),
    );
  }

  #isCurrent(ref: string): boolean {
    const reached = new Set(this.#byRef.get(ref));
    if (reached.size !== 1 || performance.now() - this.#scannedAt >= RESCAN_AFTER_MS) return false;
    for (const book of reached) {
      const { playbook, callees = [] } = this.#linked.get(book) ?? {};
      const isSame = isUnchanged(book.path, this.#entries.get(book.path)?.stamp) && book.hasSameSideFiles;
      if (playbook === undefined || !isSame) return false;
      for (const callee of callees) reached.add(callee as DiskBook);
    }
    return true;
  }

  /** Callers share a scan, but never one that began before they asked. */
  #refresh(): Promise<void> {
    if (this.#nextScan === undefined) {
      this.#nextScan = this.#lastScan.then(() => {
        this.#nextScan = undefined;
        return this.#scan();
      });
      this.#lastScan = this.#nextScan.catch(() => undefined);
    }
    return this.#nextScan;
  }

  async #scan(): Promise<void> {
    const { playbooksDir, pipelinesDir, hosts } = this.#project;
    const entries = new Map<string, Entry>();
    for (const path of await findCandidates(playbooksDir)) entries.set(path, await this.#load(path));
    const books = [...entries.values()].flatMap(({ book }) => book ?? []);

    // Steps are checked against the pipelines that there are.
    const kept = isUnchanged(pipelinesDir, this.#pipelinesStamp) ? this.#stillGood(books) : undefined;
    this.#pipelinesStamp = stampOf(pipelinesDir);
    const linked = kept ?? new Map<Book, Linked>();
    let byRef: Map<string, DiskBook[]> | undefined;
    const shelf = (): Map<string, DiskBook[]> => (byRef ??= shelve(books));
    const linker = new Linker(shelf, { stepTypes: this.#stepTypes, hosts, pipelinesDir }, linked);
    for (const book of books) book.claim = linker.examine(book).claim;
    [this.#entries, this.#linked, this.#byRef, this.#scannedAt] = [
      entries,
      linked,
      shelf(),
      performance.now(),
    ];
  }

  #stillGood(books: readonly DiskBook[]): Map<Book, Linked> {
    const known = books.flatMap((book): [Book, Linked][] => {
      const linked = this.#linked.get(book);
      return linked ? [[book, linked]] : [];
    });
    const isAllSame = known.length === books.length && known.length === this.#linked.size;
    return new Map(isAllSame ? known : known.filter(([, { callees }]) => callees === undefined));
  }

  async #load(path: string): Promise<Entry> {
    const stamp = stampOf(path);
    const before = this.#entries.get(path);
    const hasSameSideFiles = before?.book?.hasSameSideFiles ?? true;
    if (stamp !== undefined && before?.stamp === stamp && hasSameSideFiles) return before;
    const file = relative(this.#project.dir, path);
    const text = await readTextFile(path, file);
    if (typeof text !== 'string') return { stamp: undefined, fault: text };
    if (before?.book?.text === text && hasSameSideFiles) return { ...before, stamp };
    if (!isPlaybookText(path, text)) return { stamp };
    return { stamp, book: new DiskBook({ path, file, text }, this.#project.playbooksDir) };
  }

  #errorsOf(book: DiskBook): readonly Diagnostic[] {
    const { claim, diagnostics = [] } = this.#linked.get(book) ?? {};
    const errors = diagnostics.filter(({ severity }) => severity === 'error');
    const twin = claim && this.#byRef.get(claim.ref)?.find((other) => other !== book);
    return claim && twin ? [duplicateClaim(claim, book.file, twin.file), ...errors] : errors;
  }

  #whyNotFound(ref: string): string {
    const match = nearRef(ref, [...this.#byRef.keys()]);
    const head = `There is no playbook ${ref.slice(0, 200)}.`;
    if (match !== undefined) return `${head} Did you mean ${match}?`;
    if (canonicalRef(ref) === undefined)
      return `${head} A reference is kind:id, and the kinds are ${KINDS.join(', ')}.`;
    return `${head} \`playbook list\` shows the playbooks, and the files that are not valid.`;
  }
}
