<!--
@component
What to do first in a project where this actor sees no run.
-->
<script lang="ts">
  import Loaded from './Loaded.svelte';
  import { api, visit } from './server';

  const SHOWN = 5;

  const role = $derived($visit.actor?.role);
</script>

<Loaded from={() => api.listPlaybooks()} isLive>
  {#snippet children({ playbooks, invalid })}
    {const runnable = $derived(playbooks.filter((playbook) => playbook.runnable))}
    <section class="card stack" aria-label="First steps">
      <h2>Nothing has run yet</h2>
      {#if runnable.length > 0}
        <p>
          {role === 'viewer'
            ? 'Your role may only read. Runs will show here once an operator starts a playbook.'
            : 'Open a playbook to see what it would do, and to start it.'}
        </p>
        <ul class="stack tight">
          {#each runnable.slice(0, SHOWN) as { ref, title } (ref)}
            <li><a href="/playbooks/{ref}" data-page>{title}</a> <code class="soft">{ref}</code></li>
          {/each}
        </ul>
        <div><a class="button" href="/playbooks" data-page>See the catalogue</a></div>
      {:else}
        <p>There is no playbook to run. To write a first one, run this in the project's folder:</p>
        <pre>playbook init</pre>
        <p>
          Or make one of a Markdown runbook with <code>playbook import FILE</code>. It appears here within a
          few seconds.
        </p>
      {/if}
      {#if invalid.length > 0}
        <p class="notice bad">
          {invalid.length === 1 ? 'One file is' : `${invalid.length} files are`} not valid.
          <a href="/playbooks" data-page>See the errors</a>
        </p>
      {/if}
      {#if role === 'admin'}
        <p class="soft">To let someone else in: <code>playbook token create NAME --role operator</code></p>
      {/if}
    </section>
  {/snippet}
</Loaded>

<style>
  section {
    max-width: 680px;
    padding: clamp(16px, 3vw, 28px);
  }
  h2 {
    font-size: 17px;
  }
  ul {
    list-style: none;
  }
  li a {
    margin-right: 6px;
  }
  li code {
    display: inline-block;
  }
  pre {
    margin: 0;
    padding: 10px 12px;
    border-radius: 6px;
    background: var(--well);
  }
</style>
