<!--
@component
Starts a playbook, shows its output, asks its questions and shows its report.

```svelte
<PlaybookRunner playbookId="service_runbook:restart" initialInputs={{ host: 'web-1' }} oncompleted={(run) => show(run.outputs)} />
```
-->
<script lang="ts">
  import { createClient } from '#client/index';
  import type { RunDetail } from '#protocol/api';
  import { messageOf } from '#protocol/errors';
  import type { JsonObject } from '#protocol/json';
  import { createEventDispatcher } from 'svelte';
  import StartForm from './forms/StartForm.svelte';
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
    /** Hides the controls that answer and cancel. */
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
  const api = $derived(createClient({ url, token }));
  let started = $state<{ playbookId: string; runId: string }>();
  const shown = $derived(runId ?? (started?.playbookId === playbookId ? started?.runId : undefined));

  async function start(playbook: string, inputs: JsonObject, idempotency_key: string): Promise<void> {
    started = {
      playbookId: playbook,
      runId: (await api.startRun({ playbook, inputs, idempotency_key })).run_id,
    };
    onstarted?.(started.runId);
  }

  async function tell(id: string): Promise<void> {
    const run = await api.getRun(id);
    oncompleted?.(run);
    dispatch('completed', run);
  }
</script>

<div class="pb runner">
  <div class="stack">
    {#if shown}
      {#key shown}<RunPanel {api} runId={shown} onended={() => tell(shown)} {readOnly} />{/key}
    {:else if playbookId}
      {#await api.getPlaybook(playbookId)}
        <p class="empty" role="status">Loading the playbook…</p>
      {:then { title, inputs }}
        <h1>{title}</h1>
        <StartForm
          {inputs}
          given={initialInputs}
          isEager
          start={(values, key) => start(playbookId, values, key)}
        />
      {:catch error}
        <p class="notice bad lines" role="alert">{messageOf(error)}</p>
      {/await}
    {/if}
  </div>
</div>

<style>
  .runner {
    container-type: inline-size;
  }
</style>
