<!--
@component
The run's loops, one at a time, as a grid. It follows the selected step into another loop.
-->
<script lang="ts">
  import { untrack } from 'svelte';
  import type { RunSession } from '../run-session';
  import { placeOf } from '../step-place';
  import { loopAround, loopToShow } from './loop-grid';
  import LoopGrid from './LoopGrid.svelte';

  /** A loop within a loop has one for each outer item. Those past this many are reached by selecting them. */
  const MOST_OFFERED = 100;

  let { session, selected }: { session: RunSession; selected: string } = $props();
  let chosen = $state<string>();
  let pickedInGrid: string | undefined;
  const { present: tree, revision } = $derived($session);
  const loops = $derived(revision > 0 ? tree.loops() : []);
  const loop = $derived(loops.find(({ id }) => id === chosen) ?? loopToShow(tree, loops));
  const offered = $derived(loops.filter((each, at) => at < MOST_OFFERED || each === loop));

  $effect(() => {
    // A cell may be an inner loop, and a press on it must not take the grid away.
    if (selected === pickedInGrid) return;
    pickedInGrid = undefined;
    const around = untrack(() => loopAround(tree, selected));
    if (around) chosen = around;
  });
</script>

{#if loop}
  <section class="card padded stack" aria-label="Loop">
    <LoopGrid {session} {loop} {selected} onpick={(id) => ([pickedInGrid, chosen] = [id, loop.id])}>
      {#if loops.length > 1}
        <select
          aria-label="Which loop"
          value={loop.id}
          onchange={(event) => (chosen = event.currentTarget.value)}
        >
          {#each offered as each (each.id)}<option value={each.id}>
              {each.name ?? tree.nameOf(each.id)}
              {placeOf(each, tree)}
            </option>{/each}
        </select>
      {:else}
        <h2>{loop.name ?? tree.nameOf(loop.id)}</h2>
      {/if}
    </LoopGrid>
  </section>
{/if}

<style>
  section {
    gap: 8px;
  }
  select {
    width: auto;
    max-width: 100%;
    font-weight: 650;
  }
</style>
