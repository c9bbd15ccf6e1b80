<!--
@component
A playbook's success rate and durations, as a bar for each day and as a table.
-->
<script lang="ts">
  import { figureDuration, rateText, WHAT_COUNTS } from '#client/figures';
  import type { PlaybookStats, RunFigures } from '#protocol/stats';
  import Disclosure from '../../runner/Disclosure.svelte';

  type Day = PlaybookStats['days'][number];

  let { stats }: { stats: PlaybookStats } = $props();
  const { total, days, timezone } = $derived(stats);
  const longest = $derived(Math.max(1, ...days.map(({ p95_ms }) => p95_ms ?? 0)));
  const busyDays = $derived(
    days.filter(({ completed, failed, cancelled }) => completed + failed + cancelled > 0),
  );

  function dayText({ date }: Day): string {
    return new Date(date).toLocaleDateString(undefined, { month: 'short', day: 'numeric', timeZone: 'UTC' });
  }

  function countsText({ completed, failed, cancelled }: RunFigures): string {
    return Object.entries({ completed, failed, cancelled })
      .flatMap(([state, count]) => (count > 0 ? `${count.toLocaleString('en')} ${state}` : []))
      .join(', ');
  }

  /** A share of the chart's height of 100. What is not nothing can always be seen. */
  const heightOf = (share: number): number => (share > 0 ? Math.max(4, share * 100) : 0);
</script>

{#snippet bar(at: number, kind: string, height: number, top = 100 - height)}
  <rect class={kind} x={at + 0.12} width="0.76" y={top} {height} />
{/snippet}

{#snippet outcomes(day: Day, at: number)}
  {#if day.success_rate !== null}
    {const failed = $derived(100 - heightOf(1 - heightOf(1 - day.success_rate) / 100))}
    {@render bar(at, 'completed', 100 - failed)}
    {@render bar(at, 'failed', failed, 0)}
  {/if}
  <title>{dayText(day)}: {countsText(day) || 'no run ended'}</title>
{/snippet}

{#snippet durations(day: Day, at: number)}
  {#if day.median_ms !== null && day.p95_ms !== null}
    {@render bar(at, 'p95', heightOf((day.p95_ms || 1) / longest))}
    {@render bar(at, 'median', heightOf((day.median_ms || 1) / longest))}
    <title>
      {dayText(day)}: median {figureDuration(day.median_ms)}, 95% within {figureDuration(day.p95_ms)}
    </title>
  {/if}
{/snippet}

{#snippet chart(label: string, top: string, bars: typeof outcomes)}
  <div class="chart soft small">
    <svg
      viewBox="0 0 {days.length} 100"
      preserveAspectRatio="none"
      role="img"
      aria-label="{label}. The table “Each day” has the figures."
    >
      {#each days as day, at (day.date)}<g>{@render bar(at, 'track', 100)}{@render bars(day, at)}</g>{/each}
    </svg>
    <span aria-hidden="true">{top}</span>
    <p aria-hidden="true"><span>{days[0] && dayText(days[0])}</span><span>Today</span></p>
  </div>
{/snippet}

{#if busyDays.length === 0}
  <p class="soft">No run has ended in the last {days.length} days.</p>
{:else}
  <div class="stack tight">
    {#if total.success_rate === null}
      <p class="soft">No success rate yet: {countsText(total)}.</p>
    {:else}
      <p class="figure">
        <strong>{rateText(total.success_rate)}</strong> success rate
        <span class="soft small">{countsText(total)}</span>
      </p>
      {@render chart('The share of runs that completed, by day', '100%', outcomes)}
    {/if}
  </div>
  {#if total.median_ms !== null}
    <div class="stack tight">
      <p class="figure">
        <strong>{figureDuration(total.median_ms)}</strong> median duration
        <span class="soft small">95% within {figureDuration(total.p95_ms)}, shown paler</span>
      </p>
      <p class="soft small">From start to end, including any time spent waiting for people.</p>
      {@render chart('Durations by day', figureDuration(longest), durations)}
    </div>
  {/if}
  <div>
    <Disclosure summary="Each day">
      <!-- svelte-ignore a11y_no_noninteractive_tabindex (a pane that scrolls must take the keyboard) -->
      <div class="days" role="group" aria-label="Each day" tabindex="0">
        <table class="small">
          <thead class="soft">
            <tr>
              {#each ['Day', 'Completed', 'Failed', 'Cancelled', 'Success', 'Median', '95% within'] as label (label)}
                <th scope="col">{label}</th>
              {/each}
            </tr>
          </thead>
          <tbody>
            {#each busyDays.toReversed() as day (day.date)}
              <tr>
                <th scope="row">{dayText(day)}</th>
                <td>{day.completed}</td>
                <td>{day.failed}</td>
                <td>{day.cancelled}</td>
                <td>{rateText(day.success_rate)}</td>
                <td>{figureDuration(day.median_ms)}</td>
                <td>{figureDuration(day.p95_ms)}</td>
              </tr>
            {/each}
          </tbody>
        </table>
      </div>
    </Disclosure>
    <Disclosure summary="What counts">
      <p class="soft small">{WHAT_COUNTS} Days are in {timezone}.</p>
    </Disclosure>
  </div>
{/if}

<style>
  .figure {
    display: flex;
    flex-wrap: wrap;
    gap: 0 6px;
    align-items: baseline;
  }
  .figure strong {
    font-size: 22px;
    line-height: 1.2;
  }
  .chart {
    display: grid;
    grid-template-columns: minmax(0, 1fr) 48px;
    gap: 2px 6px;
  }
  .chart > span {
    line-height: 1;
    white-space: nowrap;
  }
  .chart p {
    display: flex;
    justify-content: space-between;
  }
  svg {
    width: 100%;
    height: 56px;
  }
  .track {
    fill: var(--well);
  }
  .completed {
    fill: color-mix(in srgb, var(--green) 60%, var(--card));
  }
  .failed {
    fill: var(--red);
  }
  .median {
    fill: var(--blue);
  }
  .p95 {
    fill: color-mix(in srgb, var(--blue) 35%, var(--card));
  }
  .days {
    max-height: 320px;
    overflow: auto;
  }
  table {
    width: 100%;
    border-collapse: collapse;
    font-variant-numeric: tabular-nums;
    text-align: right;
    white-space: nowrap;
  }
  th,
  td {
    padding: 3px 6px;
    border-bottom: 1px solid var(--line);
    font-weight: inherit;
  }
  th:first-child {
    text-align: left;
  }
</style>
