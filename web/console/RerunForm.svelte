<!--
@component
Shows what a rerun would keep and execute, and starts that rerun or none.
-->
<script lang="ts">
  import type { RerunPlan } from '#protocol/api';
  import { ApiError } from '#protocol/errors';
  import { onMount, untrack } from 'svelte';
  import { Action } from '../runner/forms/action.svelte';
  import ReadFirst from '../runner/forms/ReadFirst.svelte';
  import RunModes from '../runner/forms/RunModes.svelte';
  import Message from '../runner/Message.svelte';
  import { ageText } from '../runner/words';
  import { getRunContext } from '../runner/run-context';
  import PlanSteps from './PlanSteps.svelte';
  import { keepsAny, toExecute, withKeptFolded } from './rerun-plan';
  import { navigate } from './router.svelte';
  import { api as serverApi } from './server';

  interface Props {
    runId: string;
    /** The step to start from, and what the page calls it. */
    from?: { id: string; name: string } | undefined;
    /** Whether the earlier run was, which is how the box starts. */
    wasGuided: boolean;
    /** It is offered beside a failure, so it leaves the focus alone and takes less room. */
    isUnasked: boolean;
    onclose(): void;
  }

  /** Refusals which mean that the plan on screen is no longer the plan. */
  const OUTDATED = new Set(['playbook_changed', 'force_needed', 'already_continued']);
  const NAMED_STEPS = 4;

  let { runId, from, wasGuided, isUnasked, onclose }: Props = $props();
  const id = $props.id();
  const api = getRunContext().guard(serverApi);
  const action = new Action();
  let plan = $state.raw<RerunPlan>();
  let guided = $state(untrack(() => wasGuided));
  let freezeReason = $state('');
  let step = $state(false);
  /** How often the plan on screen has been replaced by another. */
  let changes = $state(0);
  const needsForce = $derived(plan !== undefined && plan.force_reasons.length > 0);

  /** Shows the plan as it is now, and says whether that is the one that was on screen. */
  async function showLatest(): Promise<boolean> {
    const latest = await api.planRerun(runId, { from: from?.id }).catch((error: unknown) => {
      // After a lost connection the button stays, to try again with.
      if (error instanceof ApiError && error.status < 500) plan = undefined;
      throw error;
    });
    if (JSON.stringify(latest) === JSON.stringify(plan)) return true;
    if (plan) changes++;
    plan = latest;
    return false;
  }

  function start({ version }: RerunPlan): void {
    void action.run(async () => {
      // The version covers neither the inventory nor the reasons for force, and force would pass a new reason too.
      if (!(await showLatest())) return;
      try {
        const request = {
          from: from?.id,
          force: needsForce,
          version,
          guided,
          step,
          freeze_reason: freezeReason || undefined,
        };
        navigate(`/runs/${(await api.rerun(runId, request)).run_id}`);
      } catch (error) {
        if (!(error instanceof ApiError && OUTDATED.has(error.code)) || (await showLatest())) throw error;
      }
    });
  }

  onMount(() => void action.run(showLatest));
</script>

<section
  class={['card padded stack', { unasked: isUnasked }]}
  aria-labelledby={id}
  tabindex="-1"
  {@attach (card) => void (isUnasked || card.focus())}
>
  <div class="row">
    <h2 class="grow" {id}>Run again{from ? ` from ${from.name}` : ''}</h2>
    <button class="button" onclick={onclose}>Close</button>
  </div>
  {#if plan}
    {const shown = $derived(plan)}
    {#key changes}
      {#if changes > 0}
        <p class="notice" role="alert">
          The plan has changed, and nothing was started. Check it, then start it.
        </p>
      {/if}
      {#if keepsAny(plan.steps)}
        {const ids = $derived(toExecute(plan.steps))}
        <p>
          <strong>This resumes the run.</strong> The steps marked “kept” do not run again.
          {#if ids.length > 0}
            It executes <code>{ids.slice(0, NAMED_STEPS).join(', ')}</code>{ids.length > NAMED_STEPS ||
            plan.is_cut
              ? ' and more'
              : ''}.
          {/if}
        </p>
      {:else}
        <p><strong>This runs everything again,</strong> from the first step. No result is kept.</p>
      {/if}
      <PlanSteps plan={isUnasked ? { ...plan, steps: withKeptFolded(plan.steps) } : plan} />
    {/key}
    {#if plan.asks_about.length > 0}
      <p>
        It first asks whether to keep these checks or to run them again:
        {plan.asks_about
          .map(({ step_id, finished_at }) => `${step_id} (${ageText(finished_at)})`)
          .join(', ')}.
      </p>
    {/if}
    {#if needsForce}
      <div class="notice stack tight">
        <strong>This needs force</strong>
        {#each plan.force_reasons as reason (reason)}<p><Message text={reason} linksRuns /></p>{/each}
      </div>
    {/if}
    <RunModes bind:guided bind:step bind:freezeReason isFrozen={action.hasMetFreeze} isBrief={isUnasked} />
    <ReadFirst subject={changes} reason="Read the plan first…">
      {#snippet children(waiting)}
        <button
          class={['button', needsForce ? 'danger' : 'primary']}
          {...waiting}
          onclick={() => start(shown)}
        >
          {action.isBusy ? 'Starting…' : needsForce ? 'Start rerun with force' : 'Start rerun'}
        </button>
        <span class="soft small version">Version <code>{shown.version.slice(0, 12)}</code></span>
      {/snippet}
    </ReadFirst>
  {:else if !action.fault}
    <p class="soft" role="status">Working out the plan…</p>
  {/if}
  {#if action.fault}<p class="notice bad lines" role="alert">
      <Message text={action.fault} linksRuns />
    </p>{/if}
</section>

<style>
  section {
    gap: 12px;
    padding-bottom: 22px;
    outline: none;
  }
  .unasked {
    gap: 8px;
  }
  .unasked :global([aria-label='Plan']) {
    max-height: 220px;
  }
  .version {
    margin-left: 8px;
    white-space: nowrap;
  }
</style>
