<!--
@component
The playbook's rules that something would break.
-->
<script lang="ts">
  import Disclosure from './Disclosure.svelte';

  interface Props {
    warnings: readonly string[] | undefined;
    /** What would break them, where that is not plain from their place. */
    lead?: string;
    id?: string;
  }

  /** The rest are one click away, so that twenty hosts do not push the buttons off the screen. */
  const AT_ONCE = 3;

  let { warnings: given = [], lead = 'Rule warning', id }: Props = $props();
  const warnings = $derived([...new Set(given)]);
</script>

{#if warnings.length > 0}
  <div class="stack tight" {id}>
    {#each warnings.slice(0, AT_ONCE) as warning, at (at)}
      <p>
        {#if at === 0}<strong class="fault">{lead}:</strong>{/if}
        {warning}
      </p>
    {/each}
    {#if warnings.length > AT_ONCE}
      <Disclosure summary="More warnings">
        {#each warnings.slice(AT_ONCE) as warning, at (at)}<p>{warning}</p>{/each}
      </Disclosure>
    {/if}
  </div>
{/if}

<style>
  div {
    padding: 6px 10px;
    border: 1px solid var(--red);
    border-left-width: 4px;
    border-radius: 6px;
    background: var(--card);
  }
</style>
