<script lang="ts">
  import Badge from '../../runner/Badge.svelte';
  import RunPanel from '../../runner/RunPanel.svelte';
  import RerunForm from '../RerunForm.svelte';
  import { api, refresh, runnerApi, visit } from '../server';

  let { runId, readOnly }: { runId: string; readOnly: boolean } = $props();
  /** The rerun whose plan is shown, and the button that asked for it. */
  let rerun = $state.raw<{ from?: { id: string; name: string }; opener: HTMLElement }>();
  /** A failed run shows the plan of its rerun unasked, until that is closed. */
  let offersRerun = $state(true);
  let showsChart = $state(false);
  const loadChart = () => import('../chart/RunChart.svelte');

  function closeRerun(): void {
    rerun?.opener.focus();
    [rerun, offersRerun] = [undefined, false];
  }
</script>

<div class="panel stack">
  <RunPanel
    {api}
    {runId}
    {readOnly}
    {runnerApi}
    linksRuns
    groups={$visit.actor?.groups ?? []}
    cookieUrl=""
    onended={refresh}
  >
    {#snippet runActions(waiting)}
      <button class="button" {...waiting} onclick={(event) => (rerun = { opener: event.currentTarget })}>
        Run again
      </button>
    {/snippet}
    {#snippet outcome(run, hasFailed, access)}
      {const latestRerun = $derived(access?.latest_rerun)}
      {#if latestRerun}
        <p class="row">
          <span>
            It was run again as <a href="/runs/{latestRerun.run_id}" data-page>
              run {latestRerun.run_id.slice(0, 8)}
            </a>
          </span>
          <Badge state={latestRerun.state} />
        </p>
      {/if}
      {#if rerun || (hasFailed && offersRerun && !readOnly && access && !access.rerun && !latestRerun)}
        {#key rerun}
          <RerunForm
            {runId}
            from={rerun?.from}
            wasGuided={run.guided}
            isUnasked={!rerun}
            onclose={closeRerun}
          />
        {/key}
      {/if}
    {/snippet}
    {#snippet stepActions(id, name, isInUndo)}
      {#if !isInUndo}
        <div>
          <button
            class="button"
            onclick={(event) => (rerun = { from: { id, name }, opener: event.currentTarget })}
          >
            Run again from this step
          </button>
        </div>
      {/if}
    {/snippet}
    {#snippet footer(run, revision)}
      <details class="card" bind:open={showsChart}>
        <summary>Statechart</summary>
        {#if showsChart}
          {#await loadChart() then { default: RunChart }}<RunChart {runId} {revision} />{/await}
        {/if}
      </details>
      <p class="row soft small">
        <span>Run <code>{run.run_id}</code></span>
        <span>Version <code>{run.playbook_version.slice(0, 12)}</code></span>
        {#if run.signer}<span title={run.signer.key}>Signed by {run.signer.principal}</span>{/if}
        <a href="/playbooks/{run.playbook}" data-page>Playbook and guide</a>
        {#if run.rerun_of}<a href="/runs/{run.rerun_of}" data-page>The earlier run</a>{/if}
      </p>
    {/snippet}
  </RunPanel>
</div>

<style>
  .panel {
    container-type: inline-size;
  }
  /* The guide stands beside the run, so the page may use more of a wide screen. */
  :global(body:has(.columns.guided)) {
    --page-width: 1640px;
  }
  summary {
    padding: 12px 16px;
    font-weight: 650;
    cursor: pointer;
  }
</style>
