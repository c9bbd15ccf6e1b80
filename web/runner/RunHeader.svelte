<!--
@component
A run's title and state, and the buttons that pause, export, stop or repeat it.
-->
<script lang="ts">
  import type { PlaybookApi, RunDetail } from '#protocol/api';
  import type { RunAccess } from '#protocol/console';
  import { hasEnded } from '#protocol/states';
  import type { Snippet } from 'svelte';
  import type { HTMLButtonAttributes } from 'svelte/elements';
  import Badge from './Badge.svelte';
  import { download } from './download';
  import Duration from './Duration.svelte';
  import { Action } from './forms/action.svelte';
  import ReadFirst from './forms/ReadFirst.svelte';
  import Message from './Message.svelte';
  import { getRunContext } from './run-context';
  import { standingOf, type RunSession } from './run-session';
  import RunLink from './RunLink.svelte';
  import StopButton from './StopButton.svelte';
  import { localTime } from './words';

  interface Props {
    api: PlaybookApi;
    session: RunSession;
    detail: RunDetail;
    readOnly: boolean;
    access: RunAccess | undefined;
    runActions: Snippet<[HTMLButtonAttributes]> | undefined;
    /** Called when the Pause button has left the page. */
    onpaused(): void;
  }

  let { api, session, detail, readOnly, access, runActions, onpaused }: Props = $props();
  const { linksRuns } = getRunContext();
  const cancelling = new Action();
  const pausing = new Action();
  const exporting = new Action();

  const runId = $derived(detail.run_id);
  const { view, latest, isCurrent, title } = $derived($session);
  const { now, isOver, prompts, canceller, abandoner, pausedBy, isPaused, isOverdue } = $derived(
    standingOf($session),
  );
  // With a live step, it is a sub-run that waits.
  const waitsForLock = $derived(isCurrent && !isOver && Boolean(view.blockedBy) && view.live.size === 0);
  const promptIds = $derived(prompts.map(({ prompt_id }) => prompt_id));
  const standing = $derived([...view.live.keys(), ...promptIds].join());
  const startedAt = $derived(view.startedAt ?? detail.started_at);
  const fault = $derived(cancelling.fault ?? pausing.fault ?? exporting.fault);
  const refusal = $derived(isOver ? access?.rerun : canceller ? access?.abandon : access?.stop);
  const isRefusalInQuestion = $derived(promptIds.some((id) => access?.questions[id]?.any === refusal));
  /** The embedded runner starts no rerun, so it has nothing to say of one. */
  const wouldOffer = $derived(isOver ? runActions !== undefined : !readOnly || linksRuns);

  function pause(): void {
    void pausing.run(async () => {
      await api.pause(runId);
      onpaused();
    });
  }

  function save(): void {
    void exporting.run(async () => download(`run-${runId}.md`, [await api.exportRun(runId)]));
  }
</script>

<header class="row">
  <div class="grow stack tight title">
    <div class="row">
      <h1>{view.title ?? title ?? detail.playbook}</h1>
      <span class="row" role="status">
        <Badge state={waitsForLock ? 'waiting_for_a_lock' : (now?.state ?? detail.state)} />
        {#if now?.left_undone?.length}<Badge state="left_undone" />{/if}
        {#if now?.broken_rules?.length}<Badge state="broken_rules" />{/if}
        {#if canceller && !isOver}<Badge state={abandoner ? 'abandoning' : 'cancelling'} />{/if}
        {#if pausedBy}<Badge state={isPaused ? 'paused' : 'pausing'} />{/if}
        {#if isOverdue}<Badge state="overdue" />{/if}
      </span>
    </div>
    <p class="soft">
      <code>{detail.playbook}</code> · by {detail.actor} ·
      <time datetime={detail.created_at}>{localTime(detail.created_at)}</time>
      {#if detail.parent_run_id}· called by <RunLink runId={detail.parent_run_id} />{/if}
      {#if detail.limit}· limited to <code>{detail.limit}</code>{/if}
      {#if startedAt}· <Duration from={startedAt} to={view.finishedAt ?? latest?.finished_at} />{/if}
    </p>
  </div>
  {#if !isOver && !readOnly && !access?.stop && !abandoner && !pausedBy}
    <ReadFirst isNew={false}>
      {#snippet children(waiting)}<button class="button" {...waiting} onclick={pause}>
          Pause
        </button>{/snippet}
    </ReadFirst>
  {/if}
  <button class="button" onclick={save}>Export</button>
  {#if isOver}
    {#if runActions && !readOnly && !refusal}
      <!-- A run that ends while it is watched puts these where its Cancel button was. -->
      <ReadFirst
        isNew={!hasEnded(detail.state)}
        reason="The run has just ended."
        isAtEnd
        children={runActions}
      />
    {/if}
  {:else if !readOnly && !refusal && !abandoner}
    <StopButton {api} {runId} isCancelling={Boolean(canceller)} {standing} action={cancelling} />
  {/if}
</header>
{#if refusal && wouldOffer && !isRefusalInQuestion}
  <p class="soft small lines">
    You cannot {isOver ? 'run this again' : canceller ? 'abandon its clean-up' : 'pause or cancel this run'}.
    <Message text={refusal} {linksRuns} />
  </p>
{/if}
{#if fault}<p class="notice bad lines" role="alert">{fault}</p>{/if}

<style>
  time {
    white-space: nowrap;
  }
  .title {
    min-width: min(100%, 280px);
  }
</style>
