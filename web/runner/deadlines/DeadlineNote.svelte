<!--
@component
One deadline as a sentence, with its time and a countdown.
-->
<script lang="ts">
  import { durationText } from '#client/elapsed';
  import type { Deadline } from '#protocol/console';
  import { currentTime } from '../clock';
  import { clockTime } from '../words';

  const WHAT_HAPPENS: Record<Deadline['kind'], string> = {
    run: 'The run times out',
    clean_up: 'The clean-up is given up',
    timeout: 'Times out',
    answer: 'With no answer, this fails',
    sleep: 'Sleep ends',
    attempt: 'Tries again',
  };

  let { deadline }: { deadline: Deadline } = $props();
  const { kind, at, left_ms = 0, step_id } = $derived(deadline);
  const what = $derived(kind === 'run' && step_id ? 'Its sub-run times out' : WHAT_HAPPENS[kind]);
  const isToday = $derived(at && new Date(at).toDateString() === new Date(currentTime()).toDateString());
  const lengthOf = (ms: number): string => (ms < 60_000 ? `${Math.ceil(ms / 1000)}s` : durationText(ms));
</script>

<span>
  {#if at}
    {const left = $derived(Date.parse(at) - currentTime())}
    {what} at <time datetime={at}>{isToday ? new Date(at).toLocaleTimeString() : clockTime(at)}</time>,
    <b>{left > 0 ? `in ${lengthOf(left)}` : 'which is due'}</b>.
  {:else}
    {what} after <b>{lengthOf(left_ms)}</b> more of work. That clock is stopped.
  {/if}
</span>

<style>
  span {
    font-variant-numeric: tabular-nums;
  }
  b {
    font-weight: 600;
    white-space: nowrap;
  }
</style>
