<!--
@component
What a step would execute, with a line for each key.
-->
<script lang="ts">
  import type { Command } from '#protocol/events';
  import Foreseen from './Foreseen.svelte';
  import { keysToShow } from './words';

  let { command }: { command: Command } = $props();
</script>

{#each keysToShow(command) as [key, text] (key)}
  <pre><span class="soft">{key}:</span> <Foreseen text={text.replace(/\n$/, '')} /></pre>
{/each}

<style>
  pre {
    margin: 0;
    white-space: pre-wrap;
  }
</style>
