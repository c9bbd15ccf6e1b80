<!--
@component
What an ended run took back, and what it left as it is.
-->
<script lang="ts">
  import { WHY_LEFT } from '#client/run-notes';
  import type { UndoReport } from '#protocol/events';
  import type { RunSession } from './run-session';
  import { placeOf } from './step-place';

  const PAGE = 20;

  let { session, undone = [], left = [] }: Partial<UndoReport> & { session: RunSession } = $props();
  let limit = $state(PAGE);
  const revision = $derived($session.revision);
  const hidden = $derived(Math.max(0, undone.length - limit) + Math.max(0, left.length - limit));
</script>

{#snippet step(path: string)}
  {const found = $derived(revision > 0 ? session.steps.atPath(path) : undefined)}
  {const place = $derived(found && placeOf(found, session.steps))}
  {found?.name ?? ''}
  <code>{path}</code>{#if place}{' '}<b>{place}</b>{/if}
{/snippet}

{#if undone.length + left.length > 0}
  <section class="card padded stack" aria-label="Undo">
    {#if undone.length > 0}
      <div class="stack tight">
        <h2 class="soft">Undone</h2>
        <ul>
          {#each undone.slice(0, limit) as path, at (at)}<li>{@render step(path)}</li>{/each}
        </ul>
      </div>
    {/if}
    {#if left.length > 0}
      <div class="stack tight">
        <h2 class="left">Not undone</h2>
        <ul>
          {#each left.slice(0, limit) as { step_id, reason }, at (at)}
            <li>{@render step(step_id)}<span class="soft">: {WHY_LEFT[reason]}.</span></li>
          {/each}
        </ul>
      </div>
    {/if}
    {#if hidden > 0}
      <div>
        <button class="button" onclick={() => (limit += 10 * PAGE)}>
          Show more of {hidden.toLocaleString()} others
        </button>
      </div>
    {/if}
  </section>
{/if}

<style>
  ul {
    padding-left: 22px;
  }
  .left {
    color: var(--amber);
  }
</style>
