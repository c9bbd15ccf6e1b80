<!--
@component
A step's name and path. Pressing it shows the step's record and output.
-->
<script lang="ts">
  import { getRunContext } from './run-context';

  let { id, path, name }: { id: string; path: string; name?: string | undefined } = $props();
  const { showStep } = getRunContext();
</script>

<button class="plain" title="Show its record and output" onclick={() => showStep(id)}>
  {#if name}{name} <code class="soft">{path}</code>{:else}{path}{/if}
</button>

<style>
  button {
    min-height: 24px;
    font-weight: 600;
  }
  button:hover {
    text-decoration: underline;
  }
  code {
    font-weight: 400;
  }
</style>
