<!--
@component
The bar at the top of every page: the tabs, and who is signed in.
-->
<script lang="ts">
  import type { Actor } from '#protocol/actor';
  import type { TokenAccess } from '#protocol/console';
  import { Polled } from '../runner/polled.svelte';
  import icon from './icon.svg';
  import type { Route } from './routes';
  import { internal } from './server';

  interface Props {
    actor: Actor;
    page: Route['page'];
    /** How many questions wait for this actor. */
    waiting: number;
    onsignout(): void;
  }

  let { actor, page, waiting, onsignout }: Props = $props();

  const access = new Polled(() => internal.get<TokenAccess>('/tokens/access'), { isLive: false });
  // Someone whom a proxy has signed in has no session here to end.
  const maySignOut = $derived(access.isSettled && access.current?.via !== 'proxy');

  const tabs = $derived([
    { href: '/', label: 'Home', pages: ['home'] },
    { href: '/playbooks', label: 'Playbooks', pages: ['playbooks', 'playbook'] },
    { href: '/inbox', label: 'Inbox', pages: ['inbox'], count: waiting },
    { href: '/runs', label: 'Runs', pages: ['runs', 'run'] },
    { href: '/triggers', label: 'Triggers', pages: ['triggers'] },
    ...(actor.role === 'admin' ? [{ href: '/audit', label: 'Audit', pages: ['audit'] }] : []),
  ]);
</script>

<header>
  <div class="row">
    <img src={icon} alt="" width="24" height="24" />
    <nav class="grow" aria-label="Pages">
      {#each tabs as { href, label, pages, count } (href)}
        <a {href} data-page aria-current={pages.includes(page) ? 'page' : undefined}>
          {label}{#if count}<span class="count">{count > 99 ? '99+' : count}</span>{/if}
        </a>
      {/each}
    </nav>
    <span class="soft who">{[...new Set([actor.name, actor.role])].join(' · ')}</span>
    <a class="soft own" href="/tokens" data-page aria-current={page === 'tokens' ? 'page' : undefined}>
      Your tokens
    </a>
    {#if maySignOut}<button class="plain soft own" onclick={onsignout}>Sign out</button>{/if}
  </div>
</header>

<style>
  header {
    border-bottom: 1px solid var(--line);
    background: var(--card);
  }
  .row {
    max-width: var(--page-width);
    margin: 0 auto;
    padding: 0 var(--page-margin);
    row-gap: 0;
  }
  nav {
    display: flex;
    min-width: max-content;
  }
  nav a {
    padding: 14px 10px 12px;
    border-bottom: 2px solid transparent;
    color: var(--soft);
    font-weight: 550;
    text-decoration: none;
    white-space: nowrap;
    outline-offset: -4px;
  }
  nav a:hover,
  a[aria-current] {
    color: var(--text);
  }
  nav a[aria-current] {
    border-color: var(--text);
  }
  .count {
    margin-left: 6px;
    padding: 1px 7px;
    border-radius: 99px;
    background: var(--amber);
    color: var(--card);
    font-size: 12px;
  }
  .who {
    max-width: 260px;
    overflow: hidden;
    color: var(--text);
    text-overflow: ellipsis;
    white-space: nowrap;
  }
  .own {
    align-content: center;
    min-height: 44px;
    text-decoration: none;
  }
  .own:hover {
    color: var(--text);
  }
  @media (max-width: 860px) {
    nav {
      flex-basis: 100%;
      order: 1;
      min-width: 0;
      overflow-x: auto;
      scrollbar-width: none;
    }
    nav a {
      flex: auto;
      padding: 12px 3px 11px;
      font-size: clamp(12px, 3.35vw, 14px);
      line-height: 19px;
      text-align: center;
    }
    .count {
      margin-left: 3px;
      padding-inline: 5px;
    }
    .who {
      flex: 1;
      max-width: none;
    }
  }
</style>
