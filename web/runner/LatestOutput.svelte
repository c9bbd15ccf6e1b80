<!--
@component
The run's last few lines, for a question on a phone, where the output is too far below to be seen with it.
-->
<script lang="ts">
  import { shownText } from './run-log';
  import type { RunSession } from './run-session';

  const LINES = 3;

  let { session }: { session: RunSession } = $props();
  const { lineCount, isCurrent } = $derived($session);
  const latest = $derived(lineCount > 0 && isCurrent ? session.digest.latest : undefined);
</script>

{#if latest}
  <!-- Lines do not wrap, so that those of a step which is still printing do not keep moving the buttons. -->
  <!-- svelte-ignore a11y_no_noninteractive_tabindex (a pane that scrolls must take the keyboard) -->
  <div role="group" aria-label="Latest output" tabindex="0">
    <p class="soft small">Last output, from {session.steps.nameOf(latest.stepId)}</p>
    <pre>{latest.lines.slice(-LINES).map(shownText).join('\n')}</pre>
  </div>
{/if}

<style>
  div {
    padding: 6px 10px;
    overflow-x: auto;
    border: 1px solid var(--line);
    border-radius: 6px;
    background: var(--well);
    white-space: nowrap;
  }
  pre {
    margin: 0;
  }
</style>
