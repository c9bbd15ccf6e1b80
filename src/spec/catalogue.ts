import { statSync } from 'node:fs';
import type { Diagnostic, PlaybookListing } from '../protocol/api.js';
import { ApiError } from '../protocol/errors.js';
import { summarizePlaybook } from './describe-playbook.js';
import { formatDiagnostic } from './diagnostics.js';
import { nearMatch } from './near-match.js';
import { examinePlaybook } from './parse-playbook.js';
import type { Claim, ParseOptions } from './parse-playbook.js';
import { findCandidates, isPlaybookText } from './playbook-file.js';
import type { Playbook } from './playbook.js';
import { canonicalRef, KINDS } from './reference.js';
import { readTextFile } from './text-file.js';

/** How long `find` trusts the list of files. It only bounds how late a new duplicate is noticed. */
const RESCAN_AFTER_MS = 1_000;
/** File times tick coarsely, so a file this fresh could change again and keep its stamp. */
const SETTLED_AFTER_MS = 50;

interface Entry {
  readonly file: string;
  /** Changes whenever the file does. Undefined when that cannot be relied on. */
  readonly stamp: string | undefined;
  readonly text?: string;
  readonly claim?: Claim | undefined;
  readonly playbook?: Playbook | undefined;
  readonly errors: readonly Diagnostic[];
}

/** The playbooks in a folder, as they are on disk now. A file is parsed again only when it has changed. */
export class Catalogue {
  readonly #folder: string;
  readonly #options: ParseOptions;
  #entries = new Map<string, Entry>();
  #byRef = new Map<string, Entry[]>();
  #scannedAt = -Infinity;
  #lastScan: Promise<unknown> = Promise.resolve();
  #nextScan: Promise<void> | undefined;

  constructor(folder: string, options: ParseOptions) {
    this.#folder = folder;
    this.#options = options;
  }

  async list(): Promise<PlaybookListing> {
    await this.#refresh();
    const checked = Array.from(this.#entries.values(), (entry) => ({
      ...entry,
      errors: this.#errorsOf(entry),
    }));
    return {
      playbooks: checked
        .flatMap(({ playbook, errors }) =>
          playbook && errors.length === 0 ? [summarizePlaybook(playbook)] : [],
        )
        .sort((a, b) => (a.ref < b.ref ? -1 : 1)),
      invalid: checked
        .filter(({ errors }) => errors.length > 0)
        .map(({ file, errors }) => ({ file, errors })),
    };
  }

  /** Throws an `ApiError`. When nothing has changed it costs one `stat`. */
  async find(written: string): Promise<Playbook> {
    const ref = canonicalRef(written) ?? written;
    const [known, twin] = this.#byRef.get(ref) ?? [];
    const isRecent = performance.now() - this.#scannedAt < RESCAN_AFTER_MS;
    const isCurrent = known?.stamp !== undefined && !twin && isRecent && known.stamp === stampOf(known.file);
    if (!isCurrent) await this.#refresh();

    const entries = this.#byRef.get(ref) ?? [];
    if (entries[0] === undefined) throw new ApiError('playbook_not_found', this.#whyNotFound(ref));
    const errors = entries.flatMap((entry) => this.#errorsOf(entry));
    if (entries[0].playbook !== undefined && errors.length === 0) return entries[0].playbook;
    throw new ApiError(
      'invalid_playbook',
      [`The playbook ${ref} is not valid.`, ...errors.map(formatDiagnostic)].join('\n'),
    );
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
    const entries = new Map<string, Entry>();
    const byRef = new Map<string, Entry[]>();
    for (const file of await findCandidates(this.#folder)) {
      const entry = await this.#load(file);
      entries.set(file, entry);
      if (entry.claim) byRef.set(entry.claim.ref, [...(byRef.get(entry.claim.ref) ?? []), entry]);
    }
    [this.#entries, this.#byRef, this.#scannedAt] = [entries, byRef, performance.now()];
  }

  async #load(file: string): Promise<Entry> {
    const stamp = stampOf(file);
    const before = this.#entries.get(file);
    if (stamp !== undefined && before?.stamp === stamp) return before;
    const text = await readTextFile(file);
    if (typeof text !== 'string') return { file, stamp: undefined, errors: [text] };
    if (before?.text === text) return { ...before, stamp };
    if (!isPlaybookText(file, text)) return { file, stamp, errors: [] };
    const { playbook, diagnostics, claim } = examinePlaybook({ file, text }, this.#options);
    return {
      file,
      stamp,
      text,
      claim,
      playbook,
      errors: diagnostics.filter(({ severity }) => severity === 'error'),
    };
  }

  #errorsOf({ file, claim, errors }: Entry): readonly Diagnostic[] {
    const twin = claim && this.#byRef.get(claim.ref)?.find((other) => other.file !== file);
    if (claim === undefined || twin === undefined) return errors;
    const { ref, line, column } = claim;
    const message = `${ref} is also defined in ${twin.file}.`;
    return [
      { severity: 'error', file, line, column, message, fix: 'Give one of them another id, or remove it.' },
      ...errors,
    ];
  }

  #whyNotFound(ref: string): string {
    const refs = [...this.#byRef.keys()];
    const idOf = (each: string): string => each.slice(each.indexOf(':') + 1);
    const id = nearMatch(idOf(ref), refs.map(idOf));
    const match = nearMatch(ref, refs) ?? refs.find((each) => idOf(each) === id);
    const head = `There is no playbook ${ref.slice(0, 200)}.`;
    if (match !== undefined) return `${head} Did you mean ${match}?`;
    if (canonicalRef(ref) === undefined)
      return `${head} A reference is kind:id, and the kinds are ${KINDS.join(', ')}.`;
    return `${head} \`playbook list\` shows the playbooks, and the files that are not valid.`;
  }
}

/** Synchronous, because one `stat` takes less time than a turn through the thread pool. */
function stampOf(file: string): string | undefined {
  try {
    const { ino, size, mtimeMs, ctimeMs } = statSync(file);
    return Math.abs(Date.now() - ctimeMs) < SETTLED_AFTER_MS
      ? undefined
      : `${ino} ${size} ${mtimeMs} ${ctimeMs}`;
  } catch {
    return undefined;
  }
}
