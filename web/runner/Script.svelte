<!--
@component
What a step executes: its script, whole, and below that its other keys, such as the folder and the variables that it
starts with.
-->
<script lang="ts">
  import type { Command } from '#protocol/events';
  import Verbatim from './Verbatim.svelte';
  import { keysToShow } from './words';

  interface Props {
    label: string;
    script: string | undefined;
    keys?: Command;
  }

  const NAMES = new Map([
    ['cwd', 'Folder'],
    ['variables', 'Variables'],
    ['edited_by', 'Edited by'],
  ]);

  let { label, script, keys = {} }: Props = $props();
</script>

{#if script !== undefined}
  <div role="group" aria-label={label}>
    <p class="soft small">{label}</p>
    <pre class="lines"><Verbatim text={script} /></pre>
  </div>
{/if}
{#if keysToShow(keys).length > 0}
  <dl class="small">
    {#each keysToShow(keys) as [key, text] (key)}
      <dt class="soft">{NAMES.get(key) ?? key}</dt>
      <dd><code class="lines"><Verbatim {text} /></code></dd>
    {/each}
  </dl>
{/if}

<style>
  pre {
    margin: 2px 0 0;
    padding: 8px 10px;
    border: 1px solid var(--line);
    border-radius: 6px;
    background: var(--card);
  }
  dl {
    display: grid;
    grid-template-columns: fit-content(40%) minmax(0, 1fr);
    gap: 2px 12px;
    align-items: baseline;
  }
</style>
