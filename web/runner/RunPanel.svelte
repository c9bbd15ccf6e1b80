<!--
@component
One run, with what matters most at its top: why it failed, what it asks, or what it is doing now.
-->
<script lang="ts">
  import type { Transport } from '#client/transport';
  import type { PlaybookApi, RunDetail } from '#protocol/api';
  import type { RunAccess, RunDeadlines, RunGuide } from '#protocol/console';
  import { asksAboutFailure, type Prompt } from '#protocol/events';
  import { breachSections } from '#protocol/rules';
  import { onMount, tick, untrack, type Snippet } from 'svelte';
  import type { HTMLButtonAttributes } from 'svelte/elements';
  import Breaches from './Breaches.svelte';
  import { setConsequenceReader } from './consequences/forecast.svelte';
  import DeadlineNote from './deadlines/DeadlineNote.svelte';
  import InProgress from './deadlines/InProgress.svelte';
  import { withoutStepName } from './failure/failures';
  import HeldFailure from './failure/HeldFailure.svelte';
  import RunFailure from './failure/RunFailure.svelte';
  import Files from './Files.svelte';
  import Question from './forms/Question.svelte';
  import Guide from './Guide.svelte';
  import LatestOutput from './LatestOutput.svelte';
  import Markdown from './Markdown.svelte';
  import { readThroughOutage } from './outage';
  import PageView from './page/PageView.svelte';
  import type { Surroundings } from './page/surroundings';
  import { Polled } from './polled.svelte';
  import { setRunContext } from './run-context';
  import { createRunGuard } from './run-guard';
  import { RunSession, standingOf } from './run-session';
  import RunHeader from './RunHeader.svelte';
  import RunNotices from './RunNotices.svelte';
  import RunWork from './RunWork.svelte';
  import UndoSummary from './UndoSummary.svelte';
  import Values from './Values.svelte';

  /** The width from which the guide fits beside the steps and their output. */
  const WIDE_PX = 1_120;
  const PHONE_PX = 560;
  const DEADLINES_GAP_MS = 500;

  interface Props {
    api: PlaybookApi;
    /** For the routes under `RUNNER_PREFIX`. */
    runnerApi: Transport;
    runId: string;
    onended(): void;
    readOnly?: boolean;
    /** Other runs have pages, at `/runs/ID`. */
    linksRuns?: boolean;
    /** The groups of whoever is signed in, if they are known. */
    groups?: readonly string[] | undefined;
    /** Where the server is, if the browser's cookies say who is asking. */
    cookieUrl?: string | undefined;
    /** Beside the title, once the run has ended. Each button spreads the attributes that it is given. */
    runActions?: Snippet<[HTMLButtonAttributes]>;
    /** At the top of an ended run, beside its failure if it has one. */
    outcome?: Snippet<[run: RunDetail, hasFailed: boolean, access: RunAccess | undefined]>;
    /** Under the selected step, once the run has ended, for someone who may run it again. */
    stepActions?: Snippet<[id: string, name: string, isInUndo: boolean]>;
    /** Below the output. `revision` rises with each event but output. */
    footer?: Snippet<[run: RunDetail, revision: number]>;
  }

  let {
    api: givenApi,
    runnerApi: givenRunnerApi,
    runId,
    onended,
    readOnly = false,
    linksRuns = false,
    groups,
    cookieUrl,
    runActions,
    outcome,
    stepActions,
    footer,
  }: Props = $props();
  const session = new RunSession();
  const leaving = new AbortController();
  /** What the server said when a request found the run gone. Nothing of the run is shown from then on. */
  let gone = $state<string>();
  const guard = createRunGuard(
    untrack(() => runId),
    (message) => {
      gone = message;
      leaving.abort();
    },
  );
  const api = $derived(guard(givenApi));
  const runnerApi = $derived(guard(givenRunnerApi));
  let selected = $state('');
  let showsList = $state(false);
  let answered = $state<string>();
  let announcer = $state<HTMLElement>();
  let runWork = $state<RunWork>();
  let width = $state(0);
  /** Undefined until it has been read. The run waits for it, since a guide that came later would move everything. */
  let pinned = $state.raw<RunGuide>();

  const { detail, page, revision, isCurrent } = $derived($session);
  const { now, isOver, prompts } = $derived(standingOf($session));
  const promptIds = $derived(prompts.map(({ prompt_id }) => prompt_id));
  // A sensitive step's event does not show that it has made a file, so the run's end counts too.
  const fileRevision = $derived($session.stepsWithFiles + Number(isOver));
  const occasion = $derived(
    [isOver, ...prompts.map((each) => `${each.prompt_id} ${each.answers?.length}`)].join(),
  );

  const accessNow = new Polled(() => runnerApi.get<RunAccess>(`/runs/${runId}/access`));
  const deadlinesNow = new Polled(
    async () => (isOver ? undefined : runnerApi.get<RunDeadlines>(`/runs/${runId}/deadlines`)),
    { gapMs: DEADLINES_GAP_MS },
  );
  const access = $derived(accessNow.current);
  const tolerated = $derived(access?.tolerated_steps && new Set(access.tolerated_steps));
  const deadlines = $derived(isOver ? [] : (deadlinesNow.current?.deadlines ?? []));
  const isLoaded = $derived(accessNow.isSettled && pinned !== undefined);
  const fault = $derived(gone ?? $session.fault);
  const isBeside = $derived(width >= WIDE_PX);
  const isPhone = $derived(width > 0 && width <= PHONE_PX);

  setConsequenceReader((query) => api.getConsequences(runId, query));
  setRunContext({
    linksRuns: untrack(() => linksRuns),
    guard,
    toleratedSteps: () => tolerated,
    showStep(id) {
      [selected, showsList] = [id, true];
      void tick().then(() => runWork?.reveal());
    },
  });

  $effect(() => {
    void occasion;
    untrack(accessNow.reload);
  });

  $effect(() => {
    if (revision > 0 && isCurrent && !document.hidden) untrack(deadlinesNow.reload);
  });

  // An answered question leaves the page, and would take the focus with it. The next is one Tab away, and is not
  // focused itself, so that a second Enter answers nothing unread.
  $effect(() => {
    if (!answered || prompts.some(({ prompt_id }) => prompt_id === answered)) return;
    answered = undefined;
    if (document.activeElement === document.body) announcer?.focus({ preventScroll: true });
  });

  // On a phone the title and its buttons would push the end of a question off the screen. A host app's page is left alone.
  let hasOpened = false;
  $effect(() => {
    if (hasOpened || !announcer || !isCurrent || revision === 0) return;
    hasOpened = true;
    if (linksRuns && isPhone && !page && prompts.length > 0 && scrollY === 0)
      announcer.nextElementSibling?.scrollIntoView();
  });

  onMount(() => {
    const { signal } = leaving;
    void session.follow(api, runId, signal).then(() => isOver && !signal.aborted && onended());
    readThroughOutage(
      () => runnerApi.get<RunGuide>(`/runs/${runId}/guide`),
      signal,
      () => {},
    ).then(
      (found) => (pinned = found),
      () => (pinned = { guide: null }),
    );
    return () => leaving.abort();
  });
</script>

{#snippet question(prompt: Prompt, isOnPage = false, around?: Surroundings)}
  {const { step_id, prompt_id, reason } = $derived(prompt)}
  {const expiry = $derived(deadlines.find((each) => each.kind === 'answer' && each.step_id === step_id))}
  <Question
    {api}
    prompt={withoutStepName(prompt)}
    readOnly={readOnly || access?.questions[prompt_id]?.any !== undefined}
    access={access?.questions[prompt_id]}
    {groups}
    {isOnPage}
    {around}
    among={promptIds}
    stepName={session.steps.nameOf(step_id)}
    answer={async (request) => {
      answered = prompt_id;
      await api.answer(runId, request);
      void session.refresh(api, runId);
    }}
  >
    {#if expiry}<p class="expiry"><DeadlineNote deadline={expiry} /></p>{/if}
    <!-- On a page, the step's own block and output are just above its question. -->
    {#if !around && asksAboutFailure({ reason })}
      <HeldFailure {session} {prompt} />
    {:else if isPhone && !page && prompt_id === promptIds[0]}
      <LatestOutput {session} />
    {/if}
  </Question>
{/snippet}

{#snippet files()}<Files {api} {runId} {cookieUrl} revision={fileRevision} />{/snippet}

{#snippet work()}
  <RunWork
    {api}
    {runId}
    {session}
    {cookieUrl}
    stepActions={isOver && !readOnly && !access?.rerun ? stepActions : undefined}
    bind:selected
    bind:this={runWork}
  >
    {#if !page}{@render files()}{/if}
  </RunWork>
{/snippet}

{#snippet guide({ playbook, playbook_version: version }: RunDetail)}
  {#if pinned?.guide}<Guide guide={pinned.guide} {playbook} {version} {isBeside} />{/if}
{/snippet}

<div class="stack" bind:clientWidth={width}>
  {#if detail && now && isLoaded && !gone}
    <RunHeader
      {api}
      {session}
      {detail}
      {readOnly}
      {access}
      {runActions}
      onpaused={() => announcer?.focus({ preventScroll: true })}
    />
  {:else if !fault}
    <p class="empty" role="status">Loading the run…</p>
  {/if}
  {#if fault}<p class="notice bad lines" role="alert">{fault}</p>{/if}
  {#if detail && now && isLoaded && !gone}
    <div class={['columns', { guided: isBeside && pinned?.guide }]}>
      <div class="stack main">
        {#each breachSections(now) as { heading, lines } (heading)}<Breaches {heading} {lines} />{/each}
        <RunNotices {session} {detail} />
        {#if isOver}
          <div class="outcome">
            {#if now.error}<RunFailure {session} error={now.error} hasFailed={now.state === 'failed'} />{/if}
            {@render outcome?.(detail, now.state === 'failed', access)}
          </div>
        {/if}
        <p class="unseen announcer" aria-live="polite" tabindex="-1" bind:this={announcer}>
          Open questions: {prompts.length}
        </p>
        {#if !page}
          {#each prompts as prompt (prompt.prompt_id)}{@render question(prompt)}{/each}
        {/if}
        <!-- A page shows its running step in its place, and must not move as steps come and go. -->
        {#if !isOver && !page}<InProgress {session} {deadlines} isAsking={prompts.length > 0} />{/if}
        {#if !isBeside}{@render guide(detail)}{/if}
        <UndoSummary {session} undone={now.undone} left={now.left} />
        {#if now.report || Object.keys(now.outputs).length > 0}
          <section class="card padded stack" aria-label="Report">
            <h2 class="soft">Report</h2>
            {#if now.report}<Markdown source={now.report} />{/if}
            {#if Object.keys(now.outputs).length > 0}<Values values={now.outputs} />{/if}
          </section>
        {/if}
        {#if page}
          <PageView
            {session}
            {page}
            {prompts}
            {answered}
            {deadlines}
            runState={now.state}
            {question}
            {work}
            bind:selected
            bind:showsList
          >
            {@render files()}
          </PageView>
        {:else}
          {@render work()}
        {/if}
        {@render footer?.(detail, revision)}
      </div>
      {#if isBeside}{@render guide(detail)}{/if}
    </div>
  {/if}
</div>

<style>
  .columns {
    display: grid;
    grid-template-columns: minmax(0, 1fr);
    gap: 16px;
    align-items: start;
  }
  .guided {
    grid-template-columns: minmax(0, 1fr) clamp(320px, 27%, 440px);
  }
  .main {
    container-type: inline-size;
  }
  .outcome {
    display: flex;
    flex-wrap: wrap;
    gap: 16px;
  }
  .outcome:not(:has(:global(*))) {
    display: none;
  }
  .outcome > :global(*) {
    flex: 1 1 100%;
    min-width: 0;
  }
  /* The failure, and the plan that would retry it, share a line where both fit. */
  .outcome > :global(section) {
    flex-basis: 400px;
  }
  .expiry {
    color: var(--amber);
  }
</style>
