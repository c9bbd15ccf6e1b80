<!--
@component
A person's own tokens, to make and to revoke.
-->
<script lang="ts">
  import type { Role } from '#protocol/actor';
  import type { TokenSummary } from '#protocol/admin-api';
  import { messageOf } from '#protocol/errors';
  import { onMount } from 'svelte';
  import { Action } from '../runner/forms/action.svelte';
  import { readThroughOutage } from '../runner/outage';
  import { localTime } from '../runner/words';
  import { api, visit } from './server';

  const LESSER_ROLES: Readonly<Record<Role, readonly Role[]>> = {
    admin: ['operator', 'agent', 'viewer'],
    operator: ['agent', 'viewer'],
    agent: ['viewer'],
    viewer: [],
  };

  let { mayCreate }: { mayCreate: boolean } = $props();
  const [creating, revoking] = [new Action(), new Action()];
  let tokens = $state<readonly TokenSummary[]>();
  let fault = $state<string>();
  let made = $state<TokenSummary & { readonly token: string }>();
  let label = $state('');
  let expires = $state('');
  let role = $state<Role | ''>('');

  onMount(() => {
    const leaving = new AbortController();
    readThroughOutage(
      () => api.listPersonalTokens(),
      leaving.signal,
      (message) => (fault = message),
    ).then(
      (found) => (tokens = found.tokens.toReversed()),
      (error: unknown) => (fault = messageOf(error)),
    );
    return () => leaving.abort();
  });

  function create(event: SubmitEvent): void {
    event.preventDefault();
    void creating.run(async () => {
      made = await api.createPersonalToken({
        label,
        role: role || undefined,
        expires: expires.trim() || undefined,
      });
      const { token: _shownOnce, ...summary } = made;
      tokens = [summary, ...(tokens ?? [])];
      label = '';
    });
  }

  function revoke(id: string): void {
    void revoking.run(async () => {
      const revoked = await api.revokePersonalToken(id);
      tokens = tokens?.map((token) => (token.id === id ? revoked : token));
      if (made?.id === id) made = undefined;
    });
  }

  function isLive({ revoked_at, expires_at }: TokenSummary): boolean {
    return !revoked_at && Date.parse(expires_at ?? '') > Date.now();
  }

  function statusOf(token: TokenSummary): string {
    if (token.revoked_at) return `revoked ${localTime(token.revoked_at)}`;
    return `${isLive(token) ? 'expires' : 'expired'} ${localTime(token.expires_at ?? '')}`;
  }
</script>

{#if fault}
  <p class="notice bad" role="alert">{fault}</p>
{:else if !tokens}
  <p class="empty" role="status">Loading…</p>
{:else}
  {#if mayCreate}<form class="card padded stack" onsubmit={create}>
      <div class="row fields">
        <label class="grow">
          Label <input bind:value={label} required maxlength="100" placeholder="laptop" />
        </label>
        <label>Expires in <input bind:value={expires} placeholder="the default, or 12h, 3d" /></label>
        <label>
          Role
          <select bind:value={role}>
            <option value="">The same as yours</option>
            {#each LESSER_ROLES[$visit.actor?.role ?? 'viewer'] as each (each)}<option value={each}>
                At most {each}
              </option>{/each}
          </select>
        </label>
        <button class="button primary" aria-disabled={creating.isBusy}>Create token</button>
      </div>
      {#if creating.fault}<p class="fault" role="alert">{creating.fault}</p>{/if}
    </form>{/if}

  {#if made}
    <div class="notice stack tight" role="status">
      <p>Copy it now. It is not stored, and cannot be shown again.</p>
      <pre>export PLAYBOOK_URL={location.origin}{'\n'}export PLAYBOOK_TOKEN={made.token}</pre>
    </div>
  {/if}
  {#if revoking.fault}<p class="notice bad" role="alert">{revoking.fault}</p>{/if}

  {#if tokens.length === 0}
    <p class="card empty">You have no tokens.</p>
  {:else}
    <ul class="card">
      {#each tokens as token (token.id)}
        <li class="row">
          <span class="grow">
            <strong>{token.label}</strong>
            <span class="soft small">
              {token.role} · made {localTime(token.created_at)} · {statusOf(token)}
            </span>
          </span>
          {#if isLive(token)}
            <button class="button danger" aria-label="Revoke {token.label}" onclick={() => revoke(token.id)}>
              Revoke
            </button>
          {/if}
        </li>
      {/each}
    </ul>
  {/if}
{/if}

<style>
  .fields {
    align-items: end;
  }
  label {
    display: grid;
    gap: 4px;
  }
  label.grow {
    min-width: min(100%, 200px);
  }
  pre {
    margin: 0;
    overflow-wrap: anywhere;
    white-space: pre-wrap;
    user-select: all;
  }
  ul {
    list-style: none;
  }
  li {
    padding: 12px 16px;
  }
  li + li {
    border-top: 1px solid var(--line);
  }
  strong {
    display: block;
    overflow-wrap: anywhere;
  }
</style>
