<script lang="ts">
  import { durationBound } from '#client/elapsed';
  import { argumentsText } from '#protocol/investigation';
  import { hasEnded } from '#protocol/states';
  import { lastPartOf } from '#protocol/step-path';
  import { untrack, type Snippet } from 'svelte';
  import { SvelteMap } from 'svelte/reactivity';
  import Badge from './Badge.svelte';
  import Duration from './Duration.svelte';
  import { getRunContext } from './run-context';
  import { presentOf, type RunSession } from './run-session';
  import RunLink from './RunLink.svelte';
  import { itemTextOf } from './step-place';
  import { statusOf } from './step-status';
  import { isQuiet } from './step-tree';
  // oxlint-disable-next-line import/no-cycle -- a component nests itself by importing itself
  import StepList from './StepList.svelte';
  import StepRecord from './StepRecord.svelte';

  interface Props {
    session: RunSession;
    parent?: string;
    selected: string;
    /** Shown under the selected step. */
    actions?: Snippet<[id: string, name: string, isInUndo: boolean]> | undefined;
  }

  const PAGE = 50;
  const OPEN_UP_TO = 8;

  let { session, parent = '', selected = $bindable(), actions }: Props = $props();
  const { toleratedSteps } = getRunContext();
  let limit = $state(PAGE);
  const opened = new SvelteMap<string, boolean>();
  const revision = $derived($session.revision);
  const tree = $derived($session.present);
  const isOver = $derived(hasEnded(presentOf($session)?.state ?? 'pending'));

  const selectedAndAround = $derived.by(() => {
    const ids: string[] = [];
    for (let id = selected; id !== ''; id = tree.parentOf(id)) ids.push(id);
    return new Set(ids);
  });

  // A step that is selected elsewhere on the page is shown, even within one that was folded by hand.
  $effect.pre(() => {
    for (const id of selectedAndAround)
      if (id !== selected) untrack(() => opened.get(id) === false && opened.delete(id));
  });

  // In a long list, the steps that are live or have failed are the ones that someone is looking for.
  const shown = $derived.by(() => {
    const ids = revision > 0 ? tree.childrenOf(parent) : [];
    const beingUndone = tree.aroundUnfinishedUndos();
    let room = limit;
    const steps = ids.flatMap((id, at) => {
      const step = tree.get(id)!;
      const standsOut = !isQuiet(step) || beingUndone.has(id) || tree.toleratedWithin(id) > 0;
      const size = tree.childrenOf(id).length;
      const holdsSelected = selectedAndAround.has(id);
      if (at >= limit && !holdsSelected && (!standsOut || room-- <= 0)) return [];
      const opensItself =
        standsOut ||
        (holdsSelected && id !== selected) ||
        step.made !== undefined ||
        (size <= OPEN_UP_TO && ids.length <= OPEN_UP_TO);
      return { step, size, opensItself, ...statusOf(step, tree) };
    });
    const rank = ({ state }: (typeof steps)[number]): number =>
      (state.startsWith('failed') && state !== 'failed:cancelled') || state === 'completed_with_failures'
        ? 0
        : 1;
    if (parent !== '' && ids.length > PAGE && !tree.get(parent)?.made)
      steps.sort((a, b) => rank(a) - rank(b));
    return { steps, hidden: ids.length - steps.length };
  });
  const TEMPLATE_VALUE = /\{\{.*?\}\}/gs;
  const ahead = $derived(
    parent === '' && revision >= 0 && $session.knowsEveryStep
      ? $session.outline.filter(({ step_id }) => !step_id.includes('/') && !tree.get(step_id))
      : [],
  );
</script>

<ol class={{ nested: parent !== '' }}>
  {#each shown.steps as { step, size, opensItself, state, note } (step.id)}
    {const isOpen = $derived(opened.get(step.id) ?? opensItself)}
    {const name = $derived(lastPartOf(step.id))}
    <!-- An item does not repeat the name of its loop, which is just above it. -->
    {const title = $derived(
      tree.isLoop(parent) && step.name === tree.get(parent)?.name ? undefined : step.name,
    )}
    {const facts = $derived([
      itemTextOf(step),
      step.args !== undefined && argumentsText(step.args).slice(0, 80),
      step.attempt > 1 && `attempt ${step.attempt}`,
      note,
      toleratedSteps()?.has(step.id) && 'tolerated',
    ])}
    <li>
      <div class={['step', { selected: selected === step.id }]}>
        <button
          class="plain pick"
          aria-pressed={selected === step.id}
          onclick={() => (selected = selected === step.id ? '' : step.id)}
        >
          <Badge {state} iconOnly />
          <span class="grow">
            {title ?? name}
            <span class="soft small">
              {#if title}<code>{name}</code>{/if}
              {facts.filter(Boolean).join(' · ')}
            </span>
          </span>
          {#if step.startedAt}<span class="soft small">
              <Duration from={step.startedAt} to={step.finishedAt} bound={durationBound(step)} />
            </span>{/if}
        </button>
        {#if size > 0}
          <button
            class="plain fold soft"
            aria-expanded={isOpen}
            aria-label="Steps in {name}"
            onclick={() => opened.set(step.id, !isOpen)}
          >
            {isOpen ? '▾' : '▸'}
          </button>
        {/if}
      </div>
      {#if step.subrunId}<p class="subrun soft small">
          <RunLink noun="Sub-run" runId={step.subrunId} />
        </p>{/if}
      {#if selected === step.id}
        <div class="more stack tight small">
          <StepRecord {step} />
          {@render actions?.(step.id, tree.nameOf(step.id), tree.isInUndo(step.id))}
        </div>
      {/if}
      {#if size > 0 && isOpen}<StepList {session} parent={step.id} bind:selected {actions} />{/if}
    </li>
  {/each}
  {#if shown.hidden > 0}
    <li>
      <button class="plain pick soft" onclick={() => (limit += 4 * PAGE)}>
        Show more of {shown.hidden.toLocaleString()} others
      </button>
    </li>
  {/if}
  {#each ahead as { step_id, name } (step_id)}
    <li class="step pick soft">
      <Badge state={isOver ? 'not_reached' : 'pending'} iconOnly />
      <span class="grow">
        <!-- The values in its name are known only once it begins. -->
        {name?.replace(TEMPLATE_VALUE, '…') ?? step_id}
        {#if name}<code>{step_id}</code>{/if}
        {#if isOver}<span class="small" aria-hidden="true">not reached</span>{/if}
      </span>
    </li>
  {/each}
</ol>

<style>
  ol {
    list-style: none;
  }
  code {
    display: inline-block;
  }
  .nested {
    margin-left: 15px;
    padding-left: 5px;
    border-left: 1px solid var(--line);
  }
  .step {
    display: flex;
    position: relative;
    border-radius: 6px;
  }
  div.step:hover,
  .selected {
    background: var(--well);
  }
  .pick {
    display: flex;
    flex: 1;
    gap: 8px;
    align-items: center;
    min-width: 0;
    min-height: 32px;
    padding: 4px 28px 4px 8px;
  }
  .fold {
    position: absolute;
    inset: 0 0 0 auto;
    width: 26px;
    text-align: center;
  }
  .step:has(.fold) .pick {
    margin-right: 26px;
    padding-right: 2px;
  }
  .subrun {
    padding: 2px 0 4px 32px;
  }
  .more :global(.button) {
    white-space: normal;
  }
  .more {
    padding: 4px 8px 8px 32px;
  }
</style>
