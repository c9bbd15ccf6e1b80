<!--
@component
Within the question about a failure: the step that failed, or if that is a group or a sub-run, the steps within it that did.
-->
<script lang="ts">
  import type { Prompt } from '#protocol/events';
  import Excerpt from '../Excerpt.svelte';
  import { getRunContext } from '../run-context';
  import { shownText } from '../run-log';
  import type { RunSession } from '../run-session';
  import FailureFacts from './FailureFacts.svelte';
  import FailureList from './FailureList.svelte';
  import { culpritsWithin } from './failures';

  let { session, prompt }: { session: RunSession; prompt: Prompt } = $props();
  const { toleratedSteps } = getRunContext();
  const { present: tree, revision } = $derived($session);
  const step = $derived(revision > 0 ? tree.get(prompt.step_id) : undefined);
  const inner = $derived(revision > 0 ? culpritsWithin(tree, prompt.step_id, toleratedSteps()) : []);
  // The question about an interruption has no lines of its own.
  const lines = $derived(prompt.last_lines ?? (revision > 0 ? session.lastLinesOf(prompt.step_id) : []));
</script>

{#if inner.length > 0}
  <FailureList {session} steps={inner} />
{:else if step}
  <FailureFacts {session} {step} asked={{ lines }} />
{:else}
  <Excerpt label="Last lines" lines={lines.map(shownText)} />
{/if}
