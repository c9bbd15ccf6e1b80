<!--
@component
The body of a question whose reason is `confirm`: the step as it would run, and what the operator can do about it.
No choice is a default, and Run is withheld while anything is typed that the script shown does not have.
-->
<script lang="ts">
  import type { AnswerRequest, PlaybookApi } from '#protocol/api';
  import type { Prompt } from '#protocol/events';
  import type { Amendment, Confirmation, ConfirmChoice } from '#protocol/page';
  import { tick, untrack } from 'svelte';
  import type { Forecast } from '../consequences/forecast.svelte';
  import Message from '../Message.svelte';
  import { shareWarnings } from '../rule-warnings';
  import RuleWarnings from '../RuleWarnings.svelte';
  import Script from '../Script.svelte';
  import { Action } from './action.svelte';
  import { choicesOf } from './draft';
  import ReadFirst from './ReadFirst.svelte';
  import ScriptValues from './ScriptValues.svelte';

  interface Props {
    api: PlaybookApi;
    prompt: Prompt;
    confirm: Confirmation;
    forecast: Forecast;
    readOnly: boolean;
    among: readonly string[];
    groups: readonly string[] | undefined;
    /** The block that stands just above the question, on a page. */
    written: string | undefined;
    answer(request: AnswerRequest): Promise<void>;
  }

  let { api, prompt, confirm, forecast, readOnly, among, groups, written, answer }: Props = $props();
  const { step_id, prompt_id, schema, effects = {}, next_step: next } = untrack(() => prompt);
  const { script: editable = '', values, sections, cautions, editors } = untrack(() => confirm);
  const { run: script = editable || undefined, ...keys } = next?.command ?? {};
  const isManual = next?.type === 'manual';
  const id = $props.id();
  const action = new Action();
  let mode = $state<'choose' | 'edit' | 'abort'>('choose');
  let edited = $state(editable);
  let comment = $state('');
  let hasUnsentValues = $state(false);
  let controls = $state<HTMLElement>();

  const isAsWritten = $derived(script !== undefined && script.trim() === written?.trim());
  const mayEdit = $derived(editors.some((group) => groups?.includes(group) ?? true));
  const LABELS = {
    run: 'Run',
    done: isManual ? 'Done' : 'I did it by hand',
    skip: 'Skip',
    skip_section: 'Skip the rest',
    abort: 'Abort',
  };
  /** The buttons stand in one row, so each set of warnings names those that it concerns. */
  const cautioned = $derived(
    shareWarnings(
      Object.entries(LABELS)
        .filter(([value]) => mode === 'choose' || (mode === 'abort' && value === 'abort'))
        .map(([value, label]) => ({ value, label, warnings: forecast.of(value)?.warnings })),
    ),
  );
  const offers = (choice: ConfirmChoice): boolean => choicesOf(schema)?.includes(choice) === true;

  function send(value: ConfirmChoice, amendment: Amendment = {}): void {
    void action.run(() => answer({ step_id, prompt_id, value, comment: comment || undefined, ...amendment }));
  }

  /** The button that was pressed leaves the page. No other takes its focus, so a second Enter does nothing. */
  async function turnTo(wanted: typeof mode): Promise<void> {
    [mode, action.fault] = [wanted, undefined];
    await tick();
    (controls?.querySelector<HTMLElement>('.editor') ?? controls)?.focus();
  }
</script>

{#if next && !isManual}
  <div class="stack tight">
    <p>
      <code>{next.type}</code>
      {#if !next.omits_target}on <code><b>{next.target}</b></code>{/if}
      {#if next.destructive}· <strong class="fault">destructive</strong>{/if}
      {#if next.is_clean_up}· in the clean-up{/if}
      {#if isAsWritten && offers('run')}<span class="soft">· exactly as it is written above</span>{/if}
    </p>
    <Script
      label={offers('run') ? 'It would run' : 'Its script'}
      script={isAsWritten ? undefined : script}
      {keys}
    />
  </div>
{/if}
{#each cautions as caution, at (at)}<p class="caution"><Message text={caution} /></p>{/each}

{#if !readOnly}
  <div class="stack controls" tabindex="-1" bind:this={controls}>
    {#if offers('fill')}
      <div hidden={mode !== 'choose'}>
        <ScriptValues
          {api}
          {values}
          {among}
          effect={effects.fill ?? ''}
          fillRuns={prompt.confirm?.fill_runs !== false}
          onchange={(hasTyped) => (hasUnsentValues = hasTyped)}
          onfill={(given) => send('fill', { values: given })}
        />
      </div>
    {/if}
    {#if mode === 'edit'}
      <div class="stack tight">
        <label for="{id}-script">Script</label>
        <textarea
          id="{id}-script"
          class="editor"
          rows={Math.min(Math.max(edited.split('\n').length + 1, 4), 24)}
          spellcheck="false"
          autocomplete="off"
          autocapitalize="off"
          bind:value={edited}></textarea>
        <p class="soft small">
          Nothing runs yet: you are asked again. The edit goes in the record, with your name.
        </p>
      </div>
    {/if}
    <label class="stack tight note">Note (optional)<input autocomplete="off" bind:value={comment} /></label>
    {#if mode === 'abort'}<p class="fault" role="alert">Abort? {effects.abort}</p>{/if}
    {#each cautioned as { lead, warnings } (lead)}
      <RuleWarnings {lead} {warnings} />
    {/each}
    <ReadFirst subject={[among, mode, cautioned]} reason="Read the step first…">
      {#snippet children(waiting)}
        {#snippet choice(label: string, value: ConfirmChoice, onclick = () => send(value))}
          {#if offers(value)}
            <button
              class={['button', value, { danger: value === 'abort' }]}
              title={value === 'skip_section' ? undefined : effects[value]}
              {...waiting}
              {onclick}
            >
              {label}
            </button>
          {/if}
        {/snippet}
        <div class="row">
          {#if mode === 'edit'}
            {@render choice('Use this script', 'edit', () => send('edit', { script: edited }))}
            <button class="button" {...waiting} onclick={() => turnTo('choose')}>Leave it as it was</button>
          {:else if mode === 'abort'}
            <button class="button" {...waiting} onclick={() => turnTo('choose')}>Do not abort</button>
            {@render choice('Yes, abort', 'abort')}
          {:else}
            {#if offers('run')}
              <button
                class="button primary"
                title={effects.run}
                disabled={hasUnsentValues}
                {...waiting}
                onclick={() => send('run')}
              >
                Run
              </button>
            {/if}
            {#if mayEdit}{@render choice('Edit', 'edit', () => void turnTo('edit'))}{/if}
            {@render choice(LABELS.done, 'done')}
            {@render choice('Skip', 'skip')}
            <!-- Of two headings with the same text, an answer can name only the inner one. -->
            {#each new Set(sections.toReversed()) as section (section)}
              {@render choice(`Skip the rest of “${section}”`, 'skip_section', () =>
                send('skip_section', { section }),
              )}
            {/each}
            {@render choice('Abort', 'abort', () => void turnTo('abort'))}
          {/if}
        </div>
      {/snippet}
    </ReadFirst>
    {#if hasUnsentValues && offers('run') && mode === 'choose'}
      <p class="soft below">To run it, first fill in what you have typed, or clear it.</p>
    {/if}
    {#if action.fault}<p class="fault below" role="alert">{action.fault}</p>{/if}
  </div>
{/if}

<style>
  .controls {
    gap: 12px;
    outline: none;
  }
  .caution {
    padding-left: 10px;
    border-left: 3px solid var(--amber);
    font-weight: 550;
  }
  .note {
    max-width: 560px;
  }
  .editor {
    font: 12.5px/1.6 var(--mono);
    resize: vertical;
  }
  .skip_section {
    text-align: left;
    white-space: normal;
  }
  .below {
    margin-top: 8px;
  }
</style>
