<!--
@component
The scrolling part of the log. It draws only the rows in view, and keeps its place while rows come and go above them.
-->
<script lang="ts">
  import { tick, untrack, type Snippet } from 'svelte';
  import { getAddresses } from '../addresses';
  import AnsiLine from '../AnsiLine.svelte';
  import type { LogLine } from '../run-log';
  import type { RunSession } from '../run-session';
  import { labelOf } from '../step-place';
  import { clockTime } from '../words';
  import { Layout, ROW, Ruler, type Anchor, type Block } from './layout';
  import { fragmentOf } from './log-index';
  import type { LogView } from './log-view.svelte';
  import StepHeader from './StepHeader.svelte';

  /** Rows are drawn this far beyond the view, in pixels. */
  const SPARE = 200;
  const END_PADDING = 8;
  /** Browsers cut off a taller element, so past this a pixel of scrolling stands for more than one of text. */
  const TALLEST = 15_000_000;
  const TIME_COLUMNS = 9;

  interface Props {
    session: RunSession;
    log: LogView;
    showsTimes: boolean;
    wraps: boolean;
    isNarrow: boolean;
    /** Shown when there are no rows. */
    empty: Snippet;
  }

  let { session, log, showsTimes, wraps, isNarrow, empty }: Props = $props();
  const addresses = getAddresses();
  let pane = $state<HTMLElement>();
  let width = $state(0);
  let height = $state(0);
  let hundredColumns = $state(0);
  /** Where the pane was last seen or put. */
  let scrolled = 0;

  const headerHeight = $derived(isNarrow ? 44 : 28);
  const numberColumns = $derived(Math.max(3, String(log.lineCount).length) + 3);
  const gutterColumns = $derived(numberColumns + (showsTimes ? TIME_COLUMNS : 0));
  const columns = $derived(
    wraps && hundredColumns > 0
      ? Math.max(10, Math.floor((100 * width) / (hundredColumns + 1)) - gutterColumns - 1)
      : undefined,
  );
  const ruler = $derived.by(() => {
    const [room, hasLabels] = [columns, log.isByTime];
    if (room === undefined) return new Ruler(session.lines);
    return new Ruler(session.lines, room, (step) => (hasLabels ? `${labelOf(step, session.steps)} ` : ''));
  });
  const layout = $derived(new Layout(log.blocks, ruler, headerHeight));

  /** The pane has room for all of a short log, so that a fold or a search does not move the page below it. */
  const unfoldedHeight = $derived(log.sectionCount * headerHeight + log.lineCount * ROW + END_PADDING);
  /** How far down the rows the top of the view can be, and then where it is. */
  const furthest = $derived(Math.max(0, layout.height + END_PADDING - height));
  const scale = $derived(Math.max(1, furthest / TALLEST));
  const followedOffset = $derived.by(() => {
    const bounds = log.followed && !log.listsMatches ? layout.boundsOf(log.followed) : undefined;
    return bounds ? Math.min(furthest, Math.max(0, bounds.bottom - 0.7 * height)) : furthest;
  });
  const offset = $derived(
    log.anchor ? Math.max(0, Math.min(furthest, heightOf(log.anchor))) : followedOffset,
  );
  const rows = $derived(layout.rowsBetween(offset - SPARE, offset + height + SPARE));
  /** The block whose header has scrolled out of view. A copy of that header stays at the top. */
  const pinned = $derived.by(() => {
    const block = layout.rowsBetween(offset, offset + 1)[0]?.block;
    const bounds = block?.step ? layout.boundsOf(block.step) : undefined;
    if (!block || !bounds || bounds.top >= offset || bounds.bottom - bounds.top <= headerHeight)
      return undefined;
    return { block, lift: Math.min(0, bounds.bottom - offset - headerHeight) };
  });

  // The view cannot go past the end, and must not slide on from there as more lines come.
  $effect(() => {
    const excess = log.anchor ? heightOf(log.anchor) - furthest : 0;
    if (log.anchor && excess >= 1) log.anchor = { ...log.anchor, below: log.anchor.below - excess };
  });

  $effect(() => {
    void furthest;
    if (!pane || Math.abs(scrolled - offset / scale) < 1) return;
    pane.scrollTop = offset / scale;
    scrolled = pane.scrollTop;
  });

  $effect(() => {
    if (log.marked !== undefined && !log.listsMatches) void tick().then(() => untrack(showFirstMatch));
  });

  /** If the anchor's row is not in the layout, the pane stays where it is. */
  function heightOf(anchor: Anchor): number {
    return (
      layout.heightOf(anchor) ??
      (anchor.step === '' && anchor.place === undefined ? 0 : Math.min(furthest, scrolled * scale))
    );
  }

  /** A match may be far along a long line. */
  function showFirstMatch(): void {
    const mark = pane?.querySelector('.marked mark')?.getBoundingClientRect();
    if (!pane || !mark) return;
    const { left, top } = pane.getBoundingClientRect();
    const reach = mark.right - left + pane.scrollLeft;
    pane.scrollLeft = reach > width ? reach - width / 2 : 0;
    if (mark.bottom > top + height) stayAt(offset + mark.top - top - height / 2);
  }

  function onscroll(): void {
    // Scrolling of our own leaves the pane where `scrolled` already is.
    if (!pane || Math.abs(pane.scrollTop - scrolled) < 1) return;
    scrolled = pane.scrollTop;
    // A pane that grows is scrolled by the browser, before `height` knows of it.
    const isAtEnd = scrolled >= pane.scrollHeight - pane.clientHeight - 2;
    const wasPushed = isAtEnd && scrolled * scale <= offset + 1;
    if (wasPushed) return;
    if (isAtEnd && followedOffset === furthest && !log.listsMatches) log.follow();
    else stayAt(scrolled * scale);
  }

  export function stayAt(at: number = offset): void {
    log.stayAt(
      layout.anchorAt(at),
      layout.rowsBetween(at, at + height).map(({ block }) => block),
    );
  }

  /** The header stays where it is, under the pointer. */
  function toggle({ step, fold }: Block): void {
    stayAt(Math.min(offset, layout.boundsOf(step)?.top ?? offset));
    log.fold(step, fold === 'folded' ? 'open' : 'folded');
  }

  /** The copy leaves the page, so the focus goes to the pane. */
  function togglePinned(block: Block): void {
    toggle(block);
    pane?.focus({ preventScroll: true });
  }

  function showEarlier({ step, places }: Block, top: number, count: number): void {
    log.stayAt({ step, place: places[count], below: offset - top - ROW }, []);
    log.fold(step, 'open');
    pane?.focus({ preventScroll: true });
  }

  function link(event: MouseEvent, place: number): void {
    if (event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    stayAt();
    log.marked = place;
    addresses?.setFragment(fragmentOf(session.lines, place));
  }

  function openMatch(place: number): void {
    log.reveal(place);
    pane?.focus({ preventScroll: true });
  }

  const timeOfDay = new Intl.DateTimeFormat('en-GB', { timeStyle: 'medium' });
</script>

{#snippet gutter(place: number | undefined)}
  {const number = $derived(place === undefined ? undefined : log.index.numberOf(place))}
  {const time = $derived(showsTimes && place !== undefined && (session.lines[place] as LogLine).time)}
  {#if addresses && place !== undefined}
    <a
      class="number"
      href="#{fragmentOf(session.lines, place)}"
      data-text={number}
      aria-label="Link to line {number}"
      tabindex={place === log.marked ? 0 : -1}
      onclick={(event) => link(event, place)}
    ></a>
  {:else}<span class="number" data-text={number}></span>{/if}{#if time}<time
      class="time"
      datetime={time}
      title={clockTime(time)}
      data-text={timeOfDay.format(new Date(time))}
    ></time>{:else if showsTimes}<span class="time"></span>{/if}
{/snippet}

<div
  class="frame"
  style:--number="{numberColumns}ch"
  style:--time="{TIME_COLUMNS}ch"
  style:--width="{width}px"
  style:--unfolded="{unfoldedHeight}px"
>
  <span class="measure" bind:offsetWidth={hundredColumns}></span>
  {#if pinned}
    <div class="pinned" style:height="{headerHeight}px" style:translate="0 {pinned.lift}px">
      <StepHeader
        {session}
        {log}
        block={pinned.block}
        {isNarrow}
        ontoggle={() => togglePinned(pinned.block)}
      />
    </div>
  {/if}
  <!-- svelte-ignore a11y_no_noninteractive_tabindex (a pane that scrolls must take the keyboard) -->
  <div
    class={['pane', { wraps: columns !== undefined }]}
    role="log"
    aria-live="off"
    aria-label="Lines of output"
    tabindex="0"
    bind:this={pane}
    bind:clientWidth={width}
    bind:clientHeight={height}
    {onscroll}
  >
    {#if layout.height === 0}
      <p class="none">{@render empty()}</p>
    {:else}
      <div class="extent" style:height="{scale > 1 ? TALLEST + height : layout.height + END_PADDING}px">
        <div class="rows" style:translate="0 {offset / scale - offset + (rows[0]?.top ?? 0)}px">
          {#each rows as row (row.key)}
            {#if row.kind === 'header'}
              <div class="across" style:height="{row.height}px">
                <StepHeader {session} {log} block={row.block} {isNarrow} ontoggle={() => toggle(row.block)} />
              </div>
            {:else if row.kind === 'earlier'}
              <button class="plain across earlier" onclick={() => showEarlier(row.block, row.top, row.count)}>
                Show {row.count.toLocaleString()} earlier lines
              </button>
            {:else}
              {const { line, place } = $derived(row)}
              <div
                class={['line', line.kind, { marked: place !== undefined && place === log.marked }]}
                style:height="{row.height}px"
                aria-current={place !== undefined && place === log.marked ? 'location' : undefined}
              >
                {@render gutter(place)}<span class="text" style:width={columns && `${columns + 0.5}ch`}>
                  {#if log.isByTime}<span class="source">
                      {`${labelOf(line.step, session.steps)} `}
                    </span>{/if}<AnsiLine text={line.text} search={log.search} />
                </span>{#if log.listsMatches && place !== undefined}<button
                    class="plain context"
                    aria-label="Show line {log.index.numberOf(place)} in its context"
                    onclick={() => openMatch(place)}
                  ></button>{/if}
              </div>
            {/if}
          {/each}
        </div>
      </div>
    {/if}
  </div>
</div>

<style>
  .frame {
    position: relative;
    overflow: clip;
    font: 12.5px/20px var(--mono);
    font-variant-ligatures: none;
    text-size-adjust: 100%;
  }
  .measure {
    position: absolute;
    width: 100ch;
  }
  .pinned {
    position: absolute;
    top: 0;
    z-index: 2;
    width: var(--width);
  }
  .pane {
    --tallest: clamp(320px, 58vh, 720px);
    min-height: min(var(--unfolded), var(--tallest));
    max-height: var(--tallest);
    overflow: auto;
    overflow-anchor: none;
    outline-offset: -2px;
  }
  .wraps {
    overflow-x: hidden;
  }
  .extent {
    overflow-y: clip;
  }
  .rows {
    width: max-content;
    min-width: 100%;
  }
  .across {
    position: sticky;
    left: 0;
    width: var(--width);
  }
  .earlier {
    display: block;
    height: 20px;
    min-height: 0;
    padding-left: var(--number);
    outline-offset: -2px;
    color: #85adff;
  }
  .line {
    display: flex;
    position: relative;
    white-space: pre;
  }
  .line:hover {
    background: #171b22;
  }
  .line.marked {
    background: #232b3d;
    box-shadow: inset 3px 0 #85adff;
  }
  .text {
    flex: none;
    padding-right: 16px;
  }
  /* A line breaks at its last column, which is how its height is worked out. */
  .wraps .text {
    padding-right: 0;
    line-break: anywhere;
    white-space: break-spaces;
  }
  .number,
  .time {
    flex: none;
    color: #949eae;
    text-decoration: none;
    user-select: none;
  }
  /* These are not part of the text, so that a copy of some lines has only those lines. */
  :is(.number, .time)::before {
    content: attr(data-text);
  }
  .number {
    z-index: 1;
    width: calc(var(--number) - 1ch);
    margin-right: 1ch;
    padding-right: calc(1ch - 2px);
    border-right: 2px solid transparent;
    outline-offset: -2px;
    text-align: right;
  }
  a.number:hover {
    color: #fff;
    text-decoration: underline;
  }
  .time {
    width: var(--time);
  }
  .stderr .number {
    border-color: #f2bd5b;
  }
  .context {
    position: absolute;
    inset: 0;
    min-height: 0;
    outline-offset: -2px;
  }
  .start {
    color: #fff;
    font-weight: 700;
  }
  .note,
  .none {
    color: #a0a9b8;
  }
  .source {
    color: #adc8ff;
  }
  .said {
    color: #dcc8f5;
  }
  .line.fault {
    color: #ff8d92;
  }
  .none {
    padding: 16px;
    text-align: center;
  }
</style>
