<!--
@component
A run's log: its search, its switches, and the pane of lines.
-->
<script lang="ts">
  import { API_PREFIX, type PlaybookApi } from '#protocol/api';
  import { hasEnded } from '#protocol/states';
  import { untrack } from 'svelte';
  import { getAddresses } from './addresses';
  import { download } from './download';
  import { Action } from './forms/action.svelte';
  import { isLineFragment, placeOfFragment } from './log/log-index';
  import { LogView } from './log/log-view.svelte';
  import LogPane from './log/LogPane.svelte';
  import { Preference } from './log/preference.svelte';
  import type { LogLine } from './run-log';
  import type { RunSession } from './run-session';

  const NARROW = 520;

  interface Props {
    api: PlaybookApi;
    runId: string;
    session: RunSession;
    selected: string;
    /** Where the server is, if the browser's cookies open it. A link then saves the log without holding it in the page. */
    cookieUrl?: string | undefined;
  }

  let { api, runId, session, selected = $bindable(), cookieUrl }: Props = $props();
  const addresses = getAddresses();
  const saving = new Action();
  const log = new LogView(
    untrack(() => session),
    () => $session,
    () => selected,
  );
  let root = $state<HTMLElement>();
  let pane = $state<LogPane>();
  let width = $state(NARROW);
  let scrolledForLink: number | undefined;

  const isNarrow = $derived(width < NARROW);
  const times = new Preference('log-times');
  const wrapping = new Preference('log-wrapping', () => isNarrow);
  const isLoading = $derived(!$session.isCurrent && !$session.isExpired && !$session.fault);

  const link = $derived(addresses && isLineFragment(addresses.fragment) ? addresses.fragment : undefined);
  const linked = $derived(link && $session.lineCount > 0 ? placeOfFragment(session.lines, link) : undefined);

  $effect(() => {
    const place = linked;
    if (place !== undefined) untrack(() => place !== log.marked && openLinked(place));
  });

  // What is above the log grows until the run has loaded. A reader who has scrolled meanwhile is left where they are.
  $effect(() => {
    if (!isLoading && scrolledForLink === scrollY) root?.scrollIntoView({ block: 'start' });
    if (!isLoading) scrolledForLink = undefined;
  });

  function openLinked(place: number): void {
    if (!session.steps.isWithin((session.lines[place] as LogLine).step, selected)) selected = '';
    log.reveal(place);
    root?.scrollIntoView({ block: 'start' });
    if (isLoading) scrolledForLink = scrollY;
  }

  function onkeydown(event: KeyboardEvent): void {
    if (event.key !== 'Enter' || event.isComposing) return;
    event.preventDefault();
    log.goToMatch(event.shiftKey ? -1 : 1);
  }

  function save(): void {
    void saving.run(async () =>
      download(`run-${runId}.log`, [await new Response(await api.exportLog(runId)).blob()]),
    );
  }
</script>

{#snippet arrow(label: string, direction: 1 | -1, path: string)}
  <button
    class="plain chip"
    aria-label={label}
    title={label}
    disabled={log.matchCount === 0}
    onclick={() => log.goToMatch(direction)}
  >
    <svg viewBox="0 0 16 16" aria-hidden="true"><path d={path} /></svg>
  </button>
{/snippet}

{#snippet saveLabel(words: string)}
  {#if isNarrow}<svg viewBox="0 0 16 16" aria-hidden="true">
      <path d="M8 2v8M4.5 7 8 10.5 11.5 7M3 13.5h10" />
    </svg>{/if}
  <span class={{ unseen: isNarrow }}>{words}</span>
{/snippet}

<section
  class={['terminal', { narrow: isNarrow }]}
  aria-label="Output"
  bind:this={root}
  bind:clientWidth={width}
>
  <div class="bar small">
    <div class="group finding">
      <input
        type="search"
        placeholder="Search the output"
        aria-label="Search the output"
        title={'Words in any order, or "a phrase". Enter goes to the next match.'}
        bind:value={log.search}
        {onkeydown}
      />
      {#if log.hasSearch}
        {@render arrow('Previous match', -1, 'm4 10 4-4 4 4')}
        {@render arrow('Next match', 1, 'm4 6 4 4 4-4')}
      {/if}
      <span class="count" aria-live={log.hasSearch && !isLoading ? 'polite' : 'off'}>
        {#if !log.hasSearch}{log.lineCount.toLocaleString()} {log.lineCount === 1 ? 'line' : 'lines'}
        {:else}{log.matchNumber
            ? `${log.matchNumber.toLocaleString()} of `
            : ''}{log.matchCount.toLocaleString()} matching{/if}
        {#if isLoading}so far, still loading{:else if log.hasSearch && log.isSearching}so far{/if}
      </span>
      {#if log.hasSearch && !log.listsMatches}
        <button class="plain chip" onclick={() => log.listMatches()}>List matches</button>
      {/if}
      {#if selected}
        <button class="plain chip only" onclick={() => (selected = '')}>
          Only {session.steps.nameOf(selected)} ✕
        </button>
      {/if}
    </div>
    {#if !$session.isExpired}
      <div class="group switches">
        {#if log.sectionCount > 1 && !log.isByTime && !log.listsMatches}
          <button class="plain chip" onclick={() => log.foldAll(log.isAllOpen ? 'folded' : 'open')}>
            {log.isAllOpen ? 'Fold all' : 'Unfold all'}
          </button>
        {/if}
        {#if log.sectionCount > 1 || log.isByTime}
          <button
            class="plain chip"
            aria-pressed={log.isByTime}
            title="Show the lines of all steps in the order in which they came"
            onclick={() => log.toggleOrder()}
          >
            Interleave
          </button>
        {/if}
        <button class="plain chip" aria-pressed={times.isOn} onclick={() => times.toggle()}>Times</button>
        <button class="plain chip" aria-pressed={wrapping.isOn} onclick={() => wrapping.toggle()}>
          Wrap
        </button>
        <label class="chip">
          <input
            type="checkbox"
            bind:checked={() => !log.anchor, (follows) => (follows ? log.follow() : pane?.stayAt())}
          />Follow
        </label>
        {#if cookieUrl === undefined}
          <button class="plain chip" aria-busy={saving.isBusy} onclick={save}>
            {@render saveLabel(saving.isBusy ? 'Downloading…' : 'Download')}
          </button>
        {:else}
          <a class="chip" href="{cookieUrl}{API_PREFIX}/playbook-runs/{runId}/log" download>
            {@render saveLabel('Download')}
          </a>
        {/if}
      </div>
    {/if}
  </div>
  {#if saving.fault}<p class="bar refused small" role="alert">Nothing was saved. {saving.fault}</p>{/if}
  {#if link && linked === undefined && !$session.isExpired}
    <p class="bar count small" role="status">
      {$session.isCurrent
        ? 'This log does not have the line that the link names.'
        : 'The line that the link names has not loaded yet.'}
    </p>
  {/if}
  <LogPane {session} {log} showsTimes={times.isOn} wraps={wrapping.isOn} {isNarrow} bind:this={pane}>
    {#snippet empty()}
      {#if $session.isExpired}This output is past its retention, and has been deleted.
      {:else if isLoading}{log.hasSearch ? 'No match so far. ' : ''}The output is still loading.
      {:else if log.isSearching}Searching…
      {:else if log.hasSearch}No line matches.
      {:else if hasEnded($session.view.state)}No output.
      {:else}No output yet.{/if}
    {/snippet}
  </LogPane>
</section>

<style>
  /* It is dark in both themes. */
  .terminal {
    --soft: #a0a9b8;
    --blue: #85adff;
    --green: #5fd38b;
    --amber: #f2bd5b;
    --red: #ff8d92;
    position: relative;
    min-width: 0;
    overflow: hidden;
    border: 1px solid var(--line);
    border-radius: 10px;
    background: #0f1218;
    color: #dde2ea;
    color-scheme: dark;
    scroll-margin: 64px 0 16px;
  }
  .bar,
  .group {
    display: flex;
    flex-wrap: wrap;
    gap: 6px 4px;
    align-items: center;
  }
  .bar {
    padding: 8px;
    border-bottom: 1px solid #2a303b;
  }
  .finding {
    flex: 1 1 auto;
    min-width: 0;
  }
  input[type='search'] {
    flex: 0 1 190px;
    width: 190px;
    min-height: 28px;
    padding: 2px 8px;
    border-color: #6b7585;
    background: #171b22;
  }
  ::placeholder,
  .count {
    color: #a0a9b8;
  }
  span.count {
    padding-inline: 6px;
    font-variant-numeric: tabular-nums;
  }
  .chip {
    display: inline-flex;
    gap: 5px;
    align-items: center;
    justify-content: center;
    min-height: 28px;
    padding: 0 8px;
    border-radius: 6px;
    color: inherit;
    text-decoration: none;
    cursor: pointer;
  }
  .chip:hover,
  .finding .chip {
    background: #232935;
  }
  .chip[aria-pressed='true'] {
    background: #2b3a5c;
    color: #fff;
    box-shadow: inset 0 0 0 1px #85adff;
  }
  .chip:disabled {
    opacity: 0.5;
    cursor: default;
  }
  .chip input {
    margin: 0;
  }
  svg {
    width: 16px;
    fill: none;
    stroke: currentColor;
    stroke-width: 1.5;
    stroke-linecap: round;
    stroke-linejoin: round;
  }
  .refused {
    color: #ff8d92;
  }
  .narrow .bar {
    gap: 0;
    padding: 6px 4px 0;
  }
  .narrow p.bar {
    padding: 8px;
  }
  .narrow input[type='search'] {
    flex: 1 1 120px;
    width: 120px;
  }
  .narrow .finding {
    padding-inline: 4px;
  }
  .narrow .switches {
    flex: 1 1 100%;
    gap: 0;
    justify-content: space-between;
  }
  .narrow .chip,
  .narrow input[type='search'] {
    min-height: 44px;
  }
  .narrow .chip {
    min-width: 44px;
    padding-inline: 5px;
    font-size: 12px;
  }
  .narrow .switches .chip {
    border-block: 7px solid transparent;
    border-radius: 6px / 13px;
    background-clip: padding-box;
  }
  .narrow .finding .chip {
    padding-inline: 10px;
  }
</style>
