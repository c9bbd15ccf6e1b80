<!--
@component
What one answer sets off, in a pane that scrolls. Where the list stops is said below it, and so is always in sight.
-->
<script lang="ts">
  import {
    ASSUMES_SUCCESS,
    isLaterTurn,
    marksOf,
    MODEL_GOES_ON,
    omittedNote,
    OTHERS_GO_ON,
    repeatsNote,
    stopsNote,
    UNKNOWN_VALUES,
    untilNote,
    withoutGuessedCalls,
  } from '#client/consequence-notes';
  import { WHY_LEFT } from '#client/run-notes';
  import type { Consequence } from '#protocol/consequences';
  import Foreseen from '../Foreseen.svelte';
  import ForeseenCommand from '../ForeseenCommand.svelte';
  import Message from '../Message.svelte';

  interface Props {
    label: string;
    consequence: Consequence;
    /** Asks for every step, where that can still be had. */
    onall?: (() => void) | undefined;
  }

  let { label, consequence, onall }: Props = $props();
  const { steps, stops, left, omitted, others_go_on } = $derived(withoutGuessedCalls(consequence));
  const isSummary = $derived(omitted > 0 || steps.some(({ repeats }) => repeats));
  const hasUnknowns = $derived(
    steps.some(({ target, command }) => [target, ...Object.values(command)].join().includes('⟨')),
  );
  let pane = $state<HTMLElement>();

  /** The button leaves the page once the list has come, so the list takes its focus. */
  function showAll(): void {
    pane?.focus({ preventScroll: true });
    onall?.();
  }
</script>

<div class="stack tight">
  {#if stops.length + steps.length + left.length > 0}
    <!-- svelte-ignore a11y_no_noninteractive_tabindex (a pane that scrolls must take the keyboard) -->
    <div class="pane stack tight" role="group" aria-label={label} tabindex="0" bind:this={pane}>
      {#if stops.length > 0}<p><strong>{stopsNote(consequence)}</strong></p>{/if}
      {#if steps.length > 0}
        <ol class="stack tight">
          {#each steps as step, at (at)}
            <li>
              <strong>{step.name ?? step.step_id}</strong>
              {#if step.name}<code class="soft">{step.step_id}</code>{/if}
              <span class="small">
                <span class="soft">{step.type}</span>
                {#if !step.omits_target}<span class="soft">on</span> <Foreseen text={step.target} />{/if}
              </span>
              {#each marksOf(step) as mark (mark)}
                {' '}<span class={['mark small', { fault: mark === 'destructive' || mark === 'would fail' }]}>
                  {mark}
                </span>
              {/each}
              {#if isLaterTurn(step)}<p class="small">{MODEL_GOES_ON}</p>{/if}
              <ForeseenCommand command={step.command} />
              {#if step.would_fail}<p class="fault small"><Message text={step.would_fail} /></p>{/if}
              {#if step.repeats}<p class="small repeats">{repeatsNote(step)}</p>{/if}
            </li>
          {/each}
        </ol>
      {/if}
      {#each left as { step_id, reason }, at (at)}
        <p class="small"><b class="left">Not undone:</b> <code>{step_id}</code>: {WHY_LEFT[reason]}.</p>
      {/each}
    </div>
  {/if}
  <p>
    {omittedNote(consequence) ?? ''}
    <Message text={untilNote(consequence)} />
    {#if isSummary && onall}
      <button class="plain all" data-only-reads onclick={showAll}>Show every step</button>
    {/if}
  </p>
  {#if steps.length > 0 || others_go_on}
    <p class="soft small">
      {#if steps.length > 0}{ASSUMES_SUCCESS}{/if}
      {#if hasUnknowns}{UNKNOWN_VALUES}{/if}
      {#if others_go_on}{OTHERS_GO_ON}{/if}
    </p>
  {/if}
</div>

<style>
  .pane {
    max-height: clamp(160px, 32vh, 360px);
    padding: 8px 10px;
    overflow-y: auto;
    border: 1px solid var(--line);
    border-radius: 6px;
    /* Phones hide scrollbars, so a shadow says that there is more below. The first layer covers it at the end. */
    background:
      linear-gradient(transparent, var(--well) 40%) bottom / 100% 32px no-repeat local,
      linear-gradient(transparent, color-mix(in srgb, var(--edge) 60%, transparent)) bottom / 100% 16px
        no-repeat,
      var(--well);
  }
  @container (max-width: 560px) {
    .pane {
      max-height: 140px;
    }
  }
  ol {
    list-style: none;
  }
  .mark {
    padding: 0 6px;
    border: 1px solid currentColor;
    border-radius: 99px;
    white-space: nowrap;
  }
  .repeats,
  .left {
    color: var(--amber);
    font-weight: 600;
  }
  .all {
    min-height: 24px;
    color: var(--blue);
    text-decoration: underline;
  }
</style>
