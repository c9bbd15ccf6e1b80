<!--
@component
Starts a playbook, shows its output, asks its questions and shows its report.

```svelte
<PlaybookRunner playbookId="service_runbook:restart" initialInputs={{ host: 'web-1' }} oncompleted={(run) => show(run.outputs)} />
```
-->
<script lang="ts">
  import { createClient } from '#client/index';
  import { serverUrlOf, Transport } from '#client/transport';
  import type { Actor } from '#protocol/actor';
  import type { RunDetail } from '#protocol/api';
  import { RUNNER_PREFIX, type PlaybookAccess } from '#protocol/console';
  import { messageOf } from '#protocol/errors';
  import type { JsonObject } from '#protocol/json';
  import { createEventDispatcher } from 'svelte';
  import { watchActor } from './actor-watch';
  import ActorNotice from './ActorNotice.svelte';
  import StartForm from './forms/StartForm.svelte';
  import { noteContact } from './outage';
  import RunPanel from './RunPanel.svelte';
  import './theme.css';

  interface Props {
    /** `kind:id`. The run starts at once, unless a required input is missing or one is refused. Then a form asks. */
    playbookId?: string;
    initialInputs?: JsonObject;
    /** Shows this run, and starts none. */
    runId?: string;
    /** Where the server is. By default, the page's own origin. */
    url?: string;
    /** Without one, the page's cookies say who is asking. */
    token?: string;
    /** Hides the controls that answer, pause and cancel. */
    readOnly?: boolean;
    onstarted?(runId: string): void;
    /** Called however the run has ended. */
    oncompleted?(run: RunDetail): void;
  }

  let {
    playbookId,
    initialInputs,
    runId,
    url = '',
    token,
    onstarted,
    oncompleted,
    readOnly,
  }: Props = $props();
  const dispatch = createEventDispatcher<{ completed: RunDetail }>();
  let actorName = $state<string>();
  let groups = $state.raw<readonly string[]>();
  /** Whom the runner showed, until someone else signed in elsewhere in this browser. */
  let formerName = $state<string>();
  let actorFault = $state<string>();
  const api = $derived(createClient({ url, token, actor: () => actorName }));
  const runnerApi = $derived(new Transport({ url, token }, RUNNER_PREFIX));
  let started = $state<{ playbookId: string; runId: string }>();
  let edited = $state.raw<{ playbookId: string; title: string }>();
  const shown = $derived(runId ?? (started?.playbookId === playbookId ? started?.runId : undefined));
  let toldOf: string | undefined;

  $effect(() => {
    const transport = new Transport({ url, token });
    let [asked, newest] = [0, 0];
    async function check(): Promise<void> {
      const turn = ++asked;
      try {
        const { name, groups: itsGroups = [] } = await transport.get<Actor>('/session');
        // An answer that a later one has overtaken may be about whoever was signed in before.
        if (turn < newest) return;
        if (name !== actorName) formerName = actorName;
        [newest, actorName, groups] = [turn, name, itsGroups];
        noteContact();
      } catch (error) {
        actorFault = messageOf(error);
      }
    }
    void check();
    const stop = watchActor(check);
    return () => {
      newest = Infinity;
      stop();
    };
  });

  /** If the server cannot say, the form is offered, and the server still refuses what it must. */
  async function refusalOfStart(ref: string): Promise<string | undefined> {
    const path = `/playbooks/${encodeURIComponent(ref)}/access`;
    return (await runnerApi.get<PlaybookAccess>(path).catch(() => undefined))?.start;
  }

  function show(playbook: string, id: string): void {
    [started, formerName] = [{ playbookId: playbook, runId: id }, undefined];
    onstarted?.(id);
  }

  async function tell(id: string): Promise<void> {
    // The panel is drawn again for a new actor, and finds the same end.
    if (toldOf === id) return;
    toldOf = id;
    const run = await api.getRun(id);
    oncompleted?.(run);
    dispatch('completed', run);
  }
</script>

<div class="pb runner">
  <div class="stack">
    {#if actorName === undefined}
      {#if actorFault}
        <p class="notice bad lines" role="alert">{actorFault}</p>
      {:else}
        <p class="empty" role="status">Loading…</p>
      {/if}
    {:else}
      {#key actorName}
        {#if formerName}<ActorNotice was={formerName} now={actorName} />{/if}
        {#if !readOnly}<p class="soft small">Acting as {actorName}</p>{/if}
        {#if shown}
          {const cookieUrl = $derived(token ? undefined : serverUrlOf(url))}
          {#key shown}<RunPanel
              {api}
              {runnerApi}
              runId={shown}
              onended={() => tell(shown)}
              {readOnly}
              {groups}
              {cookieUrl}
            />{/key}
        {:else if playbookId}
          {#await Promise.all([api.getPlaybook(playbookId), refusalOfStart(playbookId)])}
            <p class="empty" role="status">Loading the playbook…</p>
          {:then [playbook, refusal]}
            <h1>{edited?.playbookId === playbookId ? edited.title : playbook.title}</h1>
            {#if refusal}<p class="notice lines" role="status">
                You cannot start this playbook. {refusal}
              </p>{:else}
              <!-- A run starts by itself only for the actor who opened the page. -->
              <StartForm
                {api}
                {playbook}
                given={initialInputs}
                isEager={formerName === undefined}
                onstarted={(id) => show(playbookId, id)}
                onchanged={({ title }) => (edited = { playbookId, title })}
              />
            {/if}
          {:catch error}
            <p class="notice bad lines" role="alert">{messageOf(error)}</p>
          {/await}
        {/if}
      {/key}
    {/if}
  </div>
</div>

<style>
  .runner {
    container-type: inline-size;
  }
</style>
