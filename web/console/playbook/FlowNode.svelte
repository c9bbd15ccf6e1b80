<!--
@component
One step of a flow, with its condition, its loop, the steps inside it and its undo.
-->
<script lang="ts">
  import type { FlowStep } from '#protocol/flow';
  import { tally } from './flow-parts';
  import FlowFinally from './FlowFinally.svelte';
  import FlowList from './FlowList.svelte';
  import FlowNode from './FlowNode.svelte';

  const ICONS = {
    step: 'M8 5.5a2.5 2.5 0 1 0 0 5 2.5 2.5 0 0 0 0-5',
    person: 'M8 2.5a2.5 2.5 0 1 0 0 5 2.5 2.5 0 0 0 0-5M3 13.5c0-5 10-5 10 0',
    destructive: 'M8 2.5 14 13H2zM8 6.5v3m0 1.7v.1',
    group: 'M3 4.5h10M3 8h10M3 11.5h10',
    branches: 'M4.5 3v10M8 3v10m3.5-10v10',
    call: 'M4 3v6h9m-3-3 3 3-3 3',
    when: 'm8 2.5 5.5 5.5L8 13.5 2.5 8z',
    loop: 'M13 8a5 5 0 1 1-1.5-3.5L13 6m0-3v3h-3',
    undo: 'M6 3 3 6l3 3M3 6h6.5a3.5 3.5 0 0 1 0 7H7',
  };
  const BRANCHES = { parallel: 'all at once', tools: 'the model calls these in any order' };

  let { step, isFolded, isUndo = false }: { step: FlowStep; isFolded: boolean; isUndo?: boolean } = $props();
  const { id, name, type, target, branches, asks, destructive, when, loop, calls, notes, undo } =
    $derived(step);
  const isBlock = $derived(step.steps.length > 0);
  let isOpen = $derived(!isFolded);
  const facts = $derived(
    [
      branches && BRANCHES[branches],
      !calls && type !== 'group' && type !== 'approval' && type,
      target,
      ...notes,
    ]
      .filter(Boolean)
      .join(' · '),
  );

  function iconOf(): keyof typeof ICONS {
    if (isUndo) return 'undo';
    if (destructive) return 'destructive';
    if (asks) return 'person';
    if (isBlock) return branches ? 'branches' : 'group';
    return calls ? 'call' : 'step';
  }
</script>

{#snippet icon(shape: keyof typeof ICONS)}
  <svg viewBox="0 0 16 16" aria-hidden="true"><path d={ICONS[shape]} /></svg>
{/snippet}

<div
  class={[
    'node',
    { block: isBlock, approval: asks === 'approval', destructive, loop, maybe: when || isUndo },
  ]}
>
  {#if loop}<p class="line soft small">
      {@render icon('loop')}<span>For each {loop}</span>
    </p>{/if}
  {#if when}<p class="line soft small">{@render icon('when')}<span>Only if <code>{when}</code></span></p>{/if}
  <p class="line title">
    {@render icon(iconOf())}
    <span>
      {#if name || !isUndo}<strong>{name ?? id}</strong>{/if}
      {#if isUndo}<span class="mark small">undo</span>{/if}
      {#if asks === 'approval'}<span class="mark amber small">approval</span>{/if}
      {#if destructive}<span class="mark fault small">destructive</span>{/if}
      <span class="soft small facts">
        {#if calls}runs <a href="/playbooks/{calls}" data-page>{calls}</a>{facts && ' ·'}{/if}
        {facts}
      </span>
      {#if isBlock && isFolded}
        <button class="plain small toggle" aria-expanded={isOpen} onclick={() => (isOpen = !isOpen)}>
          {isOpen ? 'Hide' : 'Show'}
          {tally([...step.steps, ...step.finally])}<span class="unseen"> of {name ?? id}</span>
        </button>
      {/if}
    </span>
  </p>
  {#if isBlock && isOpen}
    <div class="inside">
      <FlowList steps={step.steps} {isFolded} isSideBySide={branches !== undefined} />
      <FlowFinally steps={step.finally} {isFolded} of={name ?? id} />
    </div>
  {/if}
  {#if undo}<div class="undo"><FlowNode step={undo} {isFolded} isUndo /></div>{/if}
</div>

<style>
  .node {
    position: relative;
    padding: 6px 11px;
    border: 1px solid var(--tint, var(--edge));
    border-radius: 8px;
    background: var(--card);
    --tint: color-mix(in srgb, var(--edge) 55%, var(--card));
  }
  .block {
    background: color-mix(in srgb, var(--well) 60%, var(--card));
  }
  .approval {
    --tint: var(--amber);
    background: color-mix(in srgb, var(--amber) 7%, var(--card));
  }
  .destructive {
    --tint: var(--red);
  }
  .maybe {
    border-style: dashed;
  }
  .maybe:not(.approval, .destructive) {
    --tint: var(--edge);
  }
  /* A loop is a stack of cards. */
  .loop {
    margin: 0 4px 4px 0;
    box-shadow:
      3px 3px 0 var(--card),
      4px 4px 0 var(--tint);
  }
  .line {
    display: grid;
    grid-template-columns: 16px minmax(0, 1fr);
    gap: 8px;
  }
  svg {
    width: 15px;
    height: 1lh;
    fill: none;
    stroke: var(--soft);
    stroke-width: 1.4;
    stroke-linecap: round;
    stroke-linejoin: round;
  }
  .approval > .title > svg {
    stroke: var(--amber);
  }
  .destructive > .title > svg {
    stroke: var(--red);
  }
  strong,
  .mark,
  .facts {
    margin-right: 4px;
  }
  .mark {
    font-weight: 600;
  }
  .facts {
    display: inline-block;
  }
  .amber {
    color: var(--amber);
  }
  .toggle {
    min-height: 24px;
    color: var(--blue);
  }
  .inside {
    margin: 6px -4px 2px;
  }
  .undo {
    margin: 6px -4px 2px 24px;
  }
</style>
