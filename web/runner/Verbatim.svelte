<!--
@component
Text in which nothing is hidden: a character that would not show is written as its code, and highlighted.
-->
<script lang="ts">
  import { withControlMarks } from './control-marks';

  let { text }: { text: string } = $props();
</script>

{#each withControlMarks(text) as piece, at (at)}{#if at % 2 === 0}{piece}{:else}<mark
      title="A character that would not show"
    >
      {piece}
    </mark>{/if}{/each}

<style>
  mark {
    border-radius: 3px;
    background: var(--amber);
    color: var(--card);
  }
</style>
