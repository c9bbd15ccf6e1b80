<!--
@component
How a playbook's runs have gone, and the latest of them.
-->
<script lang="ts">
  import { localZone } from '#client/local-zone';
  import Listing from '../Listing.svelte';
  import Loaded from '../Loaded.svelte';
  import RunRow from '../RunRow.svelte';
  import { api } from '../server';
  import Trend from './Trend.svelte';

  const PERIODS = [7, 30, 90];
  const RECENT = 5;

  let { ref }: { ref: string } = $props();
  let days = $state(30);
</script>

<Loaded from={() => api.listRuns({ playbook: ref, limit: RECENT })} isLive>
  {#snippet children({ runs })}
    {#if runs.length > 0}
      <section class="card padded stack" aria-label="Trend">
        <div class="row">
          <h2 class="soft grow">Trend</h2>
          <select aria-label="Period" bind:value={days}>
            {#each PERIODS as each (each)}<option value={each}>Last {each} days</option>{/each}
          </select>
        </div>
        {#key days}
          <Loaded from={() => api.getPlaybookStats(ref, { days, timezone: localZone() })} isLive>
            {#snippet children(stats)}<Trend {stats} />{/snippet}
          </Loaded>
        {/key}
      </section>
    {/if}
    <section class="stack tight" aria-label="Recent runs">
      <h2 class="soft">Recent runs</h2>
      <Listing items={runs} hrefOf={({ run_id }) => `/runs/${run_id}`} isSmall>
        {#snippet row(run)}<RunRow {run} omitsPlaybook />{/snippet}
        {#snippet empty()}It has not run yet.{/snippet}
      </Listing>
    </section>
  {/snippet}
</Loaded>

<style>
  select {
    width: auto;
  }
</style>
