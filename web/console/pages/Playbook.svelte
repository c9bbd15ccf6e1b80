<script lang="ts">
  import type { PlaybookDetail } from '#protocol/api';
  import type { PlaybookAccess } from '#protocol/console';
  import { signatureSentence } from '#protocol/signature';
  import StartForm from '../../runner/forms/StartForm.svelte';
  import { withoutComments } from '../../runner/markdown';
  import Markdown from '../../runner/Markdown.svelte';
  import { Polled } from '../../runner/polled.svelte';
  import Loaded from '../Loaded.svelte';
  import PlanPreview from '../PlanPreview.svelte';
  import PlaybookFlow from '../playbook/PlaybookFlow.svelte';
  import PlaybookRuns from '../playbook/PlaybookRuns.svelte';
  import Refusals from '../Refusals.svelte';
  import { navigate } from '../router.svelte';
  import { api, runnerApi } from '../server';

  let { ref }: { ref: string } = $props();
  const access = new Polled(() =>
    runnerApi.get<PlaybookAccess>(`/playbooks/${encodeURIComponent(ref)}/access`),
  );
  let edited = $state.raw<PlaybookDetail>();
</script>

<Loaded from={() => api.getPlaybook(ref)}>
  {#snippet children(first)}
    {const { title, file, version, guide, runnable, triggers, signature } = $derived(edited ?? first)}
    <header class="row">
      <div class="grow stack tight">
        <h1>{title}</h1>
        <p class="soft">
          <code>{ref}</code> · <code>{file}</code>
          {#if triggers.length > 0}· started by {triggers
              .map(({ id, type }) => `${id} (${type})`)
              .join(', ')}{/if}
        </p>
        {#if signature && runnable}
          <p class={signature.status === 'refused' ? 'notice bad' : 'soft small'}>
            {signatureSentence(signature)}
          </p>
        {/if}
      </div>
      {#if runnable}<a class="button" href="/runs?playbook={ref}" data-page>Its runs</a>{/if}
    </header>
    {#if triggers.length > 0}<Refusals playbook={ref} />{/if}
    <div class={runnable ? 'columns' : 'guide-only'}>
      {#if runnable}
        <section class="card padded stack" aria-label="Start">
          <h2 class="soft">Start</h2>
          {#if access.current?.start}
            <p class="soft">{access.current.start}</p>
          {:else if access.isSettled}
            <StartForm
              {api}
              playbook={first}
              onstarted={(runId) => navigate(`/runs/${runId}`)}
              onchanged={(latest) => (edited = latest)}
            >
              {#snippet preview(props)}<PlanPreview {...props} />{/snippet}
            </StartForm>
          {/if}
        </section>
      {/if}
      <div class="stack reading">
        {#if runnable}{#key version}<PlaybookFlow {ref} />{/key}{/if}
        {#if guide || !runnable}
          <section class="card padded stack" aria-label="Guide">
            <h2 class="soft">Guide</h2>
            <Markdown
              playbook={ref}
              source={withoutComments(guide ?? 'This playbook has neither a guide nor steps.')}
            />
          </section>
        {/if}
      </div>
      {#if runnable}<div class="stack"><PlaybookRuns {ref} /></div>{/if}
    </div>
  {/snippet}
</Loaded>

<style>
  .columns {
    display: grid;
    grid-template-columns: minmax(0, 1fr);
    gap: 16px;
    align-items: start;
  }
  @media (min-width: 880px) {
    .columns {
      grid-template: auto 1fr / repeat(2, minmax(0, 1fr));
    }
    .reading {
      grid-area: 1 / 2 / 3;
    }
  }
  section[aria-label='Start'] {
    padding-bottom: 22px;
  }
  .guide-only {
    max-width: 760px;
  }
</style>
