<!--
@component
Goes on to the run whose id begins with `id`.
-->
<script lang="ts">
  import Loaded from '../Loaded.svelte';
  import { navigate } from '../router.svelte';
  import { internal } from '../server';

  let { id }: { id: string } = $props();
</script>

<Loaded from={() => internal.get<{ run_id: string }>(`/run-ids/${id}`)}>
  {#snippet children({ run_id })}
    <p
      class="empty"
      {@attach () => navigate(`/runs/${run_id}${location.search}${location.hash}`, { replace: true })}
    >
      Loading…
    </p>
  {/snippet}
</Loaded>

<p><a href="/runs?search={id}" data-page>Search the runs for {id}</a></p>
