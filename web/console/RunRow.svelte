<!--
@component
One run in a list: its state, who started it, and when.
-->
<script lang="ts">
  import { awaitedStart } from '#client/run-notes';
  import type { RunSummary } from '#protocol/api';
  import { hasEnded } from '#protocol/states';
  import type { Snippet } from 'svelte';
  import Badge from '../runner/Badge.svelte';
  import Duration from '../runner/Duration.svelte';
  import { withoutEscapes } from '../runner/run-log';
  import { localTime, wordsFor } from '../runner/words';
  import PlaybookName from './PlaybookName.svelte';

  interface Props {
    run: RunSummary;
    /** The list is of one playbook's runs, so it is not named. */
    omitsPlaybook?: boolean;
    /** What is said of its time, in place of how long it took and when it was created. */
    time?: Snippet;
  }

  let { run, omitsPlaybook = false, time }: Props = $props();
  const state = $derived(run.waits_for_lock ? 'waiting_for_a_lock' : run.state);
  const kind = $derived(run.parent_run_id ? 'sub-run ' : run.rerun_of ? 'rerun ' : '');
</script>

<Badge {state} iconOnly />
<span class="grow">
  {#if !omitsPlaybook}<PlaybookName ref={run.playbook} />{/if}
  <span class="soft small about">
    <code>{run.run_id.slice(0, 8)}</code> · {kind}by {run.actor}
    {#if run.start_at && awaitedStart(run)}· starts {localTime(run.start_at)}{/if}
    {#if run.pause_requested_by}· paused by {run.pause_requested_by}{/if}
    {#if run.cancel_requested_by}· cancel asked by {run.cancel_requested_by}{/if}
    {#if run.abandon_requested_by}· clean-up abandoned by {run.abandon_requested_by}{/if}
  </span>
  {#if run.state === 'failed' && run.error}
    <span class="error small">{withoutEscapes(run.error.message.slice(0, 300))}</span>
  {/if}
</span>
{#if run.cancel_requested_by && !hasEnded(run.state)}
  <Badge state={run.abandon_requested_by ? 'abandoning' : 'cancelling'} />
{/if}
{#if run.pause_requested_by}<Badge state={run.state === 'awaiting_input' ? 'paused' : 'pausing'} />{/if}
{#if run.overdue && !hasEnded(run.state)}<Badge state="overdue" />{/if}
{#if run.has_left_undone}<Badge state="left_undone" />{/if}
<span class="soft small aside">
  {#if time}
    {@render time()}
  {:else}
    {#if run.state !== 'completed'}<span aria-hidden="true">{wordsFor(state)} ·</span>{/if}
    {#if run.started_at}<Duration from={run.started_at} to={run.finished_at} /> ·{/if}
    <time datetime={run.created_at}>{localTime(run.created_at)}</time>
  {/if}
</span>

<style>
  time {
    white-space: nowrap;
  }
  .about {
    display: inline-block;
  }
  .error {
    display: block;
    overflow: hidden;
    color: var(--red);
    text-overflow: ellipsis;
    white-space: nowrap;
  }
</style>
