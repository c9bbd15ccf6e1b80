<script lang="ts">
  import type { TokenAccess } from '#protocol/console';
  import Loaded from '../Loaded.svelte';
  import PersonalTokens from '../PersonalTokens.svelte';
  import { internal, visit } from '../server';
  import TokenAdvice from '../TokenAdvice.svelte';
</script>

<h1>Your tokens</h1>
<Loaded from={() => internal.get<TokenAccess>('/tokens/access')}>
  {#snippet children(access)}
    {const mayCreate = $derived(access.via === 'sign_in' && Boolean($visit.methods?.oidc))}
    {#if mayCreate}
      <p class="soft">
        A personal token lets your command line act as you, with the role and groups of your latest sign-in.
      </p>
    {:else}
      <TokenAdvice {access} />
    {/if}
    {#if access.is_person}<PersonalTokens {mayCreate} />{/if}
  {/snippet}
</Loaded>
