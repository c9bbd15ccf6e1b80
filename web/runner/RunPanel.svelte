<script lang="ts">
  import {
    abandoningNote,
    awaitedStart,
    cancellingNote,
    cleanUpNote,
    OVERDUE,
    pausingNote,
    WAITING_FOR,
  } from '#client/run-notes';
  import { openPrompts } from '#client/run-view';
  import type { PlaybookApi, RunDetail } from '#protocol/api';
  import type { RunAccess } from '#protocol/console';
  import type { Prompt } from '#protocol/events';
  import { breachSections } from '#protocol/rules';
  import { hasEnded } from '#protocol/states';
  import { onMount, untrack, type Snippet } from 'svelte';
  import type { HTMLButtonAttributes } from 'svelte/elements';
  import Badge from './Badge.svelte';
  import Breaches from './Breaches.svelte';
  import { setConsequenceReader } from './consequences/forecast.svelte';
  import { download } from './download';
  import Duration from './Duration.svelte';
  import Files from './Files.svelte';
  import { Action } from './forms/action.svelte';
  import Question from './forms/Question.svelte';
  import ReadFirst from './forms/ReadFirst.svelte';
  import Markdown from './Markdown.svelte';
  import Message from './Message.svelte';
  import PageView from './page/PageView.svelte';
  import type { Surroundings } from './page/surroundings';
  import { withoutEscapes } from './run-log';
  import { presentOf, RunSession } from './run-session';
  import StepList from './StepList.svelte';
  import StopButton from './StopButton.svelte';
  import Terminal from './Terminal.svelte';
  import UndoSummary from './UndoSummary.svelte';
  import Values from './Values.svelte';
  import { clockTime, localTime } from './words';

  interface Props {
    api: PlaybookApi;
    runId: string;
    onended(): void;
    readOnly?: boolean;
    /** What the server would refuse, which is then not offered. */
    access?: RunAccess | undefined;
    /** Called when `access` may be out of date: a question has come, gone or had an answer, or the run has ended. */
    onmoved?(): void;
    /** The groups of whoever is signed in, if they are known. */
    groups?: readonly string[] | undefined;
    /** Where the server is, if the browser's cookies say who is asking. */
    cookieUrl?: string | undefined;
    /** Beside the title, once the run has ended. Each button spreads the attributes that it is given. */
    runActions?: Snippet<[HTMLButtonAttributes]>;
    belowTitle?: Snippet<[RunDetail]>;
    /** Under the selected step, once the run has ended. */
    stepActions?: Snippet<[id: string, name: string, isInUndo: boolean]>;
    /** Below the output. `revision` rises with each event but output. */
    footer?: Snippet<[run: RunDetail, revision: number]>;
  }

  let {
    api,
    runId,
    onended,
    readOnly = false,
    access,
    onmoved,
    groups,
    cookieUrl,
    runActions,
    belowTitle,
    stepActions,
    footer,
  }: Props = $props();
  const session = new RunSession();
  const cancelling = new Action();
  const pausing = new Action();
  const exporting = new Action();
  setConsequenceReader((query) => api.getConsequences(runId, query));
  let selected = $state('');
  let answered = $state<string>();
  let announcer = $state<HTMLElement>();

  const { view, detail, latest, page, isCurrent } = $derived($session);
  const now = $derived(presentOf($session));
  const isOver = $derived(now !== undefined && hasEnded(now.state));
  const prompts = $derived(isCurrent ? openPrompts(view) : (latest?.awaiting ?? []));
  const promptIds = $derived(prompts.map(({ prompt_id }) => prompt_id));
  const standing = $derived([...view.live.keys(), ...promptIds].join());
  const breaches = $derived(now ? breachSections(now) : []);
  const isOverdue = $derived(now?.overdue === true && !isOver);
  const overdueCallers = $derived(
    [...view.live.values()].filter(
      ({ subrunId = '' }) => isCurrent && $session.overdueSubruns.includes(subrunId),
    ),
  );
  const canceller = $derived(view.cancelRequestedBy ?? latest?.cancel_requested_by);
  const abandoner = $derived(view.abandonRequestedBy ?? latest?.abandon_requested_by);
  const stoppingCallers = $derived(
    [...view.live.values()].flatMap(({ id, subrunId = '' }) => {
      const note = isCurrent && !canceller && $session.stoppingSubruns[subrunId];
      return note ? { id, note } : [];
    }),
  );
  const pausedBy = $derived(isOver ? null : $session.pausedBy);
  const isPaused = $derived(prompts.some(({ reason }) => reason === 'paused'));
  const fault = $derived($session.fault ?? cancelling.fault ?? pausing.fault ?? exporting.fault);
  // A sensitive step's event does not show that it has made a file, so the run's end counts too.
  const fileRevision = $derived($session.stepsWithFiles + Number(isOver));
  const startAt = $derived(detail && now?.state === 'pending' && !canceller && awaitedStart(detail));
  const startedAt = $derived(view.startedAt ?? detail?.started_at);

  const refusal = $derived(isOver ? access?.rerun : canceller ? access?.abandon : access?.stop);
  const isRefusalInQuestion = $derived(promptIds.some((id) => access?.questions[id]?.any === refusal));
  const occasion = $derived(
    [isOver, ...prompts.map((each) => `${each.prompt_id} ${each.answers?.length}`)].join(),
  );

  $effect(() => {
    void occasion;
    untrack(() => onmoved?.());
  });

  // An answered question leaves the page, and would take the focus with it. The next is one Tab away, and is not
  // focused itself, so that a second Enter answers nothing unread.
  $effect(() => {
    if (!answered || prompts.some(({ prompt_id }) => prompt_id === answered)) return;
    answered = undefined;
    if (document.activeElement === document.body) announcer?.focus({ preventScroll: true });
  });

  function pause(): void {
    void pausing.run(async () => {
      await api.pause(runId);
      // The button leaves the page too.
      announcer?.focus({ preventScroll: true });
    });
  }

  function save(): void {
    void exporting.run(async () => download(`run-${runId}.md`, [await api.exportRun(runId)]));
  }

  onMount(() => {
    const leaving = new AbortController();
    void session
      .follow(api, runId, leaving.signal)
      .then(() => isOver && !leaving.signal.aborted && onended());
    return () => leaving.abort();
  });
</script>

{#if detail && now}
  <header class="row">
    <div class="grow stack tight title">
      <div class="row">
        <h1>{view.title ?? detail.playbook}</h1>
        <span class="row" role="status">
          <Badge state={now.state} />
          {#if now.left_undone?.length}<Badge state="left_undone" />{/if}
          {#if now.broken_rules?.length}<Badge state="broken_rules" />{/if}
          {#if canceller && !isOver}<Badge state={abandoner ? 'abandoning' : 'cancelling'} />{/if}
          {#if pausedBy}<Badge state={isPaused ? 'paused' : 'pausing'} />{/if}
          {#if isOverdue}<Badge state="overdue" />{/if}
        </span>
      </div>
      <p class="soft">
        <code>{detail.playbook}</code> · by {detail.actor} · {localTime(detail.created_at)}
        {#if detail.limit}· limited to <code>{detail.limit}</code>{/if}
        {#if startedAt}· <Duration from={startedAt} to={view.finishedAt ?? latest?.finished_at} />{/if}
      </p>
    </div>
    {#if !isOver && !readOnly && !access?.stop && !abandoner && !pausedBy}
      <ReadFirst isNew={false}>
        {#snippet children(waiting)}<button class="button" {...waiting} onclick={pause}>
            Pause
          </button>{/snippet}
      </ReadFirst>
    {/if}
    <button class="button" onclick={save}>Export</button>
    {#if isOver}
      {#if runActions && !readOnly && !refusal}
        <!-- A run that ends while it is watched puts these where its Cancel button was. -->
        <ReadFirst
          isNew={!hasEnded(detail.state)}
          reason="The run has just ended."
          isAtEnd
          children={runActions}
        />
      {/if}
    {:else if !readOnly && !refusal && !abandoner}
      <StopButton {api} {runId} isCancelling={Boolean(canceller)} {standing} action={cancelling} />
    {/if}
  </header>
  {#if refusal && !isRefusalInQuestion}
    <p class="soft small lines">
      You cannot {isOver
        ? 'run this again'
        : canceller
          ? 'abandon its clean-up'
          : 'pause or cancel this run'}.
      <Message text={refusal} linksRuns />
    </p>
  {/if}
  {#each breaches as { heading, lines } (heading)}<Breaches {heading} {lines} />{/each}
  {@render belowTitle?.(detail)}
  {#if canceller && !isOver}
    <p class="notice" role="status">
      <Message
        text="The run {abandoner
          ? abandoningNote(abandoner)
          : `${cancellingNote(canceller)} ${cleanUpNote(view)}`}"
      />
    </p>
  {/if}
  {#if startAt}<p class="notice">
      The run starts at {clockTime(startAt)}. It can be cancelled until then.
    </p>{/if}
  {#if pausedBy}
    <p class="notice" role="status">
      The run {isPaused ? `is paused, as ${pausedBy} asked.` : pausingNote(pausedBy)}
    </p>
  {/if}
  {#each stoppingCallers as { id, note } (id)}
    <p class="notice">The sub-run of step <code>{session.steps.nameOf(id)}</code> <Message text={note} /></p>
  {/each}
  {#if isOverdue}<p class="notice">The run is overdue. {OVERDUE}</p>{/if}
  {#each overdueCallers as { id } (id)}
    <p class="notice">The sub-run of step <code>{session.steps.nameOf(id)}</code> is overdue. {OVERDUE}</p>
  {/each}
  {#if $session.waitingFor && !isOver}
    <p class="notice" role="status"><Message text={WAITING_FOR[$session.waitingFor]} /></p>
  {/if}
  {#if $session.isReconnecting}<p class="notice" role="status">
      The connection is lost. Reconnecting… Nothing will be missed.
    </p>{/if}
  {#if view.blockedBy && isCurrent && !isOver}<p class="notice">
      Waiting for the lock that run <code>{view.blockedBy}</code> holds.
    </p>{/if}
  {#if now.error}<p class={['notice lines', { bad: now.state === 'failed' }]}>
      {withoutEscapes(now.error.message)}
    </p>{/if}
{:else if !$session.fault}
  <p class="empty" role="status">Loading the run…</p>
{/if}
{#if fault}<p class="notice bad lines" role="alert">{fault}</p>{/if}

<p class="announcer" aria-live="polite" tabindex="-1" bind:this={announcer}>
  Open questions: {prompts.length}
</p>
{#snippet question(prompt: Prompt, isOnPage = false, around?: Surroundings)}
  <Question
    {api}
    {prompt}
    readOnly={readOnly || access?.questions[prompt.prompt_id]?.any !== undefined}
    access={access?.questions[prompt.prompt_id]}
    {groups}
    {isOnPage}
    {around}
    among={promptIds}
    stepName={session.steps.nameOf(prompt.step_id)}
    answer={async (request) => {
      answered = prompt.prompt_id;
      await api.answer(runId, request);
      void session.refresh(api, runId);
    }}
  />
{/snippet}
{#if detail && !page}
  {#each prompts as prompt (prompt.prompt_id)}{@render question(prompt)}{/each}
{/if}

{#if detail && now}
  <UndoSummary {session} undone={now.undone} left={now.left} />
  {#if now.report || Object.keys(now.outputs).length > 0}
    <section class="card padded stack" aria-label="Report">
      <h2 class="soft">Report</h2>
      {#if now.report}<Markdown source={now.report} />{/if}
      {#if Object.keys(now.outputs).length > 0}<Values values={now.outputs} />{/if}
    </section>
  {/if}
  {#if page}
    <PageView {session} {page} {prompts} {answered} runState={now.state} {question} {work} bind:selected>
      <Files {api} {runId} {cookieUrl} revision={fileRevision} />
    </PageView>
  {:else}
    {@render work()}
  {/if}
  {@render footer?.(detail, $session.revision)}
{/if}

{#snippet work()}
  <div class="work">
    <div class="stack">
      <section class="card steps" aria-label="Steps">
        <h2 class="soft">Steps</h2>
        <StepList {session} bind:selected actions={isOver ? stepActions : undefined} />
      </section>
      {#if detail && Object.keys(detail.inputs).length > 0}
        <section class="card padded stack tight" aria-label="Inputs">
          <h2 class="soft">Inputs</h2>
          <Values values={detail.inputs} />
        </section>
      {/if}
      {#if !page}<Files {api} {runId} {cookieUrl} revision={fileRevision} />{/if}
    </div>
    <Terminal {api} {runId} {session} {cookieUrl} bind:selected />
  </div>
{/snippet}

<style>
  .announcer {
    position: absolute;
    width: 1px;
    height: 1px;
    overflow: hidden;
    clip-path: inset(50%);
  }
  .title {
    min-width: min(100%, 280px);
  }
  .work {
    display: grid;
    grid-template-columns: minmax(0, 1fr);
    gap: 16px;
    align-items: start;
  }
  .steps {
    max-height: 75vh;
    padding: 8px;
    overflow-y: auto;
  }
  .steps h2 {
    padding: 8px;
  }
  @container (min-width: 760px) {
    .work {
      grid-template-columns: 310px minmax(0, 1fr);
    }
  }
</style>
