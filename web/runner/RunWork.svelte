<!--
@component
The body of any run: its loops, its steps beside their output, its answers and its timeline.
-->
<script lang="ts">
  import type { PlaybookApi } from '#protocol/api';
  import { tick, untrack, type Snippet } from 'svelte';
  import AnswerLog from './AnswerLog.svelte';
  import Loops from './loops/Loops.svelte';
  import { standingOf, type RunSession } from './run-session';
  import StepList from './StepList.svelte';
  import Terminal from './Terminal.svelte';
  import Timeline from './timeline/Timeline.svelte';
  import Values from './Values.svelte';

  interface Props {
    api: PlaybookApi;
    runId: string;
    session: RunSession;
    cookieUrl: string | undefined;
    selected: string;
    stepActions: Snippet<[id: string, name: string, isInUndo: boolean]> | undefined;
    /** Below the inputs. */
    children: Snippet;
  }

  let { api, runId, session, cookieUrl, selected = $bindable(), stepActions, children }: Props = $props();
  let steps = $state<HTMLElement>();
  let output = $state<HTMLElement>();
  const { detail, isCurrent, isExpired } = $derived($session);
  const isOver = $derived(standingOf($session).isOver);

  /** Brings the selected step's row and its output into view. */
  export function reveal(): void {
    scrollListTo(steps?.querySelector('[aria-pressed="true"]'));
    output?.scrollIntoView({ block: 'nearest' });
  }

  // A long list opens at the step that is live, or else at one that has failed. It goes there again when the run ends.
  $effect(() => {
    void isOver;
    if (!isCurrent && !isExpired) return;
    void tick().then(() => {
      const last = (marks: string): Element | undefined => [...(steps?.querySelectorAll(marks) ?? [])].at(-1);
      if (!untrack(() => selected))
        scrollListTo(last('.running, .awaiting_input, .paused') ?? last('.failed'));
    });
  });

  /** Only the list scrolls, and not the page around it. */
  function scrollListTo(row: Element | null | undefined): void {
    if (!steps || !row) return;
    const place = row.getBoundingClientRect().top - steps.getBoundingClientRect().top;
    if (place < 0 || place > steps.clientHeight * 0.7) steps.scrollTop += place - steps.clientHeight / 4;
  }
</script>

<Loops {session} {selected} />
<div class="work">
  <div class="stack">
    <section class="card steps" aria-label="Steps" bind:this={steps}>
      <h2 class="soft">Steps</h2>
      <StepList {session} bind:selected actions={stepActions} />
    </section>
    {#if detail && Object.keys(detail.inputs).length > 0}
      <section class="card padded stack tight" aria-label="Inputs">
        <h2 class="soft">Inputs</h2>
        <Values values={detail.inputs} />
      </section>
    {/if}
    {@render children()}
  </div>
  <div class="stack" bind:this={output}><Terminal {api} {runId} {session} {cookieUrl} bind:selected /></div>
</div>
<AnswerLog {session} />
<Timeline {session} />

<style>
  .work {
    display: grid;
    grid-template-columns: minmax(0, 1fr);
    gap: 16px;
    align-items: start;
  }
  .steps {
    max-height: 75vh;
    padding: 8px;
    overflow-y: auto;
  }
  .steps h2 {
    padding: 8px;
  }
  @container (min-width: 760px) {
    .work {
      grid-template-columns: 310px minmax(0, 1fr);
    }
  }
</style>
