<!--
@component
What someone needs to know of one failed step: where it ran, how it ended, its command and its last lines.
-->
<script lang="ts">
  import type { StepView } from '#client/run-view';
  import { splitStepId } from '#protocol/step-path';
  import Excerpt from '../Excerpt.svelte';
  import { shownText, withoutEscapes } from '../run-log';
  import type { RunSession } from '../run-session';
  import RunLink from '../RunLink.svelte';
  import { placeOf } from '../step-place';
  import StepLink from '../StepLink.svelte';

  interface Props {
    session: RunSession;
    step: StepView;
    /** A question names the step, says why it failed, and has its own last lines. */
    asked?: { lines: readonly string[] } | undefined;
  }

  let { session, step, asked }: Props = $props();
  const { present: tree, revision } = $derived($session);
  const place = $derived(placeOf(step, tree));
  const { subrunId } = $derived(splitStepId(step.id));
  const lines = $derived(asked?.lines ?? (revision > 0 ? session.lastLinesOf(step.id) : []));
</script>

<div class="stack tight">
  <p class="row facts">
    {#if !asked}<StepLink id={step.id} path={tree.nameOf(step.id)} name={step.name} />{/if}
    {#if place}<strong>{place}</strong>{/if}
    {#if step.exitCode !== undefined}<span class="code small">exit code {step.exitCode}</span>{/if}
    {#if step.attempt > 1}<span class="soft small">attempt {step.attempt}</span>{/if}
    {#if subrunId}<span class="soft small">in <RunLink noun="sub-run" runId={subrunId} /></span>{/if}
  </p>
  {#if step.error && !asked && step.error.code !== 'exit_code'}
    <p class="fault">{withoutEscapes(step.error.message)}</p>
  {/if}
  <Excerpt label="Failed command" command={step.command} />
  <Excerpt label="Last lines" lines={lines.map(shownText)} />
</div>

<style>
  .facts {
    gap: 0 10px;
  }
  .facts:not(:has(:global(*))) {
    display: none;
  }
  .code {
    padding: 0 8px;
    border: 1px solid currentColor;
    border-radius: 99px;
    color: var(--red);
    font-weight: 600;
    white-space: nowrap;
  }
</style>
