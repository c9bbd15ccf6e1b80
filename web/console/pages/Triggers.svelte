<script lang="ts">
  import { messageOf } from '#protocol/errors';
  import type { TriggerListing } from '#protocol/triggers';
  import { onMount } from 'svelte';
  import { api } from '../server';
  import TriggerCard from '../TriggerCard.svelte';

  const REFRESH_MS = 5_000;

  let listing = $state.raw<TriggerListing>();
  let fault = $state<string>();
  /** Loads are numbered, so that one from before a pause cannot overwrite one from after it. */
  let loads = 0;

  async function load(): Promise<void> {
    const turn = ++loads;
    try {
      const found = await api.listTriggers();
      if (turn === loads) [listing, fault] = [found, undefined];
    } catch (error) {
      if (turn === loads) fault = messageOf(error);
    }
  }

  onMount(() => {
    void load();
    const ticker = setInterval(() => document.hidden || load(), REFRESH_MS);
    return () => clearInterval(ticker);
  });
</script>

<h1>Triggers</h1>
{#if fault}<p class="notice bad" role="alert">{fault}</p>{/if}
{#if listing}
  {#if listing.triggers.length > 0}
    <div>
      {#each listing.triggers as trigger (`${trigger.playbook} ${trigger.id}`)}
        <TriggerCard {trigger} onchanged={load} />
      {/each}
    </div>
  {:else}
    <p class="card empty">No valid playbook has a trigger.</p>
  {/if}
{:else if !fault}
  <p class="empty" role="status">Loading…</p>
{/if}

<style>
  div {
    display: grid;
    grid-template-columns: repeat(auto-fill, minmax(min(100%, 480px), 1fr));
    gap: 16px;
  }
</style>
