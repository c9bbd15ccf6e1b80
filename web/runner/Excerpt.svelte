<!--
@component
A command or some output, as text. A long one scrolls, so that it does not push the buttons below it off the screen.
-->
<script lang="ts">
  import type { Command } from '#protocol/events';
  import Verbatim from './Verbatim.svelte';
  import { keysToShow } from './words';

  interface Props {
    label: string;
    command?: Command;
    /** The pane opens at the last of them. */
    lines?: readonly string[];
    /** It never scrolls, since all of it must be seen. */
    isWhole?: boolean;
  }

  let { label, command = {}, lines, isWhole = false }: Props = $props();

  /** The pane's padding, which holds nothing to read. */
  const PADDING_PX = 8;
  let hasMoreBelow = $state(false);

  function lookBelow({ scrollHeight, clientHeight, scrollTop }: HTMLElement): void {
    hasMoreBelow = scrollHeight - clientHeight - scrollTop > PADDING_PX;
  }

  function watch(pane: HTMLElement): () => void {
    // A longer command may not change the pane's size, so this is attached again for each.
    void command;
    if (lines) pane.scrollTop = pane.scrollHeight;
    const size = new ResizeObserver(() => lookBelow(pane));
    size.observe(pane);
    return () => size.disconnect();
  }
</script>

{#if lines?.length || Object.keys(command).length > 0}
  <!-- svelte-ignore a11y_no_noninteractive_tabindex (a pane that scrolls must take the keyboard) -->
  <div
    class={{ whole: isWhole, more: hasMoreBelow }}
    role="group"
    aria-label={label}
    tabindex="0"
    onscroll={({ currentTarget }) => lookBelow(currentTarget)}
    {@attach watch}
  >
    {#each keysToShow(command) as [key, text] (key)}<pre><span class="soft">{key}:</span> <Verbatim
          {text}
        /></pre>{/each}
    {#if lines}<pre>{lines.join('\n')}</pre>{/if}
  </div>
{/if}

<style>
  div {
    max-height: 260px;
    padding: 8px 10px;
    overflow-y: auto;
    border: 1px solid var(--line);
    border-radius: 6px;
    background: var(--well);
  }
  /* On a phone the question and its buttons must fit on the screen with it. */
  @container (max-width: 560px) {
    div {
      max-height: 98px;
    }
  }
  /* A phone shows no scrollbar, and the hidden line may be the one that deletes. The margins keep this from adding height. */
  .more::after {
    content: 'Scroll for the rest ▾';
    display: block;
    position: sticky;
    bottom: -8px;
    margin: -10px -10px -8px;
    padding-inline: 10px;
    font-size: 12px;
    line-height: 18px;
    text-align: right;
    background: var(--line);
  }
  .whole {
    max-height: none;
    overflow-wrap: anywhere;
  }
  pre {
    margin: 0;
    white-space: pre-wrap;
  }
</style>
