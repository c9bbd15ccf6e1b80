<!--
@component
Why an ended run did not complete, with the steps that are to blame.
-->
<script lang="ts">
  import type { Failure } from '#protocol/errors';
  import Message from '../Message.svelte';
  import { getRunContext } from '../run-context';
  import { withoutEscapes } from '../run-log';
  import type { RunSession } from '../run-session';
  import FailureList from './FailureList.svelte';
  import { culpritsWithin } from './failures';

  let { session, error, hasFailed }: { session: RunSession; error: Failure; hasFailed: boolean } = $props();
  const { linksRuns, toleratedSteps } = getRunContext();
  const { present: tree, revision } = $derived($session);
  const steps = $derived(revision > 0 ? culpritsWithin(tree, '', toleratedSteps()) : []);
  const message = $derived(withoutEscapes(error.message));
  // The facts of a lone culprit have its message, or else its exit code.
  const isSaidAlready = $derived(
    steps.length === 1 &&
      steps.every(
        ({ id, error: own, exitCode }) =>
          error.message === `Step ${id} failed: ${own?.message}` &&
          (own?.code !== 'exit_code' || exitCode !== undefined),
      ),
  );
</script>

{#if steps.length > 0}
  <section class={['notice stack', { bad: hasFailed }]} aria-label="What failed">
    <h2>What failed</h2>
    <FailureList {session} {steps} />
    {#if !isSaidAlready}<p class="lines small">{message}</p>{/if}
  </section>
{:else}
  <!-- Such a message may name the run that holds a lock. -->
  <p class={['notice lines', { bad: hasFailed }]}><Message text={message} {linksRuns} /></p>
{/if}

<style>
  section {
    gap: 10px;
    padding: 16px;
  }
</style>
