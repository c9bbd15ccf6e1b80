<script lang="ts">
  import type { RunSummary } from '#protocol/api';
  import { FAILURE_DAYS, type Overview } from '#protocol/overview';
  import type { Snippet } from 'svelte';
  import Badge from '../../runner/Badge.svelte';
  import { localTime, wordsFor } from '../../runner/words';
  import FirstSteps from '../FirstSteps.svelte';
  import Listing from '../Listing.svelte';
  import Loaded from '../Loaded.svelte';
  import PlaybookName, { noteTitles } from '../PlaybookName.svelte';
  import QuestionRow from '../QuestionRow.svelte';
  import Refusals from '../Refusals.svelte';
  import { relativeTime } from '../relative-time';
  import RunRow from '../RunRow.svelte';
  import { api, internal } from '../server';

  // The overview says so if the server cannot be reached.
  api.listPlaybooks().then(noteTitles, () => undefined);

  const runHref = ({ run_id }: { run_id: string }): string => `/runs/${run_id}`;
</script>

{#snippet section(title: string, hasMore: boolean, links: Record<string, string>, list: Snippet)}
  <section class="stack tight" aria-label={title}>
    <div class="row">
      <h2 class="grow">{title}</h2>
      {#if hasMore}
        <span class="soft small">There are more:</span>
        {#each Object.entries(links) as [label, href] (href)}<a class="small" {href} data-page>
            {label}
          </a>{/each}
      {/if}
    </div>
    {@render list()}
  </section>
{/snippet}

{#snippet underWay(run: RunSummary)}
  <RunRow {run}>
    {#snippet time()}
      {#if run.waits_for_lock}<span aria-hidden="true">
          Waiting for a lock
        </span>{:else if run.started_at}Started {relativeTime(run.started_at)}{:else}Not started yet{/if}
    {/snippet}
  </RunRow>
{/snippet}

<h1>Overview</h1>
<Refusals />
<Loaded from={() => internal.get<Overview>('/overview')} isLive>
  {#snippet children({ has_runs, questions, running, waiting, failed, upcoming })}
    {#snippet questionList()}
      <Listing items={questions.items} hrefOf={runHref} isSmall>
        {#snippet row(item)}<QuestionRow {item} />{/snippet}
        {#snippet empty()}Nothing is waiting for you.{/snippet}
      </Listing>
    {/snippet}
    {#snippet failedList()}
      <Listing items={failed.items} hrefOf={runHref} isSmall>
        {#snippet row(run)}
          <RunRow {run}>
            {#snippet time()}
              {#if run.rerun_state}Rerun {wordsFor(run.rerun_state).toLowerCase()} ·{/if}
              {#if run.finished_at}<time datetime={run.finished_at} title={localTime(run.finished_at)}>
                  {relativeTime(run.finished_at)}
                </time>{/if}
            {/snippet}
          </RunRow>
        {/snippet}
        {#snippet empty()}Nothing has failed, or a rerun has completed whatever did.{/snippet}
      </Listing>
    {/snippet}
    {#snippet runningList()}
      <Listing items={running.items} hrefOf={runHref} row={underWay} isSmall>
        {#snippet empty()}Nothing is running.{/snippet}
      </Listing>
    {/snippet}
    {#snippet waitingList()}<Listing items={waiting.items} hrefOf={runHref} row={underWay} />{/snippet}
    {#snippet upcomingList()}
      <Listing
        items={upcoming.items}
        hrefOf={(next) => ('run_id' in next ? runHref(next) : `/playbooks/${next.playbook}`)}
        isSmall
      >
        {#snippet row(next)}
          <Badge state="pending" iconOnly />
          <span class="grow">
            <PlaybookName ref={next.playbook} />
            <span class="soft small by">
              {'trigger' in next ? `trigger ${next.trigger}` : `by ${next.actor}`}
            </span>
          </span>
          <time class="soft small aside" datetime={next.at}>
            {localTime(next.at)} · {relativeTime(next.at)}
          </time>
        {/snippet}
        {#snippet empty()}Nothing is scheduled.{/snippet}
      </Listing>
    {/snippet}

    {#if has_runs}
      <div class="columns">
        <div class="stack">
          {@render section('Waiting for you', questions.has_more, { Inbox: '/inbox' }, questionList)}
          {@render section(
            `Failed in the last ${FAILURE_DAYS} days`,
            failed.has_more,
            { 'All failed runs': '/runs?status=failed' },
            failedList,
          )}
        </div>
        <div class="stack">
          {@render section(
            'Running',
            running.has_more,
            { Running: '/runs?status=running', Pending: '/runs?status=pending' },
            runningList,
          )}
          {#if waiting.items.length > 0}
            {@render section(
              'Waiting for someone else',
              waiting.has_more,
              { 'All that wait': '/runs?status=awaiting_input' },
              waitingList,
            )}
          {/if}
          {@render section(
            'Scheduled next',
            upcoming.has_more,
            { Triggers: '/triggers', 'Pending runs': '/runs?status=pending' },
            upcomingList,
          )}
        </div>
      </div>
    {:else}
      <FirstSteps />
      {#if upcoming.items.length > 0}
        {@render section('Scheduled next', upcoming.has_more, { Triggers: '/triggers' }, upcomingList)}
      {/if}
    {/if}
  {/snippet}
</Loaded>

<style>
  .columns {
    display: grid;
    gap: 24px;
    align-items: start;
  }
  .columns > .stack {
    gap: 24px;
  }
  .by {
    display: inline-block;
  }
  @media (min-width: 900px) {
    .columns {
      grid-template-columns: 3fr 2fr;
    }
  }
</style>
