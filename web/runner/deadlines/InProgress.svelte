<!--
@component
What a live run is doing now: the steps that work or wait, where they run, and every deadline but those of its questions.
-->
<script lang="ts">
  import type { StepView } from '#client/run-view';
  import type { Deadline } from '#protocol/console';
  import Badge from '../Badge.svelte';
  import Duration from '../Duration.svelte';
  import type { RunSession } from '../run-session';
  import RunLink from '../RunLink.svelte';
  import { placeOf } from '../step-place';
  import StepLink from '../StepLink.svelte';
  import Verbatim from '../Verbatim.svelte';
  import DeadlineNote from './DeadlineNote.svelte';

  const AT_ONCE = 4;
  const LONGEST_COMMAND = 300;

  interface Props {
    session: RunSession;
    deadlines: readonly Deadline[];
    /** A question is open, so a run with nothing else to show is not between two steps. */
    isAsking: boolean;
  }

  let { session, deadlines, isAsking }: Props = $props();
  let showsAll = $state(false);
  const { view, present: tree, isCurrent, revision } = $derived($session);
  const ofRun = $derived(deadlines.filter(({ step_id }) => step_id === ''));
  const rows = $derived.by(() => {
    void revision;
    const live = isCurrent ? [...view.live.values()] : [...tree.all()].filter(isLive);
    const outer = new Set(live.map(({ id }) => tree.parentOf(id)));
    return live
      .map((step) => ({
        step,
        isWorking: !outer.has(step.id) && !step.prompt,
        own: deadlines.filter(
          ({ step_id, kind }) => kind !== 'answer' && (step_id === step.id || step_id === step.subrunId),
        ),
      }))
      .filter(({ step, isWorking, own }) => isWorking || own.length > 0 || (step.subrunId && !step.prompt))
      .sort((a, b) => Number(b.isWorking) - Number(a.isWorking));
  });

  function isLive({ state }: StepView): boolean {
    return state === 'running' || state === 'awaiting_input';
  }
</script>

{#if rows.length + ofRun.length > 0 || (!isAsking && view.state === 'running' && !view.blockedBy)}
  <section class="card stack tight" aria-label="In progress">
    {#each showsAll ? rows : rows.slice(0, AT_ONCE) as { step, isWorking, own } (step.id)}
      {const script = $derived(isWorking ? step.command?.run?.trim() : undefined)}
      <div class="row">
        <Badge state={step.state} iconOnly />
        <StepLink id={step.id} path={tree.nameOf(step.id)} name={step.name} />
        <span>{placeOf(step, tree)}</span>
        {#if step.subrunId}<RunLink noun="sub-run" runId={step.subrunId} />{/if}
        <code class="grow soft">
          {#if script}<Verbatim text={script.slice(0, LONGEST_COMMAND).replaceAll('\n', ' ⏎ ')} />{/if}
        </code>
        {#each own as deadline (deadline.kind)}<span class="small"><DeadlineNote {deadline} /></span>{/each}
        {#if step.startedAt}<span class="soft small"><Duration from={step.startedAt} /></span>{/if}
      </div>
    {:else}
      <!-- The card keeps its height, so that the output below it does not jump at each step. -->
      {#if !isAsking}<p class="row soft">Between steps…</p>{/if}
    {/each}
    {#if rows.length > AT_ONCE}
      <button class="plain more small" aria-expanded={showsAll} onclick={() => (showsAll = !showsAll)}>
        {showsAll ? 'Show fewer' : `Show ${rows.length - AT_ONCE} more in progress`}
      </button>
    {/if}
    {#each ofRun as deadline (deadline.kind)}<p class="small"><DeadlineNote {deadline} /></p>{/each}
  </section>
{/if}

<style>
  section {
    padding: 10px 16px;
    border-left: 3px solid var(--blue);
  }
  .row {
    gap: 0 8px;
    min-height: 24px;
  }
  code {
    overflow: hidden;
    text-overflow: ellipsis;
    white-space: nowrap;
  }
  .more {
    justify-self: start;
    min-height: 24px;
    color: var(--blue);
  }
</style>
