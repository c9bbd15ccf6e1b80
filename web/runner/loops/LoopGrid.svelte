<!--
@component
One loop as a grid of items by steps, a page at a time, failed items first. A loop of a single step is a row of tiles.
The grid is one stop for Tab, and the arrow keys move within it.
-->
<script lang="ts">
  import type { StepView } from '#client/run-view';
  import { tick, type Snippet } from 'svelte';
  import Badge from '../Badge.svelte';
  import { getRunContext } from '../run-context';
  import type { RunSession } from '../run-session';
  import { statusOf } from '../step-status';
  import { wordsFor } from '../words';
  import { cellOf, gridOf, STANDINGS, stateOfEmptyCell, type Row } from './loop-grid';

  const ROWS_PER_PAGE = 8;
  const TILES_PER_PAGE = 36;

  interface Props {
    session: RunSession;
    loop: StepView;
    selected: string;
    onpick(id: string): void;
    /** The loop's title. */
    children: Snippet;
  }

  let { session, loop, selected, onpick, children }: Props = $props();
  const { showStep } = getRunContext();
  let table = $state<HTMLElement>();
  let filter = $state('');
  /** The cell that Tab comes to. Column 0 is the item itself. */
  let cursor = $state({ row: 0, column: 0 });

  const { present: tree, revision, knowsEveryStep } = $derived($session);
  const grid = $derived((void revision, gridOf(tree, loop)));
  const { columns, counts, notStarted } = $derived(grid);
  const wanted = $derived(filter.trim().toLowerCase());
  const rows = $derived(grid.rows.filter(({ label }) => label.toLowerCase().includes(wanted)));
  const pageSize = $derived(columns.length > 0 ? ROWS_PER_PAGE : TILES_PER_PAGE);
  const row = $derived(Math.max(0, Math.min(cursor.row, rows.length - 1)));
  const first = $derived(row - (row % pageSize));
  const page = $derived(rows.slice(first, first + pageSize));
  const summary = $derived(
    [
      ...STANDINGS.map((standing) => [counts[standing], standing] as const),
      [notStarted, 'not started'] as const,
    ].filter(([count]) => count > 0),
  );

  const loopId = $derived(loop.id);
  $effect.pre(() => {
    void loopId;
    [filter, cursor] = ['', { row: 0, column: 0 }];
  });

  function moveTo(toRow: number, toColumn = cursor.column): void {
    cursor = {
      row: Math.max(0, Math.min(toRow, rows.length - 1)),
      column: Math.max(0, Math.min(toColumn, columns.length)),
    };
  }

  async function onkeydown(event: KeyboardEvent): Promise<void> {
    const { column } = cursor;
    const isTiled = columns.length === 0;
    const moves: Record<string, [row: number, column: number]> = {
      ArrowUp: [row - 1, column],
      ArrowDown: [row + 1, column],
      ArrowLeft: isTiled ? [row - 1, 0] : [row, column - 1],
      ArrowRight: isTiled ? [row + 1, 0] : [row, column + 1],
      PageUp: [row - pageSize, column],
      PageDown: [row + pageSize, column],
      Home: event.ctrlKey || isTiled ? [0, 0] : [row, 0],
      End: event.ctrlKey || isTiled ? [rows.length, columns.length] : [row, columns.length],
    };
    const move = moves[event.key];
    if (!move || event.altKey || event.metaKey) return;
    event.preventDefault();
    moveTo(...move);
    await tick();
    table?.querySelector<HTMLElement>('button[tabindex="0"]')?.focus();
  }

  function pick(id: string): void {
    onpick(id);
    showStep(id);
  }
</script>

{#snippet cell({ label, item }: Row, step: StepView | undefined, at: number, column: number)}
  {const { state, note } = $derived(
    step && revision > 0 ? statusOf(step, tree) : { state: stateOfEmptyCell(item, knowsEveryStep), note: '' },
  )}
  {const words = $derived(
    `${[label, columns[column - 1]?.name].filter(Boolean).join(', ')}: ${wordsFor(state)}${note && `, ${note}`}`,
  )}
  <button
    class={['plain', state === 'failed:cancelled' ? 'cancelled' : state.replace(/:.*/, '')]}
    tabindex={at === row && column === cursor.column ? 0 : -1}
    title={words}
    aria-label={words}
    aria-pressed={step?.id === selected}
    aria-disabled={!step || undefined}
    onfocus={() => moveTo(at, column)}
    onclick={() => step && pick(step.id)}
  >
    <Badge {state} iconOnly />{#if column === 0}<span>{label}</span>{/if}
  </button>
{/snippet}

<div class="row">
  {@render children()}
  <p class="grow soft small counts">
    {#each summary as [count, standing], at (standing)}
      {at > 0 ? ' · ' : ''}<span class={{ alarm: standing === 'failed' }}>
        {count.toLocaleString()}
        {standing}
      </span>
    {/each}
  </p>
  {#if grid.rows.length > pageSize}
    <input
      type="search"
      placeholder="Find an item"
      aria-label="Find an item"
      bind:value={filter}
      oninput={() => moveTo(0)}
    />
  {/if}
</div>
{#if page.length > 0}
  <div class="scroller">
    <table
      class={{ tiles: columns.length === 0 }}
      role="grid"
      aria-label="Items of {tree.nameOf(loop.id)}"
      bind:this={table}
      {onkeydown}
    >
      {#if columns.length > 0}
        <thead class="soft small">
          <tr>
            <th scope="col">Item</th>
            {#each columns as { key, name } (key)}<th scope="col">{name}</th>{/each}
          </tr>
        </thead>
      {/if}
      <tbody>
        {#each page as each, place (each.item.id)}
          <tr>
            <td>{@render cell(each, each.item, first + place, 0)}</td>
            {#each columns as { key }, column (key)}
              <td>{@render cell(each, cellOf(tree, each.item, key), first + place, column + 1)}</td>
            {/each}
          </tr>
        {/each}
      </tbody>
    </table>
  </div>
{:else}
  <p class="soft">No item matches.</p>
{/if}
{#if rows.length > pageSize}
  <div class="row small pages">
    <span class="grow soft" aria-live="polite">
      {(first + 1).toLocaleString()} to {(first + page.length).toLocaleString()} of {rows.length.toLocaleString()}
    </span>
    <button class="button" aria-disabled={first === 0} onclick={() => moveTo(first - pageSize)}>
      Previous
    </button>
    <button
      class="button"
      aria-disabled={first + pageSize >= rows.length}
      onclick={() => moveTo(first + pageSize)}
    >
      Next
    </button>
  </div>
{/if}

<style>
  .alarm {
    color: var(--red);
    font-weight: 600;
  }
  .counts {
    min-width: min(100%, 160px);
  }
  input {
    flex: 0 1 200px;
    min-height: 28px;
    padding-block: 2px;
  }
  .scroller {
    position: relative;
    overflow-x: auto;
  }
  table {
    border-spacing: 2px;
  }
  th {
    min-width: clamp(48px, 11cqi, 120px);
    padding: 0 8px;
    font-weight: 550;
    overflow-wrap: normal;
  }
  td {
    padding: 0;
  }
  :is(th, td):first-child {
    position: sticky;
    left: 0;
    z-index: 1;
    background: var(--card);
    text-align: left;
  }
  td button {
    display: flex;
    gap: 8px;
    align-items: center;
    justify-content: center;
    width: 100%;
    min-height: 28px;
    padding-inline: 8px;
    border-radius: 4px;
    background: color-mix(in srgb, var(--tint, var(--edge)) 11%, var(--card));
    outline-offset: -2px;
  }
  td:first-child button {
    justify-content: start;
    max-width: min(280px, 45cqi);
  }
  table:not(.tiles) td:first-child button {
    padding-right: 20px;
    background: none;
  }
  td button > span {
    overflow: hidden;
    text-overflow: ellipsis;
    white-space: nowrap;
  }
  td button:hover {
    box-shadow: inset 0 0 0 1px var(--edge);
  }
  td button[aria-pressed='true'] {
    box-shadow: inset 0 0 0 2px var(--text);
  }
  td button[aria-disabled] {
    background: none;
    cursor: default;
  }
  .completed {
    --tint: var(--green);
  }
  .failed {
    --tint: var(--red);
  }
  .running {
    --tint: var(--blue);
  }
  .awaiting_input,
  .paused,
  .completed_with_failures {
    --tint: var(--amber);
  }
  .tiles,
  .tiles :is(tr, td) {
    display: block;
  }
  .tiles tbody {
    display: grid;
    grid-template-columns: repeat(auto-fill, minmax(130px, 1fr));
    gap: 3px;
  }
  .pages {
    gap: 6px;
  }
  .pages .button {
    min-height: 28px;
    padding-block: 2px;
  }
</style>
