<script lang="ts">
  import type { PlaybookApi } from '#protocol/api';
  import AnsiLine from './AnsiLine.svelte';
  import { download } from './download';
  import { Action } from './forms/action.svelte';
  import { LogFilter, outputLines, type LineContent } from './run-log';
  import type { RunSession } from './run-session';

  const ROW = 20;
  const SPARE_ROWS = 10;
  /** Browsers cut off a taller element, so past this a pixel of scrolling stands for more than one of text. */
  const TALLEST = 15_000_000;

  interface Props {
    api: PlaybookApi;
    runId: string;
    session: RunSession;
    selected: string;
  }

  let { api, runId, session, selected = $bindable() }: Props = $props();
  const saving = new Action();
  let pane = $state<HTMLElement>();
  let search = $state('');
  let follows = $state(true);
  let top = $state(0);
  let height = $state(0);
  let foundCount = $state(0);
  let isSearching = $state(false);

  const isLoading = $derived(!$session.isCurrent && !$session.isExpired && !$session.fault);

  const filter = $derived.by(() => {
    const [step, { steps }] = [selected, session];
    return search || step
      ? new LogFilter(search, (id) => step === '' || steps.isWithin(id, step))
      : undefined;
  });
  const lineCount = $derived($session.lineCount);
  const unfinished = $derived<LineContent[]>(
    [...$session.view.live.values()].flatMap(({ id, part, partial }) =>
      (['stdout', 'stderr'] as const).flatMap((kind) =>
        partial[kind] && !search && session.steps.isWithin(id, selected)
          ? outputLines(id, part, kind, partial[kind])
          : [],
      ),
    ),
  );
  const finished = $derived(filter ? foundCount : lineCount);
  const total = $derived(finished + unfinished.length);
  const extent = $derived(Math.min(total * ROW, TALLEST));
  const position = $derived(
    follows ? Math.max(0, extent - height) : Math.min(top, Math.max(0, extent - height)),
  );
  const offset = $derived(extent > height ? (position * (total * ROW - height)) / (extent - height) : 0);
  const first = $derived(Math.max(0, Math.floor(offset / ROW) - SPARE_ROWS));
  const rows = $derived(
    Array.from({ length: Math.min(total - first, Math.ceil(height / ROW) + 2 * SPARE_ROWS) }, (_, at) => {
      const place = first + at;
      const index = place < finished ? (filter ? filter.found[place] : place) : undefined;
      return {
        place,
        index,
        line: index === undefined ? unfinished[place - finished] : session.lines[index],
      };
    }),
  );

  $effect(() => {
    const current = filter;
    let timer: ReturnType<typeof setTimeout>;
    function look(): void {
      const hasMore = current !== undefined && lineCount > 0 && !current.advance(session.lines);
      if (hasMore) timer = setTimeout(look);
      isSearching = hasMore;
      foundCount = current?.found.length ?? 0;
    }
    look();
    return () => clearTimeout(timer);
  });

  $effect(() => {
    if (follows && pane) pane.scrollTop = top = position;
  });

  function onscroll(): void {
    // Scrolling of our own leaves the pane where `top` already is.
    if (!pane || Math.abs(pane.scrollTop - top) < 2) return;
    top = pane.scrollTop;
    // A pane that grows is scrolled by the browser, before `height` knows of it.
    follows = top >= pane.scrollHeight - pane.clientHeight - 2;
  }

  function save(): void {
    void saving.run(async () =>
      download(`run-${runId}.log`, [await new Response(await api.exportLog(runId)).blob()]),
    );
  }
</script>

<section class="terminal" aria-label="Output">
  <div class="row bar small">
    <input type="search" placeholder="Search the output" aria-label="Search the output" bind:value={search} />
    {#if selected}<button class="plain chip" onclick={() => (selected = '')}>
        Only {session.steps.nameOf(selected)} ✕
      </button>{/if}
    <span class="grow count">
      {finished.toLocaleString()}
      {search ? 'matching' : finished === 1 ? 'line' : 'lines'}
      {#if isLoading}so far, still loading{:else if isSearching}so far{/if}
    </span>
    <label class="row follow"><input type="checkbox" bind:checked={follows} />Follow</label>
    {#if !$session.isExpired}
      <button class="plain chip" aria-busy={saving.isBusy} onclick={save}>
        {saving.isBusy ? 'Downloading…' : 'Download'}
      </button>
    {/if}
  </div>
  {#if saving.fault}<p class="bar refused small" role="alert">Nothing was saved. {saving.fault}</p>{/if}
  <!-- svelte-ignore a11y_no_noninteractive_tabindex (a pane that scrolls must take the keyboard) -->
  <div
    class="pane"
    role="log"
    aria-live="off"
    aria-label="Lines of output"
    tabindex="0"
    bind:this={pane}
    bind:clientHeight={height}
    {onscroll}
  >
    <div class="extent" style:height="{extent}px">
      <div class="rows" style:translate="0 {position - offset + first * ROW}px">
        {#each rows as { place, index, line } (place)}
          {#if line}
            <div class="line {line.kind}" data-number={index === undefined ? '' : index + 1}>
              {#if line.kind !== 'start' && line.kind !== 'fault' && index !== undefined && !selected && (search || session.lines[index - 1]?.step !== line.step)}<span
                  class="source"
                >
                  {session.steps.nameOf(line.step)}
                </span>{/if}<AnsiLine text={line.text.replaceAll('\n', ' ')} {search} />
            </div>
          {/if}
        {/each}
      </div>
    </div>
    {#if total === 0}
      <p class="none">
        {#if $session.isExpired}This output is past its retention, and has been deleted.
        {:else if isLoading}{filter ? 'No match so far. ' : ''}The output is still loading.
        {:else if isSearching}Searching…
        {:else if filter}No line matches.
        {:else}No output yet.{/if}
      </p>
    {/if}
  </div>
</section>

<style>
  .terminal {
    min-width: 0;
    overflow: hidden;
    border: 1px solid var(--line);
    border-radius: 10px;
    background: #0f1218;
    color: #dde2ea;
    color-scheme: dark;
  }
  .bar {
    padding: 8px 12px;
    border-bottom: 1px solid #2a303b;
  }
  .bar input[type='search'] {
    flex: 0 1 220px;
    min-height: 28px;
    padding: 2px 8px;
    border-color: #6b7585;
    background: #171b22;
  }
  ::placeholder,
  .count,
  .none {
    color: #a0a9b8;
  }
  .count {
    min-width: max-content;
  }
  .follow {
    gap: 4px;
  }
  .chip {
    padding: 3px 10px;
    border-radius: 6px;
    background: #232935;
  }
  .pane {
    height: clamp(320px, 58vh, 720px);
    overflow: auto;
    overflow-anchor: none;
    outline-offset: -2px;
    font: 12.5px/20px var(--mono);
  }
  .extent {
    overflow-y: clip;
  }
  .rows {
    width: max-content;
    min-width: 100%;
  }
  .line {
    height: 20px;
    padding-right: 16px;
    white-space: pre;
  }
  .line::before {
    content: attr(data-number);
    display: inline-block;
    width: 8ch;
    margin-right: 1.5ch;
    padding-right: 1ch;
    border-right: 2px solid transparent;
    color: #8b95a5;
    font-weight: 400;
    text-align: right;
  }
  .stderr::before {
    border-color: #f2bd5b;
  }
  .start {
    background: #1a202b;
    color: #fff;
    font-weight: 700;
  }
  .note,
  .source {
    color: #a0a9b8;
  }
  .said {
    color: #dcc8f5;
  }
  .refused,
  .line.fault {
    color: #ff8d92;
  }
  .source {
    margin-right: 1.5ch;
    user-select: none;
  }
  .none {
    padding: 48px 16px;
    text-align: center;
  }
</style>
