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

  function showEnd(pane: HTMLElement): void {
    if (lines) pane.scrollTop = pane.scrollHeight;
  }
</script>

{#if lines?.length || Object.keys(command).length > 0}
  <!-- svelte-ignore a11y_no_noninteractive_tabindex (a pane that scrolls must take the keyboard) -->
  <div class={{ whole: isWhole }} role="group" aria-label={label} tabindex="0" {@attach showEnd}>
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
  .whole {
    max-height: none;
    overflow-wrap: anywhere;
  }
  pre {
    margin: 0;
    white-space: pre-wrap;
  }
</style>
