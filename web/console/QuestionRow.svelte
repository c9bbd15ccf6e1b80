<!--
@component
One open question in a list.
-->
<script lang="ts">
  import type { InboxItem } from '#protocol/console';
  import { isRuntimeQuestion, type PromptReason } from '#protocol/events';
  import { callToApprove } from '#protocol/investigation';
  import Answers from '../runner/Answers.svelte';
  import Badge from '../runner/Badge.svelte';
  import DeadlineNote from '../runner/deadlines/DeadlineNote.svelte';
  import { withoutComments } from '../runner/markdown';
  import { withoutEscapes } from '../runner/run-log';
  import { localTime, wordsFor } from '../runner/words';
  import WouldRun from '../runner/WouldRun.svelte';

  const MARKS: Partial<Record<PromptReason, string>> = {
    recovery: 'failed:interrupted',
    failure: 'failed',
    paused: 'paused',
  };

  let { item }: { item: InboxItem } = $props();
  const { playbook, actor, asked_at, expires_at, prompt } = $derived(item);
  const call = $derived(callToApprove(prompt));
</script>

<Badge state={MARKS[prompt.reason] ?? 'awaiting_input'} iconOnly />
<div class="grow">
  {#if prompt.name}<strong class="cut">{prompt.name}</strong>{/if}
  <!-- The runtime's questions end with their warnings, so they are shown whole. -->
  <svelte:element
    this={prompt.name ? 'p' : 'strong'}
    class={isRuntimeQuestion(prompt) || call ? 'whole' : 'cut'}
  >
    {withoutEscapes(call ? (prompt.question.split('\n', 1)[0] ?? '') : prompt.question)}
  </svelte:element>
  {#if call}<WouldRun {call} />{/if}
  {#if prompt.confirm}
    {const { prose, script } = $derived(prompt.confirm)}
    {const shown = $derived(prompt.next_step?.command.run ?? script)}
    {#if shown}<code class="cut">{shown}</code>{:else if prose}<p class="soft cut">
        {withoutComments(prose).replace(/^#+ /gm, '')}
      </p>{/if}
  {/if}
  {#if prompt.description}<p class="soft cut">{prompt.description}</p>{/if}
  {#if expires_at}
    <p class="expiry small">
      <DeadlineNote deadline={{ step_id: prompt.step_id, kind: 'answer', at: expires_at }} />
    </p>
  {/if}
  <span class="soft small"><code>{playbook}</code> · by {actor}</span>
  <Answers answers={prompt.answers ?? []} />
</div>
<span class="soft small aside">{wordsFor(prompt.reason)} · {localTime(asked_at)}</span>

<style>
  .expiry {
    color: var(--amber);
  }
  .whole {
    display: block;
    overflow-wrap: anywhere;
  }
  .cut {
    display: block;
    overflow: hidden;
    text-overflow: ellipsis;
    white-space: nowrap;
  }
</style>
