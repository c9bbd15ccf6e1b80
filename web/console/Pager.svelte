<!--
@component
The links below one page of a list that is newest first.
-->
<script lang="ts">
  import { hrefOf, type Filters } from './address-filters';

  interface Props {
    path: string;
    filters: Filters;
    /** The cursor of the next page. */
    next: string | null | undefined;
    /** What is listed, in the plural. */
    noun: string;
  }

  let { path, filters, next, noun }: Props = $props();
</script>

{#if next || filters.cursor}
  <div class="row">
    {#if filters.cursor}
      <a class="button" href={hrefOf(path, { ...filters, cursor: '' })} data-page>Newest {noun}</a>
    {/if}
    {#if next}<a class="button" href={hrefOf(path, { ...filters, cursor: next })} data-page>
        Older {noun}
      </a>{/if}
  </div>
{/if}
