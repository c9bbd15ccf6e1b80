<script lang="ts">
  import { signatureLabel } from '#protocol/signature';
  import Message from '../../runner/Message.svelte';
  import { wordsFor } from '../../runner/words';
  import Listing from '../Listing.svelte';
  import Loaded from '../Loaded.svelte';
  import { api } from '../server';

  let search = $state('');
  const words = $derived(search.toLowerCase().split(/\s+/));
</script>

<div class="row">
  <h1 class="grow">Playbooks</h1>
  <input type="search" placeholder="Filter" aria-label="Filter the playbooks" bind:value={search} />
</div>

<Loaded from={() => api.listPlaybooks()} isLive>
  {#snippet children({ playbooks, invalid })}
    <Listing
      items={playbooks.filter(({ title, ref }) =>
        words.every((word) => `${title} ${ref}`.toLowerCase().includes(word)),
      )}
      hrefOf={({ ref }) => `/playbooks/${ref}`}
    >
      {#snippet row({ title, ref, kind, runnable, signature })}
        <span class="grow stack tight"><strong>{title}</strong><code class="soft">{ref}</code></span>
        {#if signature && runnable}<span class="soft small">{signatureLabel(signature)}</span>{/if}
        <span class="soft small">{runnable ? wordsFor(kind) : 'Guide only'}</span>
      {/snippet}
      {#snippet empty()}
        {#if search}No playbook matches.{:else}There are no playbooks yet. <code>playbook init</code> writes a first
          one.{/if}
      {/snippet}
    </Listing>
    {#if invalid.length > 0}
      <h2>Files that are not valid</h2>
      {#each invalid as { file, errors } (file)}
        <ul class="notice bad stack tight">
          {#each errors as { line, column, message, fix }, at (at)}
            <li>
              <code>{file}:{line}:{column}</code>
              <Message text={message} /> <span class="soft"><Message text={fix ?? ''} /></span>
            </li>
          {/each}
        </ul>
      {/each}
    {/if}
  {/snippet}
</Loaded>

<style>
  input {
    width: min(50%, 240px);
  }
  ul {
    list-style: none;
  }
  span.stack {
    gap: 0;
  }
</style>
