<script lang="ts">
  import { onMount } from 'svelte';
  import Listing from '../Listing.svelte';
  import QuestionRow from '../QuestionRow.svelte';
  import { refresh, visit } from '../server';

  onMount(refresh);
</script>

<h1>Inbox</h1>
{#if $visit.fault}<p class="notice bad" role="alert">{$visit.fault}</p>{/if}
<Listing items={$visit.inbox ?? []} hrefOf={({ run_id }) => `/runs/${run_id}`}>
  {#snippet row(item)}<QuestionRow {item} />{/snippet}
  {#snippet empty()}Nothing is waiting for you.{/snippet}
</Listing>
{#if $visit.isInboxCut && $visit.inbox?.length}
  <p class="notice">
    These are the newest {$visit.inbox.length.toLocaleString('en')}. The older ones are among the
    <a href="/runs?status=awaiting_input" data-page>runs that wait</a>.
  </p>
{/if}
