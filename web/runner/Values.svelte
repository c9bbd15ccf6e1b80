<script lang="ts">
  import type { JsonObject } from '#protocol/json';
  import { valueText } from './words';

  let { values }: { values: JsonObject } = $props();
</script>

<dl>
  {#each Object.entries(values) as [name, value] (name)}
    <dt class="soft">{name}</dt>
    <dd><code class="lines">{valueText(value)}</code></dd>
  {/each}
</dl>

<style>
  dl {
    display: grid;
    grid-template-columns: fit-content(40%) minmax(0, 1fr);
    gap: 2px 16px;
    align-items: baseline;
  }
</style>
