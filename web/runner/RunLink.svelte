<!--
@component
Another run, by the beginning of its id. Where runs have no pages it is only text.
-->
<script lang="ts">
  import { getRunContext } from './run-context';

  let { runId, noun = 'run' }: { runId: string; noun?: string } = $props();
  const { linksRuns } = getRunContext();
</script>

{#if linksRuns}
  <a href="/runs/{runId}" data-page>{noun} {runId.slice(0, 8)}</a>
{:else}
  <span title={runId}>{noun} {runId.slice(0, 8)}</span>
{/if}
