<script lang="ts">
  import { inLocalZone } from '#client/local-zone';
  import { missText, pauseText } from '#client/trigger-notes';
  import type { PlaybookAccess } from '#protocol/console';
  import type { TriggerStatus } from '#protocol/triggers';
  import Badge from '../runner/Badge.svelte';
  import { Action } from '../runner/forms/action.svelte';
  import { clockTime, valueText } from '../runner/words';
  import { Polled } from '../runner/polled.svelte';
  import { hrefOf } from './address-filters';
  import { api, runnerApi } from './server';

  interface Props {
    trigger: TriggerStatus;
    onchanged(): Promise<void>;
  }

  let { trigger, onchanged }: Props = $props();
  const { playbook, id, type, paused, poll, last_run: run, last_refusal: refusal } = $derived(trigger);
  const action = new Action();
  const access = new Polled(() => runnerApi.get<PlaybookAccess>(`/playbooks/${playbook}/access`), {
    isLive: false,
  });
  let until = $state('');

  function toggle(event: SubmitEvent): void {
    event.preventDefault();
    void action.run(async () => {
      if (paused) await api.resumeTrigger(playbook, id);
      else await api.pauseTrigger(playbook, id, { until: until ? inLocalZone(until) : undefined });
      until = '';
      await onchanged();
    });
  }
</script>

<section class="card padded stack" aria-label="{id} of {playbook}">
  <div class="row">
    <h2>{id}</h2>
    <span class="soft grow about"><a href="/playbooks/{playbook}" data-page>{playbook}</a> · {type}</span>
    <span role="status">
      {#if paused}<Badge state="paused" />{/if}
    </span>
  </div>
  <dl>
    <dt>Fires</dt>
    <dd>
      {trigger.description}
      {#if trigger.schedule}<code class="schedule">{trigger.schedule}</code>{/if}
    </dd>
    {#if paused}
      <dt>Paused</dt>
      <dd>{pauseText(paused, clockTime)}</dd>
    {/if}
    {#if trigger.next_times.length > 0}
      <dt>Next</dt>
      <dd class="times">
        {#each trigger.next_times as time (time)}<span>{clockTime(time)}</span>{/each}
      </dd>
    {/if}
    {#if poll}
      <dt>Read</dt>
      <dd>
        {poll.read_at ? clockTime(poll.read_at) : 'Not yet'}
        {#if poll.value !== undefined}<code class="value">{valueText(poll.value)}</code>{/if}
      </dd>
    {/if}
    {#if poll?.failure}
      <dt>Failing</dt>
      <dd class="lines">Since {clockTime(poll.failure.since)}: {poll.failure.message}</dd>
    {/if}
    <dt>Last run</dt>
    <dd>
      {#if run}
        <a href="/runs/{run.run_id}" data-page>{clockTime(run.created_at)}</a>
        <Badge state={run.state} />
        <a class="small" href={hrefOf('/runs', { playbook, trigger: id })} data-page>All its runs</a>
      {:else}None{/if}
    </dd>
    {#if refusal}
      <dt>Refused</dt>
      <dd class="lines">{clockTime(refusal.refused_at)}: {refusal.error.message}</dd>
    {/if}
    {#if trigger.last_missed}
      <dt>Missed</dt>
      <dd>{missText(type, trigger.last_missed, clockTime)}</dd>
    {/if}
  </dl>
  {#if access.current?.triggers}
    <p class="soft small">{access.current.triggers}</p>
  {:else if access.isSettled}
    <form class="row" onsubmit={toggle}>
      <!-- The second click of a double click would undo the first. -->
      <button class="button" onclick={(event) => event.detail > 1 && event.preventDefault()}>
        {paused ? 'Resume' : 'Pause'}
      </button>
      {#if paused}
        <span class="soft small">What it has dropped is not caught up.</span>
      {:else}
        <label class="row soft small">
          Until (optional) <input type="datetime-local" bind:value={until} />
        </label>
      {/if}
    </form>
  {/if}
  {#if action.fault}<p class="notice bad lines" role="alert">{action.fault}</p>{/if}
</section>

<style>
  .about {
    min-width: min(100%, 200px);
  }
  dl {
    display: grid;
    grid-template-columns: max-content minmax(0, 1fr);
    gap: 6px 16px;
    align-items: baseline;
    margin: 0;
  }
  dt {
    color: var(--soft);
  }
  dd {
    margin: 0;
    overflow-wrap: anywhere;
  }
  .times {
    display: grid;
  }
  .schedule {
    display: inline-block;
    padding-inline: 6px;
    border-radius: 4px;
    background: var(--well);
  }
  .value {
    display: block;
    overflow: hidden;
    text-overflow: ellipsis;
    white-space: nowrap;
  }
  input {
    width: auto;
  }
</style>
