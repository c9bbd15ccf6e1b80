<!--
@component
A playbook in a list: its title in today's catalogue, if that has been read and has one, and its reference.
-->
<script lang="ts" module>
  import type { PlaybookListing } from '#protocol/api';

  let titles = $state.raw(new Map<string, string>());

  export function noteTitles({ playbooks }: PlaybookListing): void {
    titles = new Map(playbooks.map(({ ref, title }) => [ref, title]));
  }
</script>

<script lang="ts">
  let { ref }: { ref: string } = $props();
  const title = $derived(titles.get(ref) ?? ref);
</script>

<strong>{title}</strong>
{#if title !== ref}<span class="soft small">{ref}</span>{/if}

<style>
  strong,
  span {
    margin-right: 6px;
    overflow-wrap: anywhere;
  }
</style>
