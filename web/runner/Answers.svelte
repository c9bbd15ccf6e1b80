<!--
@component
Who answered what and when, what came with the answer, and the comment that they gave.
-->
<script lang="ts">
  import type { RecordedAnswer } from '#protocol/events';
  import ShownForAnswer from './consequences/ShownForAnswer.svelte';
  import Verbatim from './Verbatim.svelte';
  import { clockTime, plainValueText } from './words';

  interface Props {
    answers: readonly RecordedAnswer[];
    /** Offers the consequences that were shown for each. That needs a run's panel around it. */
    opensShown?: boolean;
  }

  let { answers, opensShown = false }: Props = $props();
</script>

{#each answers as { reason, actor, value, comment, detail, consequences_hash, at }, place (place)}
  <p>
    <b>{actor}</b> answered
    {#if value !== undefined}<code><Verbatim text={plainValueText(value)} /></code>{:else}<span class="soft">
        {reason === 'secret' ? 'with a secret' : 'with a value that is not shown'}
      </span>{/if}
    <span class="soft">· <time datetime={at}>{clockTime(at)}</time></span>
    {#if comment}<q class="lines">{comment}</q>{/if}
  </p>
  {#if detail}<pre class="lines"><Verbatim text={detail} /></pre>{/if}
  {#if opensShown && consequences_hash}<ShownForAnswer {actor} hash={consequences_hash} />{/if}
{/each}

<style>
  b {
    font-weight: 600;
  }
  pre {
    margin: 0;
    padding-left: 10px;
    border-left: 2px solid var(--line);
  }
  q {
    display: block;
  }
</style>
