<!--
@component
A line for each thing that holds a live run up or is stopping it.
-->
<script lang="ts">
  import {
    abandoningNote,
    awaitedStart,
    cancellingNote,
    cleanUpNote,
    OVERDUE,
    pausingNote,
    WAITING_FOR,
  } from '#client/run-notes';
  import type { RunDetail } from '#protocol/api';
  import Message from './Message.svelte';
  import { standingOf, type RunSession } from './run-session';
  import RunLink from './RunLink.svelte';
  import { clockTime } from './words';

  let { session, detail }: { session: RunSession; detail: RunDetail } = $props();
  const { view, isCurrent } = $derived($session);
  const { now, isOver, canceller, abandoner, pausedBy, isPaused, isOverdue } = $derived(standingOf($session));
  const startAt = $derived(now?.state === 'pending' && !canceller && awaitedStart(detail));
  // The lock may have changed hands since the event that began the wait.
  const holder = $derived(view.blockedBy && isCurrent && !isOver && ($session.lockHolder ?? view.blockedBy));
  const overdueCallers = $derived(
    [...view.live.values()].filter(
      ({ subrunId = '' }) => isCurrent && $session.overdueSubruns.includes(subrunId),
    ),
  );
  const stoppingCallers = $derived(
    [...view.live.values()].flatMap(({ id, subrunId = '' }) => {
      const note = isCurrent && !canceller && $session.stoppingSubruns[subrunId];
      return note ? { id, note } : [];
    }),
  );
</script>

{#if canceller && !isOver}
  <p class="notice" role="status">
    <Message
      text="The run {abandoner
        ? abandoningNote(abandoner)
        : `${cancellingNote(canceller)} ${cleanUpNote(view)}`}"
    />
  </p>
{/if}
{#if startAt}<p class="notice">
    The run starts at {clockTime(startAt)}. It can be cancelled until then.
  </p>{/if}
{#if pausedBy}
  <p class="notice" role="status">
    The run {isPaused ? `is paused, as ${pausedBy} asked.` : pausingNote(pausedBy)}
  </p>
{/if}
{#each stoppingCallers as { id, note } (id)}
  <p class="notice">The sub-run of step <code>{session.steps.nameOf(id)}</code> <Message text={note} /></p>
{/each}
{#if isOverdue}<p class="notice">The run is overdue. {OVERDUE}</p>{/if}
{#each overdueCallers as { id } (id)}
  <p class="notice">The sub-run of step <code>{session.steps.nameOf(id)}</code> is overdue. {OVERDUE}</p>
{/each}
{#if $session.waitingFor && !isOver}
  <p class="notice" role="status"><Message text={WAITING_FOR[$session.waitingFor]} /></p>
{/if}
{#if $session.isReconnecting}<p class="notice" role="status">
    The connection is lost. Reconnecting… Nothing will be missed.
  </p>{/if}
{#if holder}
  <p class="notice">
    Waiting for the lock that
    {#if holder === '(hidden)'}a run which you may not read{:else}<RunLink runId={holder} />{/if} holds.
  </p>
{/if}
