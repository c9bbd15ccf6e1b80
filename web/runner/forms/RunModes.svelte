<!--
@component
The boxes that make a new run guided or start it paused, and the reason for starting it in a freeze.
-->
<script lang="ts">
  import Message from '../Message.svelte';

  const GUIDED = 'A step that fails holds the run and asks, unless it has an `on_error` of its own.';
  const STEP_BY_STEP = 'The run starts paused, and shows each step before it runs.';

  interface Props {
    guided: boolean;
    step: boolean;
    freezeReason: string;
    isFrozen: boolean;
    /** The boxes stand in one row, and what they mean is in their tooltips. */
    isBrief?: boolean;
  }

  let {
    guided = $bindable(),
    step = $bindable(),
    freezeReason = $bindable(),
    isFrozen,
    isBrief = false,
  }: Props = $props();
  const id = $props.id();
</script>

<div class={isBrief ? 'row' : 'stack tight'}>
  <div title={isBrief ? GUIDED : undefined}>
    <label><input type="checkbox" bind:checked={guided} aria-describedby="{id}-guided" />Guided</label>
    <p class="soft small" id="{id}-guided" hidden={isBrief}><Message text={GUIDED} /></p>
  </div>
  <div title={isBrief ? STEP_BY_STEP : undefined}>
    <label><input type="checkbox" bind:checked={step} aria-describedby="{id}-step" />Step by step</label>
    <p class="soft small" id="{id}-step" hidden={isBrief}>{STEP_BY_STEP}</p>
  </div>
  {#if isFrozen}
    <div class="stack tight">
      <label for="{id}-freeze">Reason to override the freeze</label>
      <input id="{id}-freeze" type="text" autocomplete="off" bind:value={freezeReason} />
    </div>
  {/if}
</div>

<style>
  label {
    display: flex;
    gap: 8px;
    align-items: baseline;
    min-height: 24px;
    font-weight: 550;
  }
</style>
