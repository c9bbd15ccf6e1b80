<!--
@component
Text from a plan or a forecast. What stands between ⟨ and ⟩ is marked, since it is not what will be there.
-->
<script lang="ts">
  import Verbatim from './Verbatim.svelte';

  let { text }: { text: string } = $props();

  const UNKNOWN = /(⟨[^⟨⟩]*⟩)/;
</script>

{#each text.split(UNKNOWN) as part, at (at)}{#if at % 2 === 0}<Verbatim text={part} />{:else}<span>
      <Verbatim text={part} />
    </span>{/if}{/each}

<style>
  span {
    color: var(--blue);
  }
</style>
