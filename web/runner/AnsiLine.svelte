<!--
@component
One line of output in its colours, which suit the `color-scheme` around it. The words of `search` are marked.
-->
<script lang="ts">
  import { spansOf } from './log/ansi';

  let { text, search = '' }: { text: string; search?: string } = $props();
</script>

{#each spansOf(text, search) as span, at (at)}{#if span.isMatch}<mark class={span.classes}>
      {span.text}
    </mark>{:else}<span class={span.classes} style:color={span.color} style:background={span.background}>
      {span.text}
    </span>{/if}{/each}

<style>
  .bold {
    font-weight: 700;
  }
  .italic {
    font-style: italic;
  }
  .underline {
    text-decoration: underline;
  }
  .struck {
    text-decoration: line-through;
  }
  mark {
    border-radius: 2px;
    background: #f2bd5b;
    color: #0c0e12;
  }
</style>
