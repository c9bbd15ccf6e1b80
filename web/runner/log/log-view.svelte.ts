import type { StepView } from '#client/run-view';
import { untrack } from 'svelte';
import { SvelteMap } from 'svelte/reactivity';
import { outputLines, type LineContent, type LogLine } from '../run-log';
import { presentOf, type RunSession, type SessionState } from '../run-session';
import { defaultsFor, type Fold } from './folds';
import type { Anchor, Block } from './layout';
import { LogFilter, LogIndex, positionOf, type Places } from './log-index';
import { matcherOf, termsOf } from './search';

/** What the log pane shows of a run: which lines, in what order, what is folded, and where the reader is. */
export class LogView {
  readonly index: LogIndex;
  readonly #session: RunSession;
  readonly #state: () => SessionState;
  readonly #selected: () => string;
  /** The folds that the reader has chosen, one at a time or all at once. */
  readonly #chosen = new SvelteMap<string, Fold>();
  #chosenForAll = $state<Fold>();
  /** The folds that were in view when the reader scrolled. They stay, so that nothing closes while it is read. */
  readonly #held = new SvelteMap<string, Fold>();
  #search = $state('');
  #isInContext = $state(false);
  /** The filters grow in place. This is replaced each time that they have looked further. */
  #foundCounts = $state.raw<readonly number[]>([]);
  #isByTime = $state(false);

  /** Where the top of the pane is. Without it, the pane follows the output. */
  anchor = $state.raw<Anchor>();
  /** The place of the line that a link or a search has led to. */
  marked = $state<number>();
  isSearching = $state(false);

  /** It must be made while a component starts. */
  constructor(session: RunSession, state: () => SessionState, selected: () => string) {
    this.#session = session;
    this.#state = state;
    this.#selected = selected;
    this.index = new LogIndex(session.lines, session.steps);
    $effect(() => this.#filterInTurns());
    $effect.pre(() => {
      const scope = this.#scope;
      untrack(() => this.#enter(scope));
    });
  }

  readonly #scope = $derived.by(() => this.#selected());
  readonly #lineCount = $derived.by(() => this.#state().lineCount);
  readonly hasSearch = $derived(termsOf(this.#search).length > 0);
  /** Only the lines that match are shown. */
  readonly listsMatches = $derived(this.hasSearch && !this.#isInContext);

  readonly #sections = $derived.by(() => {
    this.index.readTo(this.#lineCount);
    return this.index.sectionsWithin(this.#scope);
  });
  readonly #defaults = $derived.by(() =>
    defaultsFor(this.#sections, (id) => this.stepOf(id), presentOf(this.#state())?.state === 'failed'),
  );
  readonly lineCount = $derived(this.#sections.reduce((sum, { places }) => sum + places.length, 0));
  readonly sectionCount = $derived(this.#sections.length);
  readonly followed = $derived(this.#defaults.followed);

  readonly #matches = $derived(this.hasSearch ? this.#filterOf(matcherOf(this.#search)) : undefined);
  readonly #inOrderOfTime = $derived(this.#isByTime ? this.#filterOf(() => true) : undefined);
  /** The matches in the order in which the log shows them. */
  readonly #matchLists = $derived.by((): { step: string; places: Places }[] => {
    void this.#foundCounts;
    const matches = this.#matches;
    if (!matches) return [];
    if (this.#isByTime) return [{ step: '', places: matches.found }];
    return this.#sections.flatMap(({ step }) => {
      const places = matches.foundByStep.get(step);
      return places ? { step, places } : [];
    });
  });
  readonly matchCount = $derived(this.#matchLists.reduce((sum, { places }) => sum + places.length, 0));
  /** Which match the marked line is, from 1. */
  readonly matchNumber = $derived.by(() => {
    if (this.marked === undefined) return undefined;
    let before = 0;
    for (const { places } of this.#matchLists) {
      const at = positionOf(places, this.marked);
      if (places[at] === this.marked) return before + at + 1;
      before += places.length;
    }
    return undefined;
  });

  readonly blocks = $derived.by((): Block[] => {
    if (this.listsMatches) return this.#matchLists.map((list) => ({ ...list, unfinished: [], fold: 'open' }));
    const unfinished = this.#unfinishedLines();
    if (this.#inOrderOfTime) {
      void this.#foundCounts;
      return [{ step: '', places: this.#inOrderOfTime.found, unfinished, fold: 'open' }];
    }
    const unfinishedByStep = new Map<string, LineContent[]>();
    for (const line of unfinished)
      if (!unfinishedByStep.get(line.step)?.push(line)) unfinishedByStep.set(line.step, [line]);
    return this.#sections.map(({ step, places }, at) => ({
      step,
      places,
      unfinished: unfinishedByStep.get(step) ?? [],
      fold:
        this.#chosen.get(step) ??
        this.#chosenForAll ??
        this.#held.get(step) ??
        this.#defaults.folds[at] ??
        'open',
    }));
  });
  readonly isAllOpen = $derived(
    this.blocks.every(({ fold, places }) => fold === 'open' || places.length === 0),
  );

  get search(): string {
    return this.#search;
  }

  set search(search: string) {
    const wasInContext = this.#isInContext;
    this.#search = search;
    this.#isInContext = false;
    // A search that is cleared leaves the reader at the match that they had opened.
    if (this.hasSearch) {
      this.marked = undefined;
      this.listMatches();
    } else if (!wasInContext) this.follow();
  }

  get isByTime(): boolean {
    return this.#isByTime;
  }

  /** The step as it stands. While the log loads, its events may tell of a state that is long past. */
  stepOf(id: string): StepView | undefined {
    const { present } = this.#state();
    const replayed = this.#session.steps.get(id);
    return present.get(id) ?? (replayed?.finishedAt ? replayed : undefined);
  }

  toggleOrder(): void {
    const place = this.#isInScope(this.marked) ? this.marked : this.anchor?.place;
    this.#isByTime = !this.#isByTime;
    if (this.listsMatches) this.listMatches();
    else if (place === undefined || !this.anchor) this.follow();
    else this.#goTo(place);
  }

  follow(): void {
    this.anchor = undefined;
    this.#held.clear();
  }

  /** Stops following, and leaves open the blocks that the reader can see. */
  stayAt(anchor: Anchor | undefined, inView: readonly Block[]): void {
    this.anchor = anchor ?? { step: '', below: 0 };
    if (!this.listsMatches)
      for (const { step, fold } of inView) if (fold !== 'folded') this.#held.set(step, fold);
  }

  fold(step: string, fold: Fold): void {
    this.#chosen.set(step, fold);
  }

  foldAll(fold: Fold): void {
    this.#chosen.clear();
    this.#chosenForAll = fold;
  }

  listMatches(): void {
    this.#isInContext = false;
    const place = this.matchNumber === undefined ? undefined : this.marked;
    this.anchor = place === undefined ? { step: '', below: 0 } : this.#anchorAbove(place);
  }

  /** Marks a line, and shows it among the lines around it. */
  reveal(place: number): void {
    this.marked = place;
    this.#isInContext = true;
    this.#goTo(place);
  }

  /** Past the last match comes the first. */
  goToMatch(direction: 1 | -1): void {
    if (this.matchCount === 0) return;
    const from = this.matchNumber ?? (direction === 1 ? 0 : 1);
    let at = (from - 1 + direction + this.matchCount) % this.matchCount;
    for (const { places } of this.#matchLists) {
      if (at < places.length) return this.reveal(places[at] as number);
      at -= places.length;
    }
  }

  /** A step that is selected shows its output, however it was folded. */
  #enter(scope: string): void {
    this.#chosen.delete(scope);
    this.#chosenForAll = undefined;
    if (this.listsMatches) this.listMatches();
    else if (this.anchor && this.#isInScope(this.marked)) this.#goTo(this.marked);
    else this.follow();
  }

  #goTo(place: number): void {
    this.fold((this.#session.lines[place] as LogLine).step, 'open');
    this.anchor = this.#anchorAbove(place);
  }

  /** It leaves room for a header and a few lines above this one. */
  #anchorAbove(place: number): Anchor {
    return { step: this.#isByTime ? '' : (this.#session.lines[place] as LogLine).step, place, below: -130 };
  }

  #isInScope(place: number | undefined): place is number {
    const line = place === undefined ? undefined : this.#session.lines[place];
    return line !== undefined && this.#session.steps.isWithin(line.step, this.#scope);
  }

  #filterOf(passes: (text: string) => boolean): LogFilter {
    const [scope, { steps }] = [this.#scope, this.#session];
    return new LogFilter(
      ({ step, kind, text }, place) =>
        (scope === '' || steps.isWithin(step, scope)) &&
        (kind !== 'start' || this.index.numberOf(place) !== undefined) &&
        passes(text),
    );
  }

  #filterInTurns(): () => void {
    const filters = [this.#matches, this.#inOrderOfTime].flatMap((filter) => filter ?? []);
    const count = this.#lineCount;
    let timer: ReturnType<typeof setTimeout>;
    const look = (): void => {
      this.index.readTo(count);
      const hasMore = filters.filter((filter) => !filter.advance(this.#session.lines, count)).length > 0;
      if (hasMore) timer = setTimeout(look);
      this.isSearching = hasMore;
      this.#foundCounts = filters.map(({ found }) => found.length);
    };
    look();
    return () => clearTimeout(timer);
  }

  #unfinishedLines(): LineContent[] {
    return [...this.#state().view.live.values()].flatMap(({ id, part, partial }) =>
      (['stdout', 'stderr'] as const).flatMap((kind) =>
        partial[kind] && this.#session.steps.isWithin(id, this.#scope)
          ? outputLines(id, part, kind, partial[kind])
          : [],
      ),
    );
  }
}
