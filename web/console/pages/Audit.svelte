<script lang="ts">
  import { periodInLocalZone } from '#client/local-zone';
  import { AUDIT_ACTIONS, type AuditListing, type AuditQuery } from '#protocol/admin-api';
  import { SvelteSet } from 'svelte/reactivity';
  import { clockTime, valueText } from '../../runner/words';
  import { filtersIn, hrefOf } from '../address-filters';
  import FilterBar, { type FilterField } from '../FilterBar.svelte';
  import Loaded from '../Loaded.svelte';
  import Pager from '../Pager.svelte';
  import { address } from '../router.svelte';
  import { api, visit } from '../server';

  const NAMES = ['actor', 'action', 'since', 'until'] as const;

  const filters = $derived(filtersIn(address.search, NAMES));
  const isFiltered = $derived(NAMES.some((name) => filters[name]));
  const isAdmin = $derived($visit.actor?.role === 'admin');
  const actors = new SvelteSet<string>();
  const fields = $derived<FilterField[]>([
    { name: 'actor', label: 'Person', type: 'text', blank: 'Anyone', choices: [...actors].sort() },
    { name: 'action', label: 'Action', type: 'select', blank: 'Any', choices: AUDIT_ACTIONS },
    { name: 'since', label: 'From', type: 'date' },
    { name: 'until', label: 'To', type: 'date' },
  ]);

  async function load(): Promise<AuditListing> {
    const page = await api.listAudit({ ...filters, ...periodInLocalZone(filters) } as AuditQuery);
    for (const { actor } of page.entries) actors.add(actor);
    return page;
  }
</script>

<div class="row">
  <h1 class="grow">Audit log</h1>
  {#if isAdmin && isFiltered}<a href="/audit" data-page>Clear the filters</a>{/if}
</div>
{#if isAdmin}<FilterBar path="/audit" {fields} {filters} />{/if}
<!-- It is not live, so that an entry stays where it is while it is read. -->
{#key `${isAdmin} ${address.search}`}
  <Loaded from={load}>
    {#snippet children({ entries, next_cursor })}
      {#if entries.length === 0}
        <p class="card empty">No entry matches.</p>
      {:else}
        <ol class="card">
          {#each entries as { seq, ts, actor, action, run_id, playbook, detail } (seq)}
            {const facts = $derived(
              Object.entries(detail).filter(([key, value]) => key !== 'playbook' && value !== null),
            )}
            <li>
              <time class="soft small" datetime={ts}>{clockTime(ts)}</time>
              <a class="actor" href={hrefOf('/audit', { ...filters, actor, cursor: '' })} data-page>
                {actor}
              </a>
              <code class="action">{action}</code>
              <div class="about">
                {#if playbook}<a href="/playbooks/{playbook}" data-page>{playbook}</a>{/if}
                {#if run_id}<a href="/runs/{run_id}" data-page>run {run_id.slice(0, 8)}</a>{/if}
                {#if facts.length > 0}
                  <dl class="small">
                    {#each facts as [key, value] (key)}
                      <div>
                        <dt class="soft">{key}</dt>
                        <dd>
                          {#if key === 'rerun_of'}<a href="/runs/{value}" data-page>
                              run {valueText(value).slice(0, 8)}
                            </a>
                          {:else if key === 'version'}<span title={valueText(value)}>
                              {valueText(value).slice(0, 12)}
                            </span>
                          {:else}{valueText(value)}{/if}
                        </dd>
                      </div>
                    {/each}
                  </dl>
                {/if}
              </div>
              <span class="soft small seq"><span class="unseen">Entry</span> {seq}</span>
            </li>
          {/each}
        </ol>
      {/if}
      <Pager path="/audit" {filters} next={next_cursor} noun="entries" />
      <p class="soft small">
        This page does not check the chain of hashes. <code>playbook audit verify</code> does.
      </p>
    {/snippet}
  </Loaded>
{/key}

<style>
  ol {
    list-style: none;
  }
  li {
    display: grid;
    position: relative;
    grid-template: 'time actor action about seq' / 180px 140px 150px minmax(0, 1fr) auto;
    gap: 2px 12px;
    align-items: baseline;
    padding: 10px 16px;
  }
  li + li {
    border-top: 1px solid var(--line);
  }
  time {
    grid-area: time;
  }
  .actor {
    grid-area: actor;
    color: inherit;
    font-weight: 650;
    text-decoration: none;
  }
  .actor:hover {
    text-decoration: underline;
  }
  .action {
    grid-area: action;
  }
  .seq {
    grid-area: seq;
    text-align: right;
  }
  .about,
  dl {
    display: flex;
    flex-wrap: wrap;
    gap: 0 14px;
  }
  .about {
    grid-area: about;
  }
  dl {
    flex-basis: 100%;
  }
  dl a {
    display: inline-block;
    min-height: 24px;
  }
  .about > a {
    min-height: 24px;
  }
  dt,
  dd {
    display: inline;
  }
  @media (max-width: 860px) {
    li {
      grid-template: 'time seq' 'actor action' 'about about' / minmax(0, 1fr) auto;
    }
  }
</style>
