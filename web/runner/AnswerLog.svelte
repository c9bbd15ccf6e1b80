<!--
@component
Every answer that the run has had, oldest first, each with its step and its question.
-->
<script lang="ts">
  import { RERUN_QUESTION_ID, type PromptReason } from '#protocol/events';
  import Answers from './Answers.svelte';
  import type { LoggedAnswer } from './run-digest';
  import { withoutEscapes } from './run-log';
  import type { RunSession } from './run-session';
  import StepLink from './StepLink.svelte';

  const PAGE = 20;
  /** The runtime's own questions speak of the run as it was then, which would read as news here. */
  const OCCASIONS: Partial<Record<PromptReason, string>> = {
    failure: 'After it failed',
    recovery: 'After it was interrupted',
    paused: 'At a pause',
    confirm: 'Before it ran',
    undo: 'Whether to undo it',
    freeze: 'In a freeze',
  };

  let { session }: { session: RunSession } = $props();
  let limit = $state(PAGE);
  const { revision, present: tree, isCurrent } = $derived($session);
  const { shown, hidden } = $derived.by(() => {
    const all = revision === 0 ? [] : isCurrent ? session.digest.answers : fromSteps();
    return { shown: all.slice(-limit), hidden: Math.max(0, all.length - limit) };
  });

  /** While the events load, and once they have gone. */
  function fromSteps(): LoggedAnswer[] {
    return [...tree.all()]
      .flatMap(({ id, answers = [] }) => answers.map((answer) => ({ ...answer, stepId: id })))
      .sort((a, b) => Date.parse(a.at) - Date.parse(b.at));
  }
</script>

{#if shown.length > 0}
  <section class="card padded stack tight" aria-label="Answers">
    <h2 class="soft">Answers</h2>
    {#if hidden > 0}
      <div>
        <button class="button" onclick={() => (limit += 10 * PAGE)}>
          Show more of {hidden.toLocaleString()} earlier ones
        </button>
      </div>
    {/if}
    <ol>
      {#each shown as answer, at (hidden + at)}
        {const { stepId, question, reason } = $derived(answer)}
        <li>
          <div>
            {#if stepId === RERUN_QUESTION_ID}
              <b>Before this rerun started</b>
            {:else}
              <StepLink id={stepId} path={tree.nameOf(stepId)} name={tree.get(stepId)?.name} />
              <p class="soft small asked">{OCCASIONS[reason] ?? withoutEscapes(question ?? '')}</p>
            {/if}
          </div>
          <div class="stack tight"><Answers answers={[answer]} /></div>
        </li>
      {/each}
    </ol>
  </section>
{/if}

<style>
  ol {
    list-style: none;
  }
  li {
    display: grid;
    grid-template-columns: minmax(0, 1fr);
    gap: 2px 16px;
    align-items: baseline;
    padding-block: 6px;
  }
  li + li {
    border-top: 1px solid var(--line);
  }
  .asked {
    display: -webkit-box;
    overflow: hidden;
    -webkit-box-orient: vertical;
    -webkit-line-clamp: 2;
    line-clamp: 2;
  }
  @container (min-width: 760px) {
    li {
      grid-template-columns: 293px minmax(0, 1fr);
    }
  }
</style>
