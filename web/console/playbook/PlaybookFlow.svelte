<!--
@component
Draws a playbook's steps as they are written.
-->
<script lang="ts">
  import type { Flow } from '#protocol/flow';
  import Loaded from '../Loaded.svelte';
  import { internal } from '../server';
  import { isLong, tally } from './flow-parts';
  import FlowFinally from './FlowFinally.svelte';
  import FlowList from './FlowList.svelte';

  let { ref }: { ref: string } = $props();
  let showsAll = $state(false);
</script>

<section class="card padded stack" aria-label="Flow">
  <Loaded from={() => internal.get<Flow>(`/playbooks/${encodeURIComponent(ref)}/flow`)}>
    {#snippet children(flow)}
      {const isFolded = $derived(isLong(flow) && !showsAll)}
      <div class="row">
        <h2 class="soft">Flow</h2>
        <span class="soft small grow">{tally([...flow.steps, ...flow.finally])}</span>
        {#if isLong(flow)}
          <button class="plain small" onclick={() => (showsAll = !showsAll)}>
            {showsAll ? 'Fold it' : 'Show it all'}
          </button>
        {/if}
      </div>
      <div>
        <FlowList steps={flow.steps} {isFolded} />
        <FlowFinally steps={flow.finally} {isFolded} of="the run" />
      </div>
    {/snippet}
  </Loaded>
</section>

<style>
  button {
    min-height: 24px;
    color: var(--blue);
  }
  .grow {
    min-width: min(100%, 150px);
  }
</style>
