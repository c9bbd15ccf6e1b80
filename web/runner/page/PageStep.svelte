<!--
@component
One step in its place on a page: the block as it is written, and then what the run has made of it.
-->
<script lang="ts">
  import { durationBound } from '#client/elapsed';
  import type { Deadline } from '#protocol/console';
  import type { Snippet } from 'svelte';
  import Answers from '../Answers.svelte';
  import Badge from '../Badge.svelte';
  import DeadlineNote from '../deadlines/DeadlineNote.svelte';
  import Duration from '../Duration.svelte';
  import { withoutEscapes } from '../run-log';
  import type { RunSession } from '../run-session';
  import RunLink from '../RunLink.svelte';
  import Script from '../Script.svelte';
  import { statusOf } from '../step-status';
  import Verbatim from '../Verbatim.svelte';
  import { wordsFor } from '../words';
  import StepOutput from './StepOutput.svelte';
  import { isJustTheBlock } from './surroundings';

  interface Props {
    session: RunSession;
    id: string;
    block: string | undefined;
    /** The step is the text above it. */
    isText: boolean;
    isOver: boolean;
    /** Its own, and those of the steps within it. */
    deadlines: readonly Deadline[];
    /** Shows the step in the list of steps, with all its output. */
    ondetails(): void;
    /** Its open questions, and those of the steps within it. */
    children: Snippet;
  }

  let { session, id, block, isText, isOver, deadlines, ondetails, children }: Props = $props();

  const step = $derived($session.revision > 0 ? $session.present.get(id) : undefined);
  const { state, note } = $derived(
    step && $session.revision > 0
      ? statusOf(step, $session.present)
      : isOver && $session.knowsEveryStep
        ? { state: 'not_reached', note: 'not reached' }
        : { state: 'pending', note: '' },
  );
  const { run: script, ...keys } = $derived(step?.command ?? {});
  const hasRun = $derived(step?.startedAt !== undefined && !step.byHand && step.type !== 'manual');
  const differs = $derived(script !== undefined && !isJustTheBlock(script, block));
  const innerFailures = $derived($session.revision > 0 ? $session.present.failuresWithin(id) : []);
  const isEdited = $derived(
    step?.answers?.some(({ value, reason }) => reason === 'confirm' && value === 'edit'),
  );
  // The script that ran, or would run, is shown already, so the edit that made it is not shown again.
  const shownScript = $derived(step?.prompt?.next_step?.command.run ?? script);
  const answers = $derived(
    (step?.answers ?? []).map((each) =>
      each.value === 'edit' && each.detail?.trim() === shownScript?.trim()
        ? { ...each, detail: undefined }
        : each,
    ),
  );
</script>

<div
  class={['step card stack', state.replace(/:.*/, '')]}
  role="group"
  aria-label="Step {id}"
  tabindex="-1"
  data-step={id}
>
  <div class="row small">
    <Badge {state} iconOnly />
    <span class="grow">
      {#if step?.name}<b>{step.name}</b>{/if}
      <code>{id}</code>
      <span class="soft">
        {[
          note || (step && wordsFor(state).toLowerCase()),
          isText && 'the text above is the step',
          hasRun && step?.command && `on ${step.target}`,
          step && step.attempt > 1 && `attempt ${step.attempt}`,
        ]
          .flatMap((fact) => (fact ? `· ${fact}` : []))
          .join(' ')}
      </span>
    </span>
    {#if hasRun && step?.startedAt}<span class="soft">
        <Duration from={step.startedAt} to={step.finishedAt} bound={durationBound(step)} />
      </span>{/if}
    {#if step}<button class="plain details" aria-label="Details of {id}" onclick={ondetails}>
        Details
      </button>{/if}
  </div>
  {#if step?.subrunId}<p class="small"><RunLink noun="Sub-run" runId={step.subrunId} /></p>{/if}
  {#each deadlines as deadline, at (at)}
    <p class="small">
      {#if deadline.step_id !== id}<code>{$session.present.nameOf(deadline.step_id)}</code>{/if}
      <DeadlineNote {deadline} />
    </p>
  {/each}
  {#if step?.description}<p class="soft lines">{step.description}</p>{/if}
  {#if block !== undefined}<pre class={['lines', { soft: state === 'skipped' || isEdited }]}><Verbatim
        text={block}
      /></pre>{/if}
  {#if hasRun}
    <Script label="What ran" script={differs ? script : undefined} {keys} />
  {/if}
  <StepOutput {session} {id} onmore={ondetails} />
  {#if step?.error && !step.prompt}<p class={state === 'skipped' ? 'soft lines' : 'fault'}>
      {withoutEscapes(step.error.message)}
    </p>{/if}
  {#each innerFailures as inner (inner.id)}
    <p class="fault">
      <code>{$session.present.nameOf(inner.id)}</code>: {withoutEscapes(inner.error?.message ?? '')}
    </p>
  {/each}
  {#if answers.length > 0}<div class="stack tight small"><Answers {answers} opensShown /></div>{/if}
  {@render children()}
</div>

<style>
  .step {
    gap: 8px;
    padding: 8px clamp(6px, 1.5cqi, 12px) 10px;
    border-left: 3px solid var(--state, var(--line));
    border-radius: 6px;
    outline: none;
    scroll-margin: 64px 0 24px;
  }
  .completed {
    --state: var(--green);
  }
  .failed {
    --state: var(--red);
  }
  .running {
    --state: var(--blue);
  }
  .awaiting_input,
  .paused {
    --state: var(--amber);
  }
  .skipped {
    border-style: dashed;
  }
  .row {
    gap: 4px 8px;
  }
  b {
    font-weight: 600;
  }
  pre {
    margin: 0;
    padding: 8px 10px;
    border-radius: 6px;
    background: var(--well);
  }
  .details {
    min-height: 24px;
    color: var(--blue);
  }
</style>
