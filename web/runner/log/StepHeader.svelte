<!--
@component
The line above a step's output, which says whose it is and folds it.
-->
<script lang="ts">
  import { durationBound } from '#client/elapsed';
  import { argumentsText } from '#protocol/investigation';
  import Badge from '../Badge.svelte';
  import Duration from '../Duration.svelte';
  import type { RunSession } from '../run-session';
  import { placeOf } from '../step-place';
  import { statusOf } from '../step-status';
  import type { Block } from './layout';
  import type { LogView } from './log-view.svelte';

  interface Props {
    session: RunSession;
    log: LogView;
    block: Block;
    isNarrow: boolean;
    ontoggle(): void;
  }

  let { session, log, block, isNarrow, ontoggle }: Props = $props();

  const step = $derived(log.stepOf(block.step));
  const state = $derived(step && statusOf(step, $session.present).state);
  const path = $derived(session.steps.nameOf(block.step));
  const facts = $derived(
    [
      step?.name && path,
      step?.args !== undefined && argumentsText(step.args),
      step && step.attempt > 1 && `attempt ${step.attempt}`,
    ].filter(Boolean),
  );
  const place = $derived(step && placeOf(session.steps.get(block.step) ?? step, session.steps));
  const count = $derived(block.places.length);
  const isEmpty = $derived(count + block.unfinished.length === 0);
  const canFold = $derived(!isEmpty && !log.listsMatches);
  const isOpen = $derived(block.fold !== 'folded');
</script>

{#snippet content()}
  <svg class={['arrow', { open: isOpen, absent: !canFold }]} viewBox="0 0 16 16" aria-hidden="true">
    <path d="m6 4 4 4-4 4" />
  </svg>
  {#if state}<Badge {state} iconOnly />{/if}
  <span class="what">
    <b>{step?.name ?? path}</b>
    <span class="about">
      {#if place}<span class="place">{place}</span>{/if}
      {facts.join(' · ')}
    </span>
  </span>
  <span class="sizes">
    <span>
      {#if log.listsMatches}{count.toLocaleString()} found
      {:else if count > 0}{count.toLocaleString()} {count === 1 ? 'line' : 'lines'}
      {:else if isEmpty}no output{/if}
    </span>
    <span class="took">
      {#if step?.startedAt}<Duration
          from={step.startedAt}
          to={step.finishedAt}
          bound={durationBound(step)}
        />{/if}
    </span>
  </span>
{/snippet}

{#if canFold}
  <button class={['plain header', { narrow: isNarrow }]} aria-expanded={isOpen} onclick={ontoggle}>
    {@render content()}
  </button>
{:else}
  <div class={['header', { narrow: isNarrow }]}>{@render content()}</div>
{/if}

<style>
  .header {
    display: flex;
    gap: 6px;
    align-items: center;
    width: 100%;
    height: 100%;
    min-height: 0;
    padding: 0 12px 0 6px;
    border-bottom: 1px solid #0f1218;
    outline-offset: -2px;
    background: #1a202b;
    font:
      12.5px/18px system-ui,
      sans-serif;
    white-space: nowrap;
  }
  button.header:hover {
    background: #232935;
  }
  .arrow {
    flex: none;
    width: 16px;
    fill: none;
    stroke: #a0a9b8;
    stroke-width: 1.5;
    stroke-linecap: round;
    stroke-linejoin: round;
  }
  .open {
    rotate: 90deg;
  }
  .absent {
    visibility: hidden;
  }
  .what,
  .sizes {
    display: flex;
    column-gap: 8px;
  }
  .what {
    flex: 1;
    min-width: 0;
  }
  b,
  .about {
    overflow: hidden;
    text-overflow: ellipsis;
  }
  b {
    color: #fff;
    font-weight: 600;
  }
  .about {
    flex-shrink: 4;
  }
  .about,
  .sizes {
    color: #a0a9b8;
    font-variant-numeric: tabular-nums;
    text-align: right;
  }
  .about {
    text-align: left;
  }
  .place {
    margin-right: 4px;
    color: #adc8ff;
  }
  .took {
    min-width: 46px;
  }
  .narrow :is(.what, .sizes) {
    flex-direction: column;
  }
</style>
