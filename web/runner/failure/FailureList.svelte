<!--
@component
Several failed steps. One is shown in full, and each of the others is one press away.
-->
<script lang="ts">
  import type { StepView } from '#client/run-view';
  import type { RunSession } from '../run-session';
  import { placeOf } from '../step-place';
  import FailureFacts from './FailureFacts.svelte';

  const PAGE = 6;

  let { session, steps }: { session: RunSession; steps: readonly StepView[] } = $props();
  let chosen = $state<string>();
  let limit = $state(PAGE);
  const tree = $derived($session.present);
  const shown = $derived(steps.find(({ id }) => id === chosen) ?? steps[0]);
</script>

{#if steps.length > 1}
  <div class="row others small" role="group" aria-label="Failures">
    <span>{steps.length.toLocaleString()} steps failed:</span>
    {#each steps.slice(0, limit) as step (step.id)}
      <button class="button" aria-pressed={step === shown} onclick={() => (chosen = step.id)}>
        {step.name ?? tree.nameOf(step.id)}
        <span class="soft">{placeOf(step, tree)}</span>
      </button>
    {/each}
    {#if steps.length > limit}
      <button class="button" onclick={() => (limit += 5 * PAGE)}>
        {(steps.length - limit).toLocaleString()} more…
      </button>
    {/if}
  </div>
{/if}
{#if shown}{#key shown.id}<FailureFacts {session} step={shown} />{/key}{/if}

<style>
  .others {
    gap: 6px;
  }
  .button {
    min-height: 26px;
    padding: 1px 8px;
    text-align: left;
    white-space: normal;
  }
  .button[aria-pressed='true'] {
    border-color: var(--red);
    box-shadow: 0 0 0 1px var(--red);
  }
</style>
