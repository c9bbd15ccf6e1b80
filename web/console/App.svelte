<script lang="ts">
  import { messageOf } from '#protocol/errors';
  import { isShortRunId } from '#protocol/identifiers';
  import { onMount } from 'svelte';
  import { watchActor } from '../runner/actor-watch';
  import ActorNotice from '../runner/ActorNotice.svelte';
  import { Action } from '../runner/forms/action.svelte';
  import Navigation from './Navigation.svelte';
  import Audit from './pages/Audit.svelte';
  import Catalogue from './pages/Catalogue.svelte';
  import Home from './pages/Home.svelte';
  import Inbox from './pages/Inbox.svelte';
  import NotFound from './pages/NotFound.svelte';
  import Playbook from './pages/Playbook.svelte';
  import Run from './pages/Run.svelte';
  import Runs from './pages/Runs.svelte';
  import ShortRunId from './pages/ShortRunId.svelte';
  import SignIn from './pages/SignIn.svelte';
  import SignInRefused from './pages/SignInRefused.svelte';
  import Tokens from './pages/Tokens.svelte';
  import Triggers from './pages/Triggers.svelte';
  import { address, navigate } from './router.svelte';
  import { routeOf, titleOf } from './routes';
  import { forgetFormerActor, refresh, signIn, signOut, visit } from './server';

  const route = $derived(routeOf(address.pathname));
  const page = $derived(route.page);
  const id = $derived('id' in route ? route.id : '');
  const waiting = $derived($visit.inbox?.length ?? 0);
  const readOnly = $derived($visit.actor?.role === 'viewer');
  const refused = $derived(page === 'sign-in' ? address.searchParams.get('refused') : null);
  const title = $derived(titleOf($visit.actor === null ? { page: 'sign-in' } : route));
  const signingOut = new Action();
  let linkFault = $state<string>();

  onMount(() => {
    // The code is in the fragment, which no server or proxy logs.
    const code = page === 'sign-in' ? address.hash.slice(1) : '';
    if (page === 'sign-in' && refused === null) navigate('/', { replace: true });
    void (
      code ? signIn({ code }).catch((error: unknown) => (linkFault = messageOf(error))) : Promise.resolve()
    ).then(refresh);
    return watchActor(refresh);
  });

  $effect(() => {
    void address.pathname;
    return forgetFormerActor;
  });
</script>

<svelte:head>
  <title>{waiting > 0 ? `(${waiting}) ` : ''}{title} · Playbooks</title>
</svelte:head>

{#if $visit.actor}
  {#key $visit.actor.name}
    <Navigation actor={$visit.actor} {page} {waiting} onsignout={() => signingOut.run(signOut)} />
  {/key}
{/if}

<main class="stack" tabindex="-1">
  {#if refused !== null}
    <SignInRefused {refused} />
  {:else if $visit.actor === null}
    <SignIn {linkFault} />
  {:else if $visit.actor === undefined}
    <p class="empty" role="status">{$visit.fault ?? 'Loading…'}</p>
  {:else}
    <!-- Someone else gets a fresh page, with nothing in it that was typed or half confirmed under the old name. -->
    {#key $visit.actor.name}
      {#if signingOut.fault}<p class="notice bad lines" role="alert">
          You are still signed in. {signingOut.fault}
        </p>{/if}
      {#if $visit.formerName}<ActorNotice was={$visit.formerName} now={$visit.actor.name} />{/if}
      {#if page === 'home' || page === 'sign-in'}
        <Home />
      {:else if page === 'playbooks'}
        <Catalogue />
      {:else if page === 'playbook'}
        {#key id}<Playbook ref={id} />{/key}
      {:else if page === 'inbox'}
        <Inbox />
      {:else if page === 'runs'}
        <Runs />
      {:else if page === 'run'}
        {#key id}{#if isShortRunId(id)}<ShortRunId {id} />{:else}<Run runId={id} {readOnly} />{/if}{/key}
      {:else if page === 'triggers'}
        <Triggers />
      {:else if page === 'audit'}
        <Audit />
      {:else if page === 'tokens'}
        <Tokens />
      {:else}
        <NotFound />
      {/if}
    {/key}
  {/if}
</main>

<style>
  :global(body) {
    --page-width: 1280px;
    --page-margin: clamp(12px, 3vw, 28px);
    margin: 0;
    background: var(--page);
  }
  main {
    max-width: var(--page-width);
    margin: 0 auto;
    padding: 24px var(--page-margin) 48px;
    outline: none;
  }
</style>
