<script lang="ts">
  import type { ActorState, Chart, ChartName, RunReplay } from '#protocol/console';
  import { messageOf } from '#protocol/errors';
  import { stringifyJson } from '#protocol/json';
  import { createBrowserInspector } from '@statelyai/inspect';
  import { onMount } from 'svelte';
  import { download } from '../../runner/download';
  import { nextContact } from '../../runner/outage';
  import { getRunContext } from '../../runner/run-context';
  import { internal as serverInternal } from '../server';
  import Diagram from './Diagram.svelte';
  import { InspectorFeed } from './inspector-feed';
  import { statesIn } from './layout';

  /** Some transitions have no event, so a run that has not ended is read this often. */
  const POLL_MS = 1_000;
  const PAUSE_MS = 100;
  /** A state that was read longer ago is not called the present. */
  const FRESH_MS = 3_000;

  let { runId, revision }: { runId: string; revision: number } = $props();
  const internal = getRunContext().guard(serverInternal);
  let charts = $state.raw<Record<ChartName, Chart>>();
  let replay = $state.raw<RunReplay>();
  let present = $state.raw<{ live: readonly ActorState[]; at: number }>();
  let now = $state(Date.now());
  let fault = $state<string>();
  let replayFault = $state<string>();
  /** The frame that the slider is on. Undefined is the present. */
  let place = $state<number>();
  let picked = $state<string>();
  let feed = $state.raw<InspectorFeed>();
  let loaded = $state(-1);
  let [isLoading, isShown] = [false, true];
  let [isReading, readRevision, askedAt] = [false, -1, 0];

  const hasEnded = $derived(present?.live[0]?.isDone === true);
  const isStale = $derived(present !== undefined && !hasEnded && now - present.at > FRESH_MS);
  const frames = $derived(replay?.frames ?? []);
  const frame = $derived(place === undefined ? undefined : frames[place]);
  const actors = $derived.by<readonly ActorState[]>(() => {
    if (place === undefined) return present?.live ?? [];
    const latest = new Map(frames.slice(0, place + 1).map((each) => [each.id, each]));
    return [...latest.values()]
      .filter((each) => !each.isDone || each === frame || each.chart === 'run')
      .toSorted((a, b) => a.id.length - b.id.length);
  });
  const shown = $derived(actors.find(({ id }) => id === (picked ?? frame?.id)) ?? actors.at(-1));

  $effect(() => {
    if (loaded !== revision && !isLoading) void load(revision);
  });
  $effect(() => feed?.update(frames));

  onMount(() => {
    const timer = setInterval(readPresentIfDue, PAUSE_MS);
    void readPresentIfDue();
    return () => {
      isShown = false;
      clearInterval(timer);
    };
  });

  /** The present is read apart from the replay, which takes longer as the run grows. */
  async function readPresentIfDue(): Promise<void> {
    now = Date.now();
    const isDue = readRevision !== revision || now - askedAt >= POLL_MS;
    if (!isDue || isReading || hasEnded || document.hidden) return;
    [isReading, readRevision, askedAt] = [true, revision, now];
    try {
      charts ??= await internal.get('/charts');
      const { live } = await internal.get<Pick<RunReplay, 'live'>>(`/runs/${runId}/actors`);
      [present, fault] = [{ live, at: askedAt }, undefined];
    } catch (error) {
      fault = messageOf(error);
    }
    isReading = false;
  }

  async function load(wanted: number): Promise<void> {
    const began = performance.now();
    isLoading = true;
    try {
      [replay, replayFault] = [await internal.get(`/runs/${runId}/replay`), undefined];
    } catch (error) {
      replayFault = messageOf(error);
      // No event may come to have it read again, so it is when the server is next heard from.
      await nextContact();
      return isShown ? load(revision) : undefined;
    }
    // A long run takes the server a while to replay, so it is asked less often.
    await new Promise((resolve) => setTimeout(resolve, 4 * (performance.now() - began)));
    [isLoading, loaded] = [false, wanted];
  }

  function slide(to: number): void {
    [place, picked] = [to < frames.length ? to : undefined, undefined];
  }

  const nameOf = ({ chart, step }: ActorState): string =>
    chart === 'step' ? step : chart === 'run' ? 'run' : step ? `steps of ${step}` : 'steps';
  const stateOf = ({ value }: ActorState): string =>
    statesIn('', value)
      .filter((id, _, all) => !all.some((other) => other.startsWith(`${id}.`)))
      .map((id) => id.split('.').at(-1))
      .join(', ');
  const caption = $derived(
    frame
      ? `${(place ?? 0) + 1} of ${frames.length}: ${nameOf(frame)}, ${frame.event} → ${stateOf(frame)}`
      : present && isStale
        ? `As of ${new Date(present.at).toLocaleTimeString()}`
        : 'Now',
  );
</script>

<div class="stack padded">
  {#if fault ?? replayFault}<p class="notice bad" role="alert">{fault ?? replayFault}</p>{/if}
  {#if charts && present}
    <div class="row">
      <input
        class="grow"
        type="range"
        min="0"
        max={frames.length}
        value={place ?? frames.length}
        disabled={!replay}
        aria-label="Transition"
        aria-valuetext={caption}
        oninput={(event) => slide(event.currentTarget.valueAsNumber)}
      />
      <span class="caption small">
        {caption}{#if frame}<span class="soft">{` · ${new Date(frame.at).toLocaleTimeString()}`}</span>{/if}
      </span>
    </div>
    {#if replay?.isCut}<p class="soft small">Only the beginning of a run this long can be replayed.</p>{/if}
    <div class="row" role="group" aria-label="Actors">
      {#each actors as actor (actor.id)}
        <button
          class={['button small', { primary: actor === shown }]}
          aria-pressed={actor === shown}
          onclick={() => (picked = actor.id)}
        >
          {nameOf(actor)}: {stateOf(actor)}
        </button>
      {/each}
    </div>
    {#if shown}
      {const chart = $derived(charts[shown.chart])}
      <!-- svelte-ignore a11y_no_noninteractive_tabindex (a pane that scrolls must take the keyboard) -->
      <div class="canvas" role="group" aria-label="Diagram" tabindex="0">
        <Diagram
          {chart}
          label="The {shown.chart} statechart, in {stateOf(shown)}"
          lit={statesIn(shown.chart, shown.value)}
          taken={shown === frame ? frame.edges : []}
        />
      </div>
      <div class="row">
        <button
          class="button"
          onclick={() => download(`${shown.chart}-machine.json`, [stringifyJson(chart.definition, 2)])}
        >
          Download the machine
        </button>
        <button
          class="button"
          onclick={() =>
            (feed = new InspectorFeed(createBrowserInspector({ maxDeferredEvents: Infinity }), charts!))}
        >
          Open in Stately Inspector
        </button>
        <span class="soft small">
          That loads stately.ai, and sends it the names of steps and states. No secret or output is sent.
        </span>
      </div>
    {:else}
      <p class="empty">The run has not started.</p>
    {/if}
  {:else if !fault}
    <p class="empty" role="status">Loading…</p>
  {/if}
</div>

<style>
  .padded {
    border-top: 1px solid var(--line);
  }
  input {
    min-width: 200px;
    height: 24px;
  }
  .caption {
    flex: 0 1 420px;
  }
  .canvas {
    overflow-x: auto;
  }
  .button.small {
    min-height: 28px;
    padding: 2px 10px;
    white-space: normal;
  }
</style>
