<script lang="ts" generics="Value">
  import { messageOf } from '#protocol/errors';
  import type { Snippet } from 'svelte';

  let { from, children }: { from: Promise<Value>; children: Snippet<[Value]> } = $props();
</script>

{#await from}
  <p class="empty" role="status">Loading…</p>
{:then value}
  {@render children(value)}
{:catch error}
  <p class="notice bad lines" role="alert">{messageOf(error)}</p>
{/await}
