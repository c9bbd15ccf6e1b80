<!--
@component
Where the run's time went. Folded, it gives the totals. Open, it has a bar for each step on one axis, on which long
waits are shortened.
-->
<script lang="ts">
  import { durationText } from '#client/elapsed';
  import { RERUN_QUESTION_ID } from '#protocol/events';
  import { hasEnded } from '#protocol/states';
  import { lastPartOf } from '#protocol/step-path';
  import Badge from '../Badge.svelte';
  import { currentTime } from '../clock';
  import { getRunContext } from '../run-context';
  import { presentOf, type RunSession } from '../run-session';
  import { itemTextOf } from '../step-place';
  import { statusOf } from '../step-status';
  import { axisOf } from './axis';
  import { barsOf, spansFromRow } from './bars';
  import { LOCK, type Span } from './time-ledger';

  const PAGE = 40;
  const MOST_BARS = 400;
  const DEEPEST_INDENT = 5;
  /** With more shortened waits their lengths would overlap, and are given only below the bars. */
  const MOST_LABELS = 4;
  const TICKS = [0, 0.25, 0.5, 0.75, 1];
  const ACTIVITIES = [
    ['work', 'work'],
    ['people', 'waiting for people'],
    ['delay', 'sleeps, retries and locks'],
    ['unknown', 'until an interruption was noticed'],
    ['other', 'between steps'],
  ] as const;
  const NOT_STEPS = new Map([
    [LOCK, 'The lock'],
    [RERUN_QUESTION_ID, 'The rerun’s question'],
  ]);

  let { session }: { session: RunSession } = $props();
  const { showStep } = getRunContext();
  let isOpen = $state(false);
  let limit = $state(PAGE);

  const { present: tree, revision, isCurrent, isExpired, latest } = $derived($session);
  const isOver = $derived(hasEnded(presentOf($session)?.state ?? 'pending'));
  const now = $derived((void revision, isOver ? Date.now() : currentTime()));
  const totals = $derived(isCurrent && revision > 0 ? session.ledger.totals(now) : undefined);
  const { from, to } = $derived(
    isCurrent && revision > 0
      ? session.ledger.extent(now)
      : {
          from: Date.parse(latest?.started_at ?? '') || now,
          to: Date.parse(latest?.finished_at ?? '') || now,
        },
  );
  const length = $derived(Math.max(1, to - from));
  const spansOf = (id: string): readonly Span[] =>
    isCurrent ? session.ledger.spansOf(id) : spansFromRow(tree, tree.get(id));
  // A step's row has only its latest attempt, so without the events nothing tells that the run only waited.
  const { breaks, positionOf } = $derived(
    axisOf({ from, to }, isOpen && isCurrent && revision > 0 ? session.ledger.waits(now) : []),
  );
  const ticks = $derived(breaks.length > 0 ? [0, 1] : TICKS);
  const percent = (share: number): string => `${100 * share}%`;
</script>

<details class="card" bind:open={isOpen}>
  <summary>
    <b>Timeline</b>
    {#each ACTIVITIES as [activity, words] (activity)}
      <!-- A few milliseconds between steps are not worth a mention. -->
      {#if totals && totals[activity] > (activity === 'other' ? length / 10 : 0)}
        {' '}<span class="total soft small">
          <i class={activity}></i>{durationText(totals[activity])}
          {words}
        </span>
      {/if}
    {/each}
  </summary>
  {#if isOpen}
    {const { bars, hidden } = $derived((void revision, barsOf(tree, spansOf, { now: to, limit })))}
    <div class="stack tight body" role="group" aria-label="Timeline">
      {#if !isCurrent}
        <p class="soft small">
          The run’s events {isExpired ? 'have been deleted' : 'are still loading'}, so each bar is a step’s
          latest attempt from start to end.
        </p>
      {/if}
      {#if bars.length > 0}
        <div class="line soft small" aria-hidden="true">
          <span></span>
          <span class="axis">
            {#each ticks as tick (tick)}<span>{tick ? durationText(tick * length) : 0}</span>{/each}
          </span>
        </div>
      {:else}
        <p class="soft">No step has run.</p>
      {/if}
      <div class={['chart', { broken: breaks.length > 0 }]}>
        <ol>
          {#each bars as { id, depth, ms, peopleMs, spans } (id)}
            {const step = $derived((void revision, tree.get(id)))}
            <li>
              <button class="plain line" disabled={!step} onclick={() => showStep(id)}>
                <span class="name" style:padding-left="{12 * Math.min(depth, DEEPEST_INDENT)}px">
                  {#if step}
                    <Badge state={statusOf(step, tree).state} iconOnly />
                    <span>
                      {step.name ?? lastPartOf(id)} <span class="soft small">{itemTextOf(step) ?? ''}</span>
                    </span>
                  {:else}{NOT_STEPS.get(id)}{/if}
                </span>
                <span class="track">
                  {#each spans as span, at (at)}
                    <i
                      class={span.activity}
                      title="{durationText(span.to - span.from)} from {new Date(
                        span.from,
                      ).toLocaleTimeString()}"
                      style:left={percent(positionOf(span.from))}
                      style:width={percent(positionOf(span.to) - positionOf(span.from))}
                    ></i>
                  {/each}
                </span>
                <span class="soft small length">{durationText(ms)}</span>
                {#if peopleMs > 0}<span class="unseen">
                    of which {durationText(peopleMs)} waiting for people
                  </span>{/if}
              </button>
            </li>
          {/each}
        </ol>
        {#if bars.length > 0 && breaks.length > 0}
          <div class="line breaks soft small" aria-hidden="true">
            <div>
              {#each breaks as each (each.from)}
                <span class="break" style:left={percent(each.left)} style:width={percent(each.width)}>
                  {#if breaks.length <= MOST_LABELS}<span>{durationText(each.to - each.from)}</span>{/if}
                </span>
              {/each}
            </div>
          </div>
        {/if}
      </div>
      {#if bars.length > 0 && breaks.length > 0}
        <p class="soft small">
          <i class="break"></i>Shortened, since the run only waited:
          {breaks.map((each) => durationText(each.to - each.from)).join(', ')}. The rest is to scale.
        </p>
      {/if}
      {#if hidden > 0}
        <p class="row soft small">
          {hidden.toLocaleString()} more {hidden === 1 ? 'step is' : 'steps are'} left out. Failed, live and long
          ones are shown first.
          {#if limit < MOST_BARS}<button class="button" onclick={() => (limit += 3 * PAGE)}>
              Show more bars
            </button>{/if}
        </p>
      {/if}
    </div>
  {/if}
</details>

<style>
  summary {
    padding: 12px 16px;
    cursor: pointer;
  }
  b {
    font-weight: 650;
  }
  .total {
    margin-left: 12px;
    white-space: nowrap;
  }
  .total i,
  i.break {
    display: inline-block;
    width: 14px;
    height: 9px;
    margin-right: 5px;
    border-radius: 2px;
  }
  .body {
    padding: 0 16px 16px;
  }
  ol {
    list-style: none;
  }
  .line {
    display: grid;
    position: relative;
    grid-template-columns: min(260px, 40%) minmax(0, 1fr) 52px;
    gap: 8px;
    align-items: center;
    width: 100%;
    min-height: 24px;
    border-radius: 4px;
  }
  button.line:hover {
    background: var(--well);
  }
  .name {
    display: flex;
    gap: 6px;
    align-items: center;
  }
  .name > span {
    overflow: hidden;
    text-overflow: ellipsis;
    white-space: nowrap;
  }
  .axis {
    display: flex;
    justify-content: space-between;
  }
  .axis span {
    display: flex;
    justify-content: center;
    width: 0;
    white-space: nowrap;
  }
  .length {
    font-variant-numeric: tabular-nums;
    text-align: right;
    white-space: nowrap;
  }
  .track {
    position: relative;
    align-self: stretch;
    border-right: 1px solid var(--line);
    background: linear-gradient(90deg, var(--line) 1px, transparent 0) 0 0 / 25% 100%;
  }
  .track i {
    position: absolute;
    top: 50%;
    min-width: 2px;
    height: 12px;
    border-radius: 2px;
    translate: 0 -50%;
  }
  .chart {
    position: relative;
  }
  .broken .track {
    border-left: 1px solid var(--line);
    background: none;
  }
  .breaks {
    position: absolute;
    inset: 0;
    align-items: stretch;
    pointer-events: none;
  }
  .breaks > div {
    position: relative;
    grid-column: 2;
  }
  .break {
    border-inline: 1px dashed var(--edge);
    background: color-mix(in srgb, var(--edge) 14%, transparent);
  }
  .breaks .break {
    display: flex;
    position: absolute;
    inset-block: 0;
    justify-content: center;
  }
  .break span {
    position: absolute;
    top: 100%;
    white-space: nowrap;
  }
  .chart:has(.break span) {
    margin-bottom: 1lh;
  }
  /* Each has a pattern of its own, for those who cannot tell the colours apart. */
  .work {
    background: var(--blue);
  }
  .people {
    background: repeating-linear-gradient(135deg, var(--amber) 0 2px, transparent 0 5px);
    box-shadow: inset 0 0 0 1px var(--amber);
  }
  .delay {
    box-shadow: inset 0 0 0 1px var(--edge);
  }
  .unknown {
    background: repeating-linear-gradient(90deg, var(--edge) 0 1px, transparent 0 4px);
  }
  .other {
    border: 1px dotted var(--edge);
  }
  .track .around {
    height: 3px;
    background: var(--edge);
  }
  @container (max-width: 560px) {
    .axis span:nth-child(even):not(:last-child),
    .break span {
      visibility: hidden;
    }
    .chart:has(.break span) {
      margin-bottom: 0;
    }
  }
</style>
