<!--
@component
The end of what a step on a page has printed. It follows new lines unless it has been scrolled back.
-->
<script lang="ts">
  import AnsiLine from '../AnsiLine.svelte';
  import type { RunSession } from '../run-session';

  /** A page has many of these panes. The run's own output pane has every line. */
  const MOST_LINES = 200;

  let { session, id, onmore }: { session: RunSession; id: string; onmore(): void } = $props();
  let pane = $state<HTMLElement>();
  /** How many lines there were when it was scrolled back. Those stay, so that they do not slide away as they are read. */
  let heldAt = $state<number>();

  const count = $derived($session.lineCount > 0 ? session.printedBy(id).length : 0);
  const end = $derived(heldAt ?? count);
  const first = $derived(Math.max(0, end - MOST_LINES));
  const lines = $derived(session.printedBy(id).slice(first, end));
  const unfinished = $derived(
    [...$session.view.live.values()]
      .filter((step) => session.steps.isWithin(step.id, id))
      .flatMap(({ partial }) => [partial.stdout, partial.stderr].flatMap((text) => text || [])),
  );

  $effect(() => {
    void [lines, unfinished];
    if (pane && heldAt === undefined) pane.scrollTop = pane.scrollHeight;
  });

  function onscroll(): void {
    if (pane) heldAt = pane.scrollTop >= pane.scrollHeight - pane.clientHeight - 2 ? undefined : end;
  }
</script>

{#if count + unfinished.length > 0}
  <!-- svelte-ignore a11y_no_noninteractive_tabindex (a pane that scrolls must take the keyboard) -->
  <div
    class="pane"
    role="log"
    aria-live="off"
    aria-label="Output of {id}"
    tabindex="0"
    bind:this={pane}
    {onscroll}
  >
    {#each lines as { kind, text }, at (first + at)}
      <div class="line {kind}"><AnsiLine {text} /></div>
    {/each}
    {#each unfinished as text, at (at)}<div class="line"><AnsiLine {text} /></div>{/each}
  </div>
  {#if count > MOST_LINES}
    <div><button class="button" onclick={onmore}>Show all {count.toLocaleString()} lines</button></div>
  {/if}
{/if}

<style>
  .pane {
    max-height: 316px;
    padding: 8px 0;
    overflow: auto;
    overflow-anchor: none;
    border-radius: 6px;
    background: #0f1218;
    color: #dde2ea;
    color-scheme: dark;
    font: 12.5px/20px var(--mono);
  }
  .line {
    min-height: 20px;
    padding: 0 10px 0 8px;
    border-left: 2px solid transparent;
    white-space: pre-wrap;
  }
  .stderr {
    border-color: #f2bd5b;
  }
  .start,
  .note {
    color: #a0a9b8;
  }
  .line.fault {
    color: #ff8d92;
  }
</style>
