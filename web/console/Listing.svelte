<script lang="ts" generics="Item">
  import type { Snippet } from 'svelte';

  interface Props {
    items: readonly Item[];
    hrefOf(item: Item): string;
    row: Snippet<[Item]>;
    empty?: Snippet;
  }

  let { items, hrefOf, row, empty }: Props = $props();
</script>

{#if items.length > 0}
  <ul class="card">
    {#each items as item, at (at)}<li>
        <a class="row" href={hrefOf(item)} data-page>{@render row(item)}</a>
      </li>{/each}
  </ul>
{:else}
  <p class="card empty">{@render empty?.()}</p>
{/if}

<style>
  ul {
    overflow: hidden;
    list-style: none;
  }
  li + li {
    border-top: 1px solid var(--line);
  }
  a {
    padding: 12px 16px;
    color: inherit;
    text-decoration: none;
    outline-offset: -3px;
  }
  a:hover {
    background: var(--well);
  }
  a :global(.grow) {
    min-width: min(100%, 200px);
  }
</style>
