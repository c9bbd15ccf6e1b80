<!--
@component
A card of rows that are links. In a row, `.grow` is the main text, and `.aside` goes below it if the card is narrow.
-->
<script lang="ts" generics="Item">
  import type { Snippet } from 'svelte';

  interface Props {
    items: readonly Item[];
    hrefOf(item: NoInfer<Item>): string;
    row: Snippet<[NoInfer<Item>]>;
    empty?: Snippet;
    /** It is one of several on its page, so it takes little room while it is empty. */
    isSmall?: boolean;
  }

  let { items, hrefOf, row, empty, isSmall = false }: Props = $props();
</script>

{#if items.length > 0}
  <ul class="card">
    {#each items as item, at (at)}<li>
        <a class="row" href={hrefOf(item)} data-page>{@render row(item)}</a>
      </li>{/each}
  </ul>
{:else}
  <p class={['card', isSmall ? 'soft none' : 'empty']}>{@render empty?.()}</p>
{/if}

<style>
  ul {
    overflow: hidden;
    list-style: none;
    container-type: inline-size;
  }
  li + li {
    border-top: 1px solid var(--line);
  }
  a,
  .none {
    padding: 11px 16px;
  }
  a {
    gap: 2px 12px;
    color: inherit;
    text-decoration: none;
    outline-offset: -3px;
  }
  a:hover {
    background: var(--well);
  }
  a :global(.grow) {
    min-width: min(100% - 28px, 200px);
  }
  a > :global(.badge:first-child) {
    align-self: start;
    margin-top: 3px;
  }
  @container (max-width: 520px) {
    a :global(.aside) {
      flex-basis: 100%;
      padding-left: 28px;
    }
  }
</style>
