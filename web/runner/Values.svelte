<script lang="ts">
  import { isJsonObject, type JsonObject } from '#protocol/json';
  import Verbatim from './Verbatim.svelte';
  import { plainValueText, valueText } from './words';

  let { values }: { values: JsonObject } = $props();
</script>

<dl>
  {#each Object.entries(values) as [name, value] (name)}
    <dt class="soft">{name}</dt>
    <dd>
      {#if isJsonObject(value) && Object.keys(value).join() === 'secret_id'}<span
          class="soft"
          title={valueText(value.secret_id ?? '')}
        >
          Kept in the vault
        </span>{:else}<code class="lines"><Verbatim text={plainValueText(value)} /></code>{/if}
    </dd>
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
