<!--
@component
A run as the Markdown page that it came from. A question about a loop's item, a sub-run or an undo is asked at the block
that it belongs to. Steps that the page does not have, which are those of `finally`, follow it.
-->
<script lang="ts">
  import type { PinnedPage } from '#protocol/api';
  import type { Deadline } from '#protocol/console';
  import type { Prompt } from '#protocol/events';
  import { hasEnded, type RunState } from '#protocol/states';
  import { tick, untrack, type Snippet } from 'svelte';
  import { getAddresses } from '../addresses';
  import Badge from '../Badge.svelte';
  import DeadlineNote from '../deadlines/DeadlineNote.svelte';
  import { DocumentLinks } from '../document-links.svelte';
  import { isLineFragment } from '../log/log-index';
  import Prose from '../Prose.svelte';
  import type { RunSession } from '../run-session';
  import { isQuiet } from '../step-tree';
  import { Follower, isOnScreen } from './follower';
  import { sectionsOf, type Part } from './page-parts';
  import PageStep from './PageStep.svelte';
  import type { Surroundings } from './surroundings';

  interface Props {
    session: RunSession;
    page: PinnedPage;
    prompts: readonly Prompt[];
    /** The id of the question that is being answered here. */
    answered: string | undefined;
    runState: RunState;
    deadlines: readonly Deadline[];
    showsList: boolean;
    /** The step that is selected in the list of steps. */
    selected: string;
    question: Snippet<[prompt: Prompt, isOnPage?: boolean, around?: Surroundings]>;
    /** The list of steps and the whole output, as any run has them. */
    work: Snippet;
    /** Below the page. */
    children: Snippet;
  }

  let {
    session,
    page,
    prompts,
    answered,
    runState,
    deadlines,
    showsList = $bindable(),
    selected = $bindable(),
    question,
    work,
    children,
  }: Props = $props();
  const id = $props.id();
  const follower = new Follower();
  const pageIds = new Set(untrack(() => page).steps.map(({ step_id }) => step_id));
  let root = $state<HTMLElement>();
  let list = $state<HTMLElement>();
  let hasAnswered = false;

  const title = $derived($session.view.title);
  const addresses = getAddresses();
  const links = new DocumentLinks(
    () => $session.detail?.playbook,
    () => (follower.isFollowing = false),
  );
  const sections = $derived(sectionsOf(page, title, links.linking));
  const isCurrent = $derived($session.isCurrent);
  const isOver = $derived(hasEnded(runState));
  const revision = $derived($session.revision);
  const begun = $derived(
    revision > 0 ? $session.present.childrenOf('').flatMap((each) => $session.present.get(each) ?? []) : [],
  );
  const later = $derived(begun.map((step) => step.id).filter((each) => !pageIds.has(each)));
  // A step that was skipped after it had failed did run.
  const skipped = $derived(
    new Set(begun.flatMap((step) => (step.state === 'skipped' && !step.error ? step.id : []))),
  );
  const behind = $derived(begun.filter((step) => pageIds.has(step.id) && isQuiet(step)).length);
  /** Each question with the step at which it is asked, or with the empty id if it has none. */
  const asked = $derived(
    prompts.map((prompt) => {
      const top = revision >= 0 ? session.steps.topOf(prompt.step_id) : '';
      return { prompt, at: pageIds.has(top) || later.includes(top) ? top : '' };
    }),
  );
  // Until the earlier events have been read, the steps above a question are still growing.
  const current = $derived($session.isCurrent ? asked[0] : undefined);
  const currentId = $derived(current?.prompt.prompt_id);

  $effect(() => {
    if (answered) follower.isFollowing = hasAnswered = true;
  });

  $effect(() => {
    if (currentId) untrack(() => void tick().then(followNewQuestion));
  });

  // A link to a line of the log leads to the list, which has the log.
  $effect(() => {
    if (addresses && isLineFragment(addresses.fragment)) [showsList, follower.isFollowing] = [true, false];
  });

  function followNewQuestion(): void {
    // A page is read from its top, and an app that has put the run out of sight is not scrolled to it.
    const isAtStart = current?.at === page.steps[0]?.step_id;
    if (!hasAnswered && (isAtStart || !root || !isOnScreen(root))) return;
    follow(hasAnswered && document.activeElement?.matches('body, [tabindex="-1"]') === true);
  }

  function follow(takesFocus: boolean): void {
    const place = current && root?.querySelector<HTMLElement>(`[data-step="${CSS.escape(current.at)}"]`);
    if (place) follower.follow(place, takesFocus);
  }

  function goToQuestion(event: { currentTarget: HTMLElement }): void {
    // Safari leaves the focus in a field when a button is clicked.
    event.currentTarget.focus();
    follower.isFollowing = true;
    follow(true);
  }

  async function showList(step: string): Promise<void> {
    [selected, showsList, follower.isFollowing] = [step, true, false];
    await tick();
    list?.focus({ preventScroll: true });
    list?.scrollIntoView({ block: 'nearest' });
  }
</script>

{#snippet stepAt(stepId: string, block: string | undefined)}
  {const isText = $derived(block === undefined && pageIds.has(stepId))}
  {const own = $derived(
    deadlines.filter(
      ({ step_id, kind }) =>
        kind !== 'answer' &&
        step_id &&
        session.steps.isWithin(session.steps.callerOf(step_id) ?? step_id, stepId),
    ),
  )}
  <PageStep
    {session}
    id={stepId}
    {block}
    {isText}
    {isOver}
    deadlines={own}
    ondetails={() => showList(stepId)}
  >
    {#each asked.filter(({ at }) => at === stepId) as { prompt } (prompt.prompt_id)}
      <!-- The items of a loop have its text and its block. An undo and the steps of a sub-run have their own. -->
      {const isOwn = $derived(pageIds.has(stepId) && !prompt.step_id.includes('/'))}
      {@render question(prompt, true, isOwn ? { body: page.body, block } : undefined)}
    {/each}
  </PageStep>
{/snippet}

{#snippet flow(parts: readonly Part[])}
  {#each parts as part, at (at)}
    {#if part.kind === 'text'}
      {#if part.html}<Prose html={part.html} />{/if}
    {:else if part.kind === 'step'}
      {@render stepAt(part.id, part.block)}
    {:else}
      <svelte:element this={part.tag} class="around" {...{ start: part.start }}>
        {@render flow(part.parts)}
      </svelte:element>
    {/if}
  {/each}
{/snippet}

<div class="stack" bind:this={root} {@attach follower.watch}>
  <div class="row bar">
    <span class="grow soft count">{behind} of {pageIds.size} <span class="unit">steps</span></span>
    <!-- The run's own header and notices are out of sight for most of a page. -->
    {#if $session.isReconnecting}
      <span class="fault">Reconnecting…</span>
    {:else if current}
      <button class="button" onclick={goToQuestion}>Go to the question</button>
    {:else}
      <Badge state={runState} />
    {/if}
    <button
      class="button"
      aria-expanded={showsList}
      aria-controls={id}
      onclick={() => (showsList ? (showsList = false) : showList(''))}
    >
      {showsList ? 'Hide the list' : 'List of steps'}
    </button>
  </div>
  {#each deadlines.filter(({ step_id }) => step_id === '') as deadline (deadline.kind)}
    <p class="small"><DeadlineNote {deadline} /></p>
  {/each}
  <div {id} class="place stack" tabindex="-1" hidden={!showsList} bind:this={list}>
    {#if showsList}{@render work()}{/if}
  </div>
  {#if $session.isExpired}<p class="notice">The output is past its retention, and has been deleted.</p>{/if}
  {#if asked.some(({ at }) => at === '')}
    <div class="place stack" tabindex="-1" data-step="">
      {#each asked.filter(({ at }) => at === '') as { prompt } (prompt.prompt_id)}{@render question(
          prompt,
        )}{/each}
    </div>
  {/if}
  <article
    class="card"
    aria-label="Page"
    {@attach links.handleClicks}
    {@attach isCurrent && links.followAddress}
  >
    {#each sections as { heading, parts, stepIds }, at (at)}
      {const isSkipped = $derived(
        heading && stepIds.length > 0 && stepIds.every((each) => skipped.has(each)),
      )}
      <div class={['section', { soft: isSkipped }]}>
        {#if heading}
          <div class="row heading">
            <Prose html={heading.html} />
            {#if isSkipped}<Badge state="skipped" />{/if}
          </div>
        {/if}
        {@render flow(parts)}
      </div>
    {/each}
  </article>
  {#if later.length > 0}
    <section class="stack later" aria-label="After the page">
      <h2 class="soft">After the page</h2>
      {#each later as stepId (stepId)}{@render stepAt(stepId, undefined)}{/each}
    </section>
  {/if}
  {@render children()}
</div>

<style>
  .bar {
    position: sticky;
    top: 0;
    z-index: 1;
    box-shadow: 0 2px 6px rgb(0 0 0 / 8%);
    flex-wrap: nowrap;
    gap: 8px;
    padding: 6px 6px 6px 12px;
    border: 1px solid var(--line);
    border-radius: 10px;
    background: var(--card);
  }
  .bar .button {
    padding-inline: 10px;
  }
  .count {
    white-space: nowrap;
  }
  @container (max-width: 440px) {
    .bar {
      font-size: 12.5px;
    }
    .unit {
      display: none;
    }
  }
  /* The bar must not cover what Shift+Tab reaches. */
  article :global(:is(a, button, input, textarea, section, [role='log'])),
  .place {
    scroll-margin: 64px 0 24px;
  }
  .place {
    outline: none;
  }
  .place[hidden] {
    display: none;
  }
  article {
    padding: clamp(10px, 3cqi, 28px);
  }
  .section {
    max-width: 900px;
    margin-inline: auto;
  }
  .section + .section {
    margin-top: 24px;
  }
  .section > :global(* + *),
  .around > :global(* + *) {
    margin-top: 10px;
  }
  ol.around,
  ul.around {
    padding-left: 22px;
  }
  blockquote.around {
    margin-inline: 0;
    margin-bottom: 0;
    padding-left: 12px;
    border-left: 3px solid var(--line);
  }
  .heading :global(h2) {
    font-size: 19px;
  }
  .later {
    gap: 8px;
  }
</style>
