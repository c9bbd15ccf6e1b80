<!--
@component
Steps that follow one another, or that run side by side. The drawing is nested lists, and all that a shape or a colour
says is said in words too, so a screen reader gets the same flow.
-->
<script lang="ts">
  import type { FlowStep } from '#protocol/flow';
  import { tick } from 'svelte';
  import { SvelteSet } from 'svelte/reactivity';
  import { foldSteps, tally, type FlowPart } from './flow-parts';
  import FlowNode from './FlowNode.svelte';

  interface Props {
    steps: readonly FlowStep[];
    isFolded: boolean;
    isSideBySide?: boolean;
  }

  let { steps, isFolded, isSideBySide = false }: Props = $props();
  /** The folds that have been opened, by the id of their first step. */
  const opened = new SvelteSet<string | undefined>();
  const parts = $derived(
    isFolded
      ? foldSteps(steps).flatMap<FlowPart>((part) =>
          Array.isArray(part) && !opened.has(part[0]?.id) ? [part] : part,
        )
      : steps,
  );

  /** The button goes, so the focus moves to the first step that takes its place. */
  async function open(fold: readonly FlowStep[], button: HTMLElement): Promise<void> {
    const before = button.closest('li')?.previousElementSibling;
    opened.add(fold[0]?.id);
    await tick();
    (before?.nextElementSibling as HTMLElement | null | undefined)?.focus();
  }
</script>

<svelte:element this={isSideBySide ? 'ul' : 'ol'} class={isSideBySide ? 'lanes' : 'sequence'}>
  {#each parts as part, at (Array.isArray(part) ? at : part.id)}
    <li tabindex="-1">
      {#if Array.isArray(part)}
        <button class="plain fold small" onclick={(event) => open(part, event.currentTarget)}>
          Show {tally(part)}
        </button>
      {:else}
        <FlowNode step={part} {isFolded} />
      {/if}
    </li>
  {/each}
</svelte:element>

<style>
  .sequence,
  .lanes {
    list-style: none;
  }
  li {
    position: relative;
    min-width: 0;
    outline: none;
  }
  .sequence > li + li,
  .lanes > li {
    padding-top: 14px;
  }
  /* The line that leads to a step, and its arrowhead. */
  .sequence > li + li::before,
  .lanes > li::before {
    position: absolute;
    top: 0;
    left: 15px;
    width: 9px;
    height: 14px;
    background: var(--edge);
    clip-path: polygon(4px 0, 5px 0, 5px 8px, 8px 8px, 4.5px 14px, 1px 8px, 4px 8px);
    content: '';
  }
  .lanes {
    display: grid;
    grid-template-columns: repeat(auto-fit, minmax(min(100%, 150px), 1fr));
    gap: 8px 0;
    padding-bottom: 8px;
    border-bottom: 2px solid var(--edge);
  }
  /* Each lane hangs from a bar, so lanes that wrap to another row do not seem to follow the first. */
  .lanes > li {
    padding-right: 6px;
    border-top: 2px solid var(--edge);
  }
  .fold {
    width: 100%;
    padding: 6px 12px;
    border: 1px dotted var(--edge);
    border-radius: 8px;
    color: var(--blue);
  }
</style>
