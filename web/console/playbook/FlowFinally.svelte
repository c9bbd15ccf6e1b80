<!--
@component
The `finally` steps of a run or a group. No arrow leads to them, since they follow a failure or a cancel too.
-->
<script lang="ts">
  import type { FlowStep } from '#protocol/flow';
  import FlowList from './FlowList.svelte';

  let { steps, isFolded, of }: { steps: readonly FlowStep[]; isFolded: boolean; of: string } = $props();
</script>

{#if steps.length > 0}
  <p class="soft small"><span><strong>Finally</strong>, however {of} ends</span></p>
  <FlowList {steps} {isFolded} />
{/if}

<style>
  p {
    display: flex;
    gap: 8px;
    align-items: center;
    margin: 10px 0 6px;
  }
  p::after {
    flex: 1;
    border-top: 1px dashed var(--edge);
    content: '';
  }
</style>
