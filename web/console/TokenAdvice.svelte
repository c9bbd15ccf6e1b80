<!--
@component
Tells someone who cannot make a personal token why, and how their command line gets in.
-->
<script lang="ts">
  import type { TokenAccess } from '#protocol/console';
  import { visit } from './server';

  let { access }: { access: TokenAccess } = $props();
  const { via } = $derived(access);
  const oidc = $derived($visit.methods?.oidc);
  const isAdmin = $derived($visit.actor?.role === 'admin');
</script>

<div class="card padded stack tight">
  {#if via === 'personal_token'}
    <p>
      You signed in with a personal token, which cannot make another. To make one, sign out, and sign in with
      {oidc?.label ?? 'single sign-on'}.
    </p>
  {:else}
    {#if via === 'token'}
      <p>
        {$visit.actor?.name === 'admin'
          ? "You signed in with a token, or with the link that stands for the admin's."
          : 'You signed in with a token.'} That token works on the command line too:
      </p>
      <pre>export PLAYBOOK_URL={location.origin}{'\n'}export PLAYBOOK_TOKEN=…</pre>
    {:else if via === 'proxy'}
      <p>A proxy has signed you in, so you cannot make a personal token here.</p>
    {/if}
    <p>
      {#if !oidc}
        Personal tokens need single sign-on, which this server does not have.
      {:else if via === 'token'}
        Personal tokens are for those who sign in with {oidc.label}.
      {:else}
        Only this server's own sign-in with {oidc.label} can make one.
      {/if}
      {isAdmin ? 'As an admin, you can make a token for anyone' : 'An admin can make you a token'} with
      <code>playbook token create NAME --role ROLE</code>.
    </p>
  {/if}
</div>

<style>
  div {
    gap: 10px;
    max-width: 760px;
  }
  pre {
    margin: 0;
    padding: 10px 12px;
    border-radius: 6px;
    background: var(--well);
    white-space: pre-wrap;
  }
</style>
