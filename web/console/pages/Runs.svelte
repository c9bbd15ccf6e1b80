<script lang="ts">
  import { periodInLocalZone } from '#client/local-zone';
  import type { RunPage, RunQuery } from '#protocol/api';
  import { RUN_STATES } from '#protocol/states';
  import { SvelteSet } from 'svelte/reactivity';
  import { wordsFor } from '../../runner/words';
  import { filtersIn } from '../address-filters';
  import FilterBar, { type FilterField } from '../FilterBar.svelte';
  import Listing from '../Listing.svelte';
  import Loaded from '../Loaded.svelte';
  import Pager from '../Pager.svelte';
  import { noteTitles } from '../PlaybookName.svelte';
  import Refusals from '../Refusals.svelte';
  import { address } from '../router.svelte';
  import RunRow from '../RunRow.svelte';
  import { api, visit } from '../server';

  const NAMES = ['search', 'playbook', 'status', 'actor', 'trigger', 'since', 'until'] as const;

  const filters = $derived(filtersIn(address.search, NAMES));
  const playbook = $derived(filters.playbook);
  const isFiltered = $derived(NAMES.some((name) => filters[name]));
  // The choices are those of today's catalogue, and whatever the runs that have been listed add to them.
  const [refs, triggers, actors] = [
    new SvelteSet<string>(),
    new SvelteSet<string>(),
    new SvelteSet<string>(),
  ];
  const fields = $derived<FilterField[]>([
    { name: 'search', label: 'Search', type: 'search', blank: 'Playbook, input, person or run id' },
    { name: 'playbook', label: 'Playbook', type: 'select', blank: 'Any', choices: [...refs].sort() },
    { name: 'status', label: 'State', type: 'select', blank: 'Any', choices: RUN_STATES, wordsFor },
    {
      name: 'actor',
      label: 'Started by',
      type: 'text',
      blank: 'Anyone',
      choices: [...new Set([$visit.actor?.name ?? '', ...actors])].sort(),
    },
    {
      name: 'trigger',
      label: 'Trigger',
      type: 'select',
      blank: 'Any or none',
      choices: [...triggers].sort(),
    },
    { name: 'since', label: 'From', type: 'date' },
    { name: 'until', label: 'To', type: 'date' },
  ]);

  // The list says so if the server cannot be reached.
  Promise.all([api.listPlaybooks(), api.listTriggers()]).then(
    ([catalogue, listing]) => {
      noteTitles(catalogue);
      for (const { ref, runnable } of catalogue.playbooks) if (runnable) refs.add(ref);
      for (const { id } of listing.triggers) triggers.add(id);
    },
    () => undefined,
  );

  async function load(): Promise<RunPage> {
    // The server refuses a state that is none.
    const page = await api.listRuns({ ...filters, ...periodInLocalZone(filters) } as RunQuery);
    for (const run of page.runs) {
      refs.add(run.playbook);
      if (run.trigger) triggers.add(run.trigger.id);
      else if (!run.parent_run_id) actors.add(run.actor);
    }
    return page;
  }
</script>

<div class="row">
  <h1 class="grow">Runs</h1>
  {#if isFiltered || filters.cursor}<a href="/runs" data-page>Clear the filters</a>{/if}
</div>
<FilterBar path="/runs" {fields} {filters} />
<Refusals {playbook} />
{#key address.search}
  <Loaded from={load} isLive>
    {#snippet children({ runs, next_cursor })}
      <Listing items={runs} hrefOf={({ run_id }) => `/runs/${run_id}`}>
        {#snippet row(run)}<RunRow {run} />{/snippet}
        {#snippet empty()}{isFiltered || filters.cursor
            ? 'No run matches.'
            : 'Nothing has run yet.'}{/snippet}
      </Listing>
      <Pager path="/runs" {filters} next={next_cursor} noun="runs" />
    {/snippet}
  </Loaded>
{/key}
